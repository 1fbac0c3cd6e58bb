// The cases that matter most, on the oldest Claude Code that Hero accepts.

import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { OLDEST_CLAUDE } from '../support/agent-home.js';
import { gate } from '../support/model/index.js';
import { lastResults, openAgent, sharedHero } from './agent-thread.js';

const hero = sharedHero({ start: false });
const { dependencies } = JSON.parse(readFileSync(new URL('../agents/package.json', import.meta.url), 'utf8'));
let thread;
let usualEnv;

beforeAll(async () => {
  const [bin, settings] = [join(hero.root, 'bin'), join(hero.env.HOME, '.claude')];
  for (const folder of [bin, join(settings, 'commands')]) mkdirSync(folder);
  symlinkSync(OLDEST_CLAUDE, join(bin, 'claude'));
  usualEnv = { ...hero.env };
  hero.env.PATH = `${bin}:${hero.env.PATH}`;

  const command = 'grep -q forbidden && { echo "not" "that" >&2; exit 2; }; exit 0';
  const hooks = { UserPromptSubmit: [{ hooks: [{ type: 'command', command }] }] };
  writeFileSync(join(settings, 'settings.json'), JSON.stringify({ hooks }));
  writeFileSync(join(settings, 'commands', 'shipit.md'), 'Ship $ARGUMENTS');
  await hero.start();
  thread = await openAgent(hero, 'claude app');
});

beforeEach(() => thread.skip());

it('passes the doctor, and is not the one that the other tests run', async () => {
  const findings = (await hero.ask('doctor')).data.filter(({ subject }) => subject.startsWith('claude'));
  const oldest = dependencies['claude-code-oldest'].split('@').at(-1);
  expect(findings).toMatchObject([{ level: 'ok', detail: expect.stringContaining(oldest) }, { level: 'ok' }]);
  const usual = execFileSync('claude', ['--version'], { env: usualEnv, encoding: 'utf8' });
  expect(usual).toContain(dependencies['@anthropic-ai/claude-code']);
});

it('answers, and knows its reader', async () => {
  expect(JSON.stringify((await thread.chat()).body)).toContain('Slack thread');
});

it('asks before a command, across a kill of the daemon, and runs it in the sandbox', async () => {
  const outside = join(hero.env.HOME, 'outside');
  // In a script, since Claude Code refuses a command that names a hidden file.
  writeFileSync(
    join(hero.repo, 'probe.sh'),
    `touch inside; touch '${outside}'; ls '${outside}'; env; cat ~/.claude.json; head -c 15 '${hero.paths.database}'`,
  );
  thread.prompt({ run: 'sh probe.sh' });
  await thread.button('Allow');
  await hero.restart();
  await thread.click('Allow');
  await thread.finishes();

  expect(thread.exists('inside'), lastResults(hero)).toBe(true);
  expect(lastResults(hero)).toMatch(/outside.*No such file/);
  expect(lastResults(hero)).not.toMatch(new RegExp(`${hero.model.key}|SQLite format|hasCompletedOnboarding`));
});

it('takes replies in mid-turn in order', async () => {
  const held = gate();
  thread.prompt({ stream: ['One line.\n\nAnother.\n', 'More.'], gate: held });
  await thread.sees('One line.');
  const last = ['then a', 'then b'].map((text) => thread.say(text)).at(-1);
  await thread.waitFor('the receipt', () => hero.slack.reactionsOf(last).includes('eyes'));
  held.open();
  await thread.finishes(/You said:.*then b/s);
  expect(hero.model.prompts.join('|').match(/then \w/g)).toEqual(['then a', 'then b']);
});

it('is interrupted', async () => {
  const held = gate();
  thread.prompt({ stream: ['One line.\n\nAnother.\n', 'More.'], gate: held });
  await thread.sees('One line.');
  thread.say('!interrupt');
  await thread.sees('Interrupted');
  held.open();
});

it('asks a question, and proposes a plan', async () => {
  const ask = [{ question: 'Which one?', options: ['Left', 'Right'] }];
  thread.prompt({ ask }, { tool: { name: 'EnterPlanMode', input: {} } }, { plan: '# The plan' });
  await thread.click('Right');
  await thread.click('Approve');
  await thread.finishes();
  expect(lastResults(hero)).toContain('Right');
});

it("runs the user's command and no built-in, and quotes a hook that blocks", async () => {
  const listed = (await hero.ask('commands', { session: thread.id })).data.map(({ name }) => name);
  expect(listed).toContain('shipit');
  expect(listed).not.toContain('model');
  thread.say('!run shipit today');
  await thread.finishes('You said: Ship today');
  thread.say('forbidden words');
  await thread.sees(/blocked this prompt.*not that/s);
  expect(thread.text()).not.toContain('Interrupted');
});

it('goes on after a stop, and starts afresh after a clear', async () => {
  await hero.ask('stop', { session: thread.id });
  expect((await thread.chat()).prompts.join()).toContain('then a');
  thread.say('!clear');
  expect((await thread.chat()).prompts.join()).not.toContain('then a');
  expect(hero.slack.render(thread.card)).not.toContain('cannot read');
});
