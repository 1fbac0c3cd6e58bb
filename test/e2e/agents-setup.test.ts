import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'smol-toml';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startHero } from '../support/hero.js';
import { gate } from '../support/model/index.js';
import { scratch } from '../support/scratch.js';
import { AGENTS, lastResults, openAgent, sharedHero, toldTo } from './agent-thread.js';

const LAB = {
  command: process.execPath,
  args: [fileURLToPath(new URL('../runtimes/codex/mcp-server.mjs', import.meta.url))],
};

/** `furnish` gives the user a hook and an MCP server, and returns the file that Hero must leave alone. */
const USERS = {
  claude: {
    dialog: /trust this folder/i,
    model: 'haiku',
    furnish(home, hooks) {
      const state = JSON.parse(readFileSync(join(home, '.claude.json'), 'utf8'));
      writeFileSync(join(home, '.claude.json'), JSON.stringify({ ...state, mcpServers: { lab: LAB } }));
      writeFileSync(join(home, '.claude', 'settings.json'), JSON.stringify({ hooks }));
      return join(home, '.claude', 'settings.json');
    },
  },
  codex: {
    dialog: /Hooks need review/,
    model: 'gpt-6.2-sol',
    furnish(home, hooks) {
      writeFileSync(join(home, '.codex', 'hooks.json'), JSON.stringify({ hooks }));
      appendFileSync(join(home, '.codex', 'config.toml'), `${stringify({ mcp_servers: { lab: LAB } })}\n`);
      return join(home, '.codex', 'config.toml');
    },
  },
};

describe.each(AGENTS)("%s with a user's own set-up, in batch mode", (agent) => {
  const hero = sharedHero({ trust: false, toml: '[defaults]\nstreaming_mode = "batch"\n' });
  const user = USERS[agent];
  let thread: Awaited<ReturnType<typeof openAgent>>;
  let settings: string;
  let marker: string;

  beforeAll(async () => {
    marker = join(hero.root, 'hook-ran');
    settings = user.furnish(hero.env.HOME, {
      Stop: [{ hooks: [{ type: 'command', command: `touch '${marker}'` }] }],
    });
    thread = await openAgent(hero, `${agent} app kept prompt`, { ready: false });
  });

  it('relays the dialog that it opens on, presses nothing unasked, and keeps the first prompt', async () => {
    const dialog = await thread.button('Down');
    expect(hero.slack.textOf(dialog)).toMatch(user.dialog);
    thread.say('yes');
    thread.say('trust it');
    await thread.sees('that reply was dropped');
    await thread.sees('is held');
    expect(hero.model.prompts).toEqual([]);

    await thread.click('Down');
    await thread.click('Enter');
    await thread.finishes(/You said: (kept prompt\s+)?trust it/);
    expect(hero.model.prompts.join('\n')).toMatch(/^kept prompt\s+trust it\s*$/);
    await thread.skip();
  });

  it('posts an answer only when it is finished', async () => {
    const held = gate();
    thread.prompt({ stream: ['First half.\n\n', 'Second half.'], gate: held });
    await held.reached;
    await thread.shows(/First half/);
    thread.say('!status');
    await thread.sees('is running');
    held.open();
    await thread.finishes('Second half.');

    const sent = hero.slack.calls
      .map(({ args }) => JSON.stringify(args))
      .filter((args) => args.includes('First half'));
    expect(sent).toEqual([expect.stringContaining('Second half.')]);
    await thread.skip();
  });

  it('runs their hook and their MCP server, and does not rewrite their settings', async () => {
    const before = readFileSync(settings, 'utf8');
    thread.say(`!model ${user.model}`);
    thread.prompt({ mcp: { server: 'lab', tool: 'probe', input: { depth: 3 } } });
    await thread.click('Allow for session');
    await thread.finishes();

    expect(lastResults(hero)).toContain('probed');
    await expect.poll(() => existsSync(marker)).toBe(true);
    expect(readFileSync(settings, 'utf8')).toBe(before);
    await thread.skip();
  });
});

it('says what to install when a CLI is missing or too old', async () => {
  const bin = join(scratch(), 'bin');
  mkdirSync(bin);
  const hero = await startHero({ start: false });
  onTestFinished(() => hero.close());
  const isElsewhere = (folder) => !AGENTS.some((agent) => existsSync(join(folder, agent)));
  hero.env.PATH = [bin, ...hero.env.PATH.split(':').filter(isElsewhere)].join(':');
  await hero.start();

  for (const agent of AGENTS) {
    await hero.slack.slash({ text: `start ${agent} app` });
    await expect
      .poll(() => toldTo(hero, 'UOWNER'))
      .toMatch(new RegExp(`${agent}\` is not installed.*npm install -g`));

    writeFileSync(join(bin, agent), '#!/bin/sh\necho 0.1.0\n', { mode: 0o755 });
    await hero.slack.slash({ text: `start ${agent} app` });
    await expect
      .poll(() => toldTo(hero, 'UOWNER'))
      .toMatch(new RegExp(`${agent}\` is 0.1.0.*or later.*npm install -g`));
  }
  expect(await hero.sessions()).toEqual([]);
});

describe('a prompt that comes with a command', () => {
  const hero = sharedHero({ toml: '[defaults]\nallowed_tools = ["Bash"]\n' });

  it('is not run by a shell, which has no plan mode', async () => {
    const thread = await openAgent(hero, 'shell app');
    thread.say('!plan touch planned');
    await thread.sees('is for agents');
    thread.say('echo after-$((1))');
    await thread.sees('after-1');
    expect(thread.exists('planned')).toBe(false);
  });

  it('is not sent when the command fails', async () => {
    const thread = await openAgent(hero, 'claude app');
    const background = { name: 'Bash', input: { command: 'tail -f README.md', run_in_background: true } };
    thread.prompt({ tool: background }, { tool: { name: 'EnterPlanMode', input: {} } }, { plan: '1. Later' });
    await thread.button('Approve');
    thread.say('!execute');

    await thread.sees(/Not done.*background/);
    await thread.sees('was not sent either');
    await thread.chat();
    expect(hero.model.prompts.join()).not.toContain('Carry out this plan');
  });
});
