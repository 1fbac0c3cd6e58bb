// What reaches a thread with nobody typing it there, and what happens when the desk has the same conversation open.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { threadOf } from '../support/hero.js';
import { until } from '../support/until.js';
import { AGENTS, openAgent, sharedHero } from './agent-thread.js';
import { localTerminals } from './local-terminal.js';

const toml = (repo) =>
  `[repos.app]\nchannel = "app"\n[repos.bare]\npath = "${join(repo, '..', 'daemon')}"\nbridge = false\n`;
const hero = sharedHero({ toml, start: false });
let terminals;
let channel;
let scheduling;

async function mirrorWith(text) {
  const card = await until(
    `a thread with ${text}`,
    () => hero.slack.messages(channel).find((root) => hero.slack.render(root).includes(text)),
    90_000,
  );
  return threadOf(hero, /session (\w{6})\)/.exec(card.text)[1], card);
}

const cron = (prompt) => ({
  tool: { name: 'CronCreate', input: { cron: '* * * * *', prompt, recurring: false } },
});
const bodyFor = (words) =>
  JSON.stringify(
    hero.model.requests.findLast(({ kind, prompt }) => kind === 'turn' && prompt.includes(words)).body,
  );

beforeAll(async () => {
  channel = hero.slack.createChannel({ name: 'app', botIsMember: true, members: ['UOWNER'] });
  await hero.start();
  terminals = localTerminals(hero);

  // These come due within a minute, while the other cases run.
  scheduling = await openAgent(hero, 'claude app');
  scheduling.prompt(cron('check the build'));
  await scheduling.finishes();
  hero.model.on('remind me', cron('check the oven'));
  await terminals.run('claude', hero.repo, 'remind me', { shown: 'Done.' });
});

afterAll(() => terminals.close());

describe.each(AGENTS)('%s', (agent) => {
  let thread;
  let local;

  it("gives a mirror the agent's own title", async () => {
    hero.model.titles.set(`slow ${agent} page`, `Speed up ${agent}`);
    local = await terminals.run(agent, hero.repo, `please look at the slow ${agent} page`);
    thread = await mirrorWith(`You said: please look at the slow ${agent} page`);
    for (let turn = 0; turn < 5 && (await hero.session(thread.id)).title !== `Speed up ${agent}`; turn++) {
      await local.chat(`more ${turn}`);
      await thread.sees(`You said: more ${turn}`);
    }
    await expect.poll(async () => (await hero.session(thread.id)).title).toBe(`Speed up ${agent}`);
  });

  it('says that it forks before it answers, and tells the fork about its reader', async () => {
    thread.say(`${agent} from the train`);
    await thread.sees(`You said: ${agent} from the train`);
    expect(thread.text()).toMatch(
      new RegExp(
        `will not see what is said here.*hero attach ${thread.id}.*You said: ${agent} from the train`,
        's',
      ),
    );
    expect(bodyFor(`${agent} from the train`)).toContain('Slack thread');
    await thread.reaches('idle');
    await local.quit();
  });

  it("forks a stopped session's conversation too, if the desk has resumed it", async () => {
    await hero.ask('stop', { session: thread.id });
    const { conversation } = hero.model.requests.findLast(
      ({ prompt }) => prompt === `${agent} from the train`,
    );
    // Codex asks for a sandbox in place of Hero's, which only Hero's launch defines.
    const resume =
      agent === 'claude'
        ? ['--resume', conversation]
        : ['resume', conversation, '--no-daemon', '--sandbox=read-only'];
    local = await terminals.run(agent, hero.repo, `${agent} at the desk`, { argv: [agent, ...resume] });
    expect(bodyFor(`${agent} at the desk`)).toContain(`${agent} from the train`);

    thread.say(`${agent} from the bus`);
    await thread.sees(`You said: ${agent} from the bus`);
    const since = thread.text().split('from the train').at(-1);
    expect(since).toMatch(/will not see what is said here.*hero attach.*from the bus/s);
    expect(bodyFor(`${agent} from the bus`)).toContain(`${agent} at the desk`);
    await local.chat(`${agent} alone`);
    expect(bodyFor(`${agent} alone`)).not.toContain('from the bus');
    await local.quit();
  });

  it('sends a file with the tool that it is told of, after a card in plain words', async () => {
    writeFileSync(join(hero.repo, `${agent}.csv`), 'a,b\n');
    hero.model.on('send the table', {
      mcp: { server: 'hero', tool: 'notify', input: { file: `${agent}.csv` } },
    });
    thread.say('send the table');
    const card = hero.slack.textOf(await thread.button('Allow'));
    expect(card).toContain(`file: ${agent}.csv`);
    expect(card).not.toMatch(/[{}]/);
    await thread.click('Allow');
    await until('the file', () => hero.slack.files.some(({ name }) => name === `${agent}.csv`));
    await thread.sees('Done.');
    const steps = await hero.audit('--session', thread.id, '--kind', 'step');
    expect(steps.at(-1).event.output).toContain('result: Queued for the thread.');
  });

  it("quotes a provider's error without its JSON", async () => {
    hero.model.on('go wrong', { fail: 400 });
    thread.say('go wrong');
    expect(hero.slack.textOf(await thread.sees('Scripted failure 400'))).not.toMatch(/[{}]/);
    await hero.ask('stop', { session: thread.id });
  });
});

it('offers no folder that the sandbox would refuse to write', async () => {
  const thread = await openAgent(hero, 'claude app');
  thread.prompt({ run: `touch ${join(hero.root, 'outside')}` });
  const card = hero.slack.textOf(await thread.button('Allow'));
  expect(card).toMatch(/the sandbox refuses writes in/);
  expect(card).toContain(`reading files in ${hero.root}`);
  expect(card).not.toContain('access to');
  await hero.ask('stop', { session: thread.id });
});

it('tells an agent with no bridge of `!get`, and one with no thread nothing of Slack', async () => {
  const thread = await openAgent(hero, 'codex bare');
  const body = JSON.stringify((await thread.chat()).body);
  expect(body).toContain('`!get <path>`');
  expect(body).not.toContain('`notify`');
  await hero.ask('stop', { session: thread.id });

  expect((await hero.cli('start', 'codex', 'bare', 'unseen words')).code).toBe(0);
  await until('the prompt', () => hero.model.prompts.includes('unseen words'));
  expect(bodyFor('unseen words')).not.toContain('Slack thread');
});

it('labels a prompt that the agent scheduled, in a session and in a mirror', async () => {
  const mirror = await mirrorWith('You said: check the oven');
  expect(mirror.text()).toMatch(
    /Typed at the terminal\W+remind me.*Scheduled by the agent\W+check the oven/s,
  );

  await scheduling.sees('You said: check the build');
  await scheduling.reaches('idle');
  await scheduling.type('check the build');
  await scheduling.sees('Typed at the terminal');
  expect(scheduling.text()).toMatch(/Scheduled by the agent\W+check the build.*Typed at the terminal/s);
  expect(scheduling.having('Scheduled by the agent')).toHaveLength(1);
});
