import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { spawn } from 'node-pty';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { openAgent, toldTo } from '../e2e/agent-thread.js';
import { noise } from '../support/dummy-secrets.js';
import { joinMachine, startHub } from '../support/fleet.js';
import { startGitServer } from '../support/git-server.js';
import { createRepo, threadOf } from '../support/hero.js';
import { until } from '../support/until.js';
import { folderAt } from '../workspace/checkout.js';

const SECRET = noise(30, 'laptop');
let hub;
let laptop;
let server;
let shell;

/** A thread on the hub, whose model and files are the laptop's. */
const open = (words, options) =>
  openAgent({ ...hub, model: laptop.model, repo: laptop.repo }, words, options);

beforeAll(async () => {
  hub = await startHub();
  const docs = join(hub.root, 'laptop-docs');
  createRepo(docs, hub.env);
  laptop = await joinMachine(hub, 'laptop', {
    env: { LAPTOP_TOKEN: SECRET, HERO_PASS_ENV: 'LAPTOP_TOKEN' },
    toml: `[repos.docs]\npath = "${docs}"\nruntime = "shell"\n`,
  });
  server = await startGitServer(join(laptop.root, 'server'));
  server.logIn(laptop.env.HOME);
  shell = await open('shell app --on Laptop');
});
afterAll(async () => {
  await server?.close();
  await hub?.close();
  expect(hub.slack.violations).toEqual([]);
});

test('the command line and the Home tab list the machines', async () => {
  const listed = JSON.parse((await hub.cli('machines', '--json')).stdout);
  expect(listed).toMatchObject([
    { name: 'hub', online: true, repos: [{ name: 'app' }] },
    {
      name: 'laptop',
      online: true,
      sessions: 1,
      load: expect.any(Number),
      runtimes: ['shell', 'claude', 'codex'],
      version: listed[0].version,
    },
  ]);
  hub.slack.openHome();
  await expect
    .poll(() => hub.slack.textOf(hub.slack.homeOf() ?? {}))
    .toMatch(/laptop.* online · 1 session · load .* repos: .*docs/);
});

test('a reply runs on the machine, which the card names, and is audited once on each side', async () => {
  expect(hub.slack.textOf(shell.card)).toContain('on `laptop`');
  const reply = shell.say('touch made-here; echo $((6 * 7))');
  await shell.sees('42');
  expect([laptop, hub].map(({ repo }) => existsSync(join(repo, 'made-here')))).toEqual([true, false]);

  for (const side of [hub, laptop]) {
    const trace = (await side.audit('--session', shell.id)).filter(({ traceId, trail }) =>
      (traceId ?? trail)?.endsWith(reply.ts),
    );
    const kinds = trace.filter(({ event }) => /^(command|input.queued)/.test(event.kind));
    expect(kinds.map(({ actor, event }) => `${actor.id} ${event.kind}`)).toEqual([
      'UOWNER command',
      'UOWNER input.queued',
    ]);
    expect((await side.cli('audit', 'verify')).code).toBe(0);
  }
});

test('a secret that only the machine knows never reaches the hub, and search finds the rest', async () => {
  shell.say('echo "marmalade $LAPTOP_TOKEN"');
  await shell.sees('marmalade [redacted]');
  expect((await hub.ask('screen', { session: shell.id })).block).toContain('marmalade [redacted]');
  await until('the index', async () => (await hub.ask('sessions', { words: 'marmalade' })).data.length === 1);
  for (const file of ['hero.db', 'hero.db-wal'])
    expect(readFileSync(join(hub.home, file)).includes(SECRET)).toBe(false);
});

test('an unfinished line streams, and Interrupt ends the command', async () => {
  shell.say('printf "half-$((1))"; read never');
  await shell.sees('half-1');
  shell.say('!interrupt');
  await shell.reaches('idle');
});

test('files of several megabytes go both ways, and so does a diff', async () => {
  const content = Buffer.concat([Buffer.from([0]), randomBytes(6_000_000)]);
  shell.say('', { files: [{ name: 'in.bin', content }] });
  const [path] = /\/\S+in\.bin/.exec(hub.slack.textOf(await shell.sees('Saved where')));
  expect(path).toContain(laptop.home);
  shell.say(`cp ${path} out.bin; echo more >> README.md`);
  await shell.sees('2 files changed');
  shell.say('!get out.bin');
  expect((await shell.file('out.bin')).bytes.equals(content)).toBe(true);
  expect((await hub.cli('diff', shell.id)).stdout).toContain('+more');
});

test.each(['claude', 'codex'])("%s asks, and acts only on its owner's click", async (agent) => {
  const thread = await open(`${agent} app --on laptop`);
  thread.prompt({ run: `touch by-${agent}` });
  const card = await thread.button('Allow');
  await hub.slack.click({ message: card, label: 'Allow', user: 'UMEMBER' });
  await until('the refusal', () => toldTo(hub, 'UMEMBER').includes('owner'));
  expect(thread.exists(`by-${agent}`)).toBe(false);
  await thread.click('Allow');
  await thread.finishes();
  expect(thread.exists(`by-${agent}`)).toBe(true);
  expect(hub.slack.textOf(card)).toContain('UOWNER');
  expect(hub.model.prompts).toEqual([]);
  expect((await hub.ask('usage')).data.repos).toMatchObject([{ repo: 'app' }]);
  await hub.ask('end', { session: thread.id });
});

test("a push goes out with the machine's login, after its card", async () => {
  const origin = server.host(laptop.repo);
  const thread = await open('shell app --on laptop --worktree');
  const tree = folderAt((await hub.session(thread.id)).cwd);
  tree.git('commit', '--allow-empty', '-qm', 'Work');
  thread.say('!push');
  await thread.button('Push');
  expect(origin.tip(`hero/${thread.id}`)).toBe('');
  await thread.click('Push');
  await thread.sees('Pushed');
  expect(origin.tip(`hero/${thread.id}`)).toBe(tree.git('rev-parse', 'HEAD'));
  await hub.ask('end', { session: thread.id });
});

test.runIf(process.platform === 'linux')(
  "a screenshot of the machine's server comes to the thread",
  async () => {
    const thread = await open('shell app --on laptop');
    thread.say('python3 -u -m http.server 8123');
    await thread.sees('Serving HTTP');
    thread.say('!screenshot 8123');
    const file = await thread.waitFor('the picture', () =>
      hub.slack.files.find(({ thread_ts }) => thread_ts === thread.card.ts),
    );
    expect(file.bytes.subarray(1, 4).toString()).toBe('PNG');
    await hub.ask('end', { session: thread.id });
  },
);

test('a schedule runs there, in a session and as new ones', async () => {
  shell.say('!schedule "in 1 second" echo later-$((2))');
  await shell.sees('later-2');
  await hub.ask('schedule', { line: '"in 1 second" shell docs touch scheduled' });
  await until(
    'both results',
    async () => (await hub.ask('schedules')).data.filter(({ last }) => last?.outcome === 'done').length === 2,
  );
  expect(existsSync(join(hub.root, 'laptop-docs', 'scheduled'))).toBe(true);
});

test("the Home tab's form starts a session on the machine that was chosen", async () => {
  const { slack } = hub;
  const before = slack.views.length;
  await slack.click({ view: slack.homeOf('UOWNER'), label: 'New session' });
  await until('the form', () => slack.views.length > before);
  const values = { Repo: 'app', Runtime: 'shell', Machine: 'laptop', 'First prompt': 'touch from-form' };
  await slack.submitView({ values });
  await until('the file', () => existsSync(join(laptop.repo, 'from-form')));
});

test('a repo that one machine has runs there, and one that several have goes to the least busy', async () => {
  const asked = hub.slack.say({ channel: hub.slack.dm(), text: 'docs: echo from-$((3))' });
  await until('the answer', () => hub.slack.render(asked).includes('from-3'));
  expect(hub.slack.render(asked)).toContain('on `laptop`');

  expect((await hub.ask('start', { runtime: 'shell', repo: 'app' })).data.machine).toBeUndefined();
  await expect(hub.ask('start', { repo: 'dcos' })).rejects.toThrow('Did you mean `docs`?');
  await expect(hub.ask('start', { repo: 'app', on: 'labtop' })).rejects.toThrow('Did you mean `laptop`?');
  await expect(hub.ask('start', { repo: 'docs', on: 'hub' })).rejects.toThrow('not an allowed repo');
});

test('`send --wait` and `attach` reach it from the hub', async () => {
  expect(await hub.cli('send', shell.id, 'echo waited; (exit 3)', '--wait')).toMatchObject({
    code: 3,
    stdout: 'waited\n',
  });
  const terminal = spawn(process.execPath, [hub.bin, 'attach', shell.id], { env: hub.env, cwd: hub.cwd });
  let shown = '';
  terminal.onData((text) => {
    shown += text;
  });
  const exited = new Promise((resolve) => terminal.onExit(resolve));
  await until(
    () => `the terminal in:\n${shown}`,
    () => shown.includes('waited'),
  );
  terminal.write('echo typed-$((4))\r');
  await shell.sees('typed-4');
  terminal.write('\x02d');
  expect(await exited).toMatchObject({ exitCode: 0 });
});

test("a session that is started at the machine's own terminal gets a thread only if it asks for one", async () => {
  expect(hub.slack.textOf(hub.slack.messages(hub.slack.dm())[0])).toContain('`laptop` has joined');
  const kept = (await laptop.ask('start', { runtime: 'shell', repo: 'app' })).data.id;
  const shared = (await laptop.ask('start', { runtime: 'shell', repo: 'app', attach: true })).data.id;
  const card = await until('its card', () =>
    hub.slack.messages(hub.slack.dm()).find((message) => hub.slack.textOf(message).includes(shared)),
  );
  const thread = threadOf(hub, shared, card);
  thread.say('echo desk-$((5))');
  await thread.sees('desk-5');
  await expect(hub.session(kept)).rejects.toMatchObject({ code: 'not_found' });
});

test('a password that was typed at a prompt is erased on both sides', async () => {
  writeFileSync(join(laptop.repo, 'ask.sh'), 'read -s -p "Password: " word\n');
  shell.say('bash ask.sh');
  await shell.sees('Password:');
  shell.say('opensesame');
  await until('the erasure', async () => (await hub.audit('--kind', 'journal.erased')).length > 0);
  for (const side of [hub, laptop]) {
    expect(JSON.stringify(await side.audit())).not.toContain('opensesame');
    expect((await side.cli('audit', 'verify')).code).toBe(0);
  }
});
