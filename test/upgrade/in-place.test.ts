// The last release is stopped in the middle of its work, rebuilt in place, and started again on the same home.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text as textOfStream } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { parse } from 'shell-quote';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { AGENTS, lastResults, toldTo } from '../e2e/agent-thread.js';
import { localTerminals } from '../e2e/local-terminal.js';
import { fakeAccount } from '../personal/fake-account.js';
import { until } from '../support/until.js';
import { bridgeCall, fillHome, GRANTED, logged, stopInMidFlow } from './busy-home.js';
import { changedValues, metricsIn } from './compare.js';
import { connectIntegrated, dump, prepareRelease, RELEASE_SCHEMA, SQLITE_DRIVER } from './release.js';

const KILL_MIGRATION = fileURLToPath(new URL('kill-migration.cjs', import.meta.url));
const NOTHING_MIGRATES = `Today's build must have a migration after version ${RELEASE_SCHEMA}, or this proves nothing`;

/** Commands whose answer the upgrade must not change, as functions of the home. */
const READINGS = {
  'status of Claude Code with an approval': () => ['status', home.open.claude.id],
  'status of Codex with an approval': () => ['status', home.open.codex.id],
  'status of a shell with a confirmation': () => ['status', home.confirming.id],
  'inspect of a paused shell': () => ['inspect', home.paused.id],
  'screen of a shell': () => ['screen', home.worktree.id],
  'diff of a worktree': () => ['diff', home.worktree.id],
  'service status': () => ['service', 'status'],
  'integrate status': () => ['integrate', 'status', 'cursor'],
};

const home = { account: fakeAccount() };
let hero;
let slack;
/** What was so under the last release, and right after the upgrade. */
const before = {};
const after = {};
const killedMigrations = [];

beforeAll(async () => {
  hero = await prepareRelease();
  slack = hero.slack;
  Object.assign(home, { hero, terminals: localTerminals(hero) });
  await fillHome(home);
  // An agent's usage, or a summary of changed files, can still be on its way.
  await until(
    'the last release to come to rest',
    async () => {
      const entries = await caughtUp();
      Object.assign(before, await readAll());
      return (await caughtUp()) === entries;
    },
    120_000,
  );
  Object.assign(before, { threads: readThreads(), notes: selfNotes() });
  before.matches = await search('aardvark');
  before.messages = structuredClone(allRoots().flatMap((root) => slack.thread(root)));
  before.inChannel = slack.messages(home.channel).map(({ ts }) => ts);

  home.opening = await stopInMidFlow(home);
  Object.assign(before, {
    paths: namedPaths(),
    database: dump(hero.paths.database),
    calls: slack.calls.length,
  });
  // The last release sends edits that Slack refuses.
  slack.violations.splice(0, Infinity, ...slack.violations.filter(({ error }) => error !== 'block_mismatch'));
  hero.rebuild();
  killedMigrations.push(await killMigration());
  killedMigrations.push(await killMigration(Math.ceil(killedMigrations[0].writes.length / 2)));

  hero.log = '';
  await hero.start();
  Object.assign(after, await readAll());
}, 900_000);

afterAll(async () => {
  await home.bridge?.close();
  await home.terminals?.close();
  await hero?.close();
  home.account.close();
});

describe('the threads go on', () => {
  test('a reply that was sent while no daemon ran is run once', async () => {
    await home.offline.finishes('offline-ran');
    expect(runsOf('offline')).toBe(1);
    expect(home.offline.having('offline-ran')).toHaveLength(1);
  });

  test("a message that was sent to the repo's channel meanwhile starts one session", async () => {
    await expect.poll(() => slack.render(home.opening)).toContain('opening-ran');
    expect(runsOf('opening', 'app')).toBe(1);
  });

  test.each(['unsent', 'unconfirmed'])(
    'a post that waited in the outbox, %s, is there once',
    async (name) => {
      const waiting = before.database.rows.slack_outbox.filter(({ lane }) => lane !== null);
      expect(JSON.stringify(waiting)).toContain(`${name}-ran`);
      home[name].say('echo next-$((1))');
      await home[name].finishes('next-1');
      expect(home[name].text().match(/\w+-ran|next-1/g)).toEqual([`${name}-ran`, 'next-1']);
      expect(runsOf(name)).toBe(1);
    },
  );

  test('a command that printed throughout shows each line once, in order', async () => {
    const { streaming } = home;
    writeFileSync(join(hero.root, 'docs/enough'), '');
    await streaming.finishes(/total-\d+/);
    await caughtUp();
    const total = Number(/total-(\d+)/.exec(streaming.text())[1]);
    // On a slow machine it prints more than the messages hold, and the whole is a file.
    const file = slack.files.find(({ thread_ts }) => thread_ts === streaming.card.ts);
    const lines = (file?.content ?? streaming.text()).match(/line-\d+/g);
    expect(lines).toEqual(Array.from({ length: total }, (_, index) => `line-${index + 1}`));
  });

  test('the shell keeps its variables, and its sandbox', async () => {
    home.streaming.say(`echo "still $kept"; touch ${hero.cwd}/escaped`);
    await home.streaming.finishes('still from-before');
    expect(existsSync(join(hero.cwd, 'escaped'))).toBe(false);
  });

  test('threads in which nothing happened have the same messages and buttons', async () => {
    await caughtUp();
    expect(readThreads()).toEqual(before.threads);
  });

  test('an ended session stays ended', async () => {
    home.ended.say(logged('ended'));
    await until(
      'the refusal',
      () => /has ended/.test(toldTo(hero, 'UOWNER')) || home.ended.having('has ended')[1],
    );
    expect(runsOf('ended')).toBe(0);
  });

  test("`!diff` still shows the worktree's changes, committed or not", async () => {
    home.worktree.say('!diff');
    const diff = slack.textOf(await home.worktree.sees('diff --git'));
    expect(diff.match(/^\+\w+$/gm)).toEqual(['+committed', '+untracked']);
  });

  test.each(AGENTS)('a stopped %s revives with its conversation', async (agent) => {
    const { prompts } = await home.stopped[agent].chat();
    expect(prompts[0]).toContain(`${agent} remembers this`);
    expect(home.stopped[agent].having('remembers this')).toHaveLength(1);
  });

  test('a mirrored session goes on in its thread', async () => {
    await home.local.chat('later words');
    await home.mirror.sees('You said: later words');
    expect(home.mirror.text().match(/You said: \w+/g)).toEqual(['You said: local', 'You said: later']);
  });

  test('a session of the personal channel goes on, and no note is sent again', async () => {
    home.account.say('UME', 'echo again-$((2))', { thread: home.selfNote });
    await home.account.note(/again-2/);
    expect(selfNotes().filter((note) => !note.includes('again-2'))).toEqual(before.notes);
    expect(runsOf('personal')).toBe(1);
  });
});

describe('each old button works once', () => {
  test("Allow on a shell's confirmation, and the reply behind it follows", async () => {
    expect([runsOf('confirmed'), runsOf('behind')]).toEqual([0, 0]);
    await clickTwice(home.confirming, 'Allow');
    await home.confirming.finishes('behind-ran');
    expect([runsOf('confirmed'), runsOf('behind')]).toEqual([1, 1]);
  });

  test('Resume on a paused session, which delivers what was held', async () => {
    expect(runsOf('paused')).toBe(0);
    const message = drawnBefore(home.paused.card, 'Resume');
    await slack.click({ message, label: 'Resume', stale: true });
    await home.paused.finishes('paused-ran');
    await slack.click({ message, label: 'Resume', stale: true });
    home.paused.say('echo next-$((3))');
    await home.paused.finishes('next-3');
    expect(runsOf('paused')).toBe(1);
  });

  test('Diff below a turn that changed files', async () => {
    const { worktree } = home;
    const earlier = worktree.having('+untracked').length;
    await slack.click({ message: drawnBefore(worktree.card, 'Diff'), label: 'Diff', stale: true });
    await expect.poll(() => worktree.having('+untracked')).toHaveLength(earlier + 1);
  });

  test('the choice of a repo', async () => {
    const message = drawnBefore(home.undecided, 'docs');
    await slack.click({ message, label: 'docs', stale: true });
    await expect.poll(() => slack.render(home.undecided)).toContain('chosen-ran');
    await clickInVain(message, 'app', 'no longer open');
    expect([runsOf('chosen'), runsOf('chosen', 'app')]).toEqual([1, 0]);
  });
});

describe.each(AGENTS)('%s, which waited for an approval', (agent) => {
  let thread;
  beforeAll(() => {
    thread = home.open[agent];
  });

  /** For the tests that need the agent free, when they run alone. */
  async function free() {
    if (isOpen(drawnBefore(thread.card, 'Allow'))) await thread.click('Allow');
    await thread.finishes(`You said: held for ${agent}`);
  }

  test('runs the command once on the old Allow, and only then gets the held reply', async () => {
    expect(runsOf(agent, 'app')).toBe(0);
    expect(hero.model.prompts.join()).not.toContain(`held for ${agent}`);
    await clickTwice(thread, 'Allow');
    await free();
    expect(runsOf(agent, 'app')).toBe(1);
    expect(thread.having(`You said: held for ${agent}`)).toHaveLength(1);
  });

  test('still has what was allowed for the session', async () => {
    await free();
    thread.prompt({ run: GRANTED }, { say: 'Not asked.' });
    await thread.finishes('Not asked.');
    expect(lastResults(hero)).toContain('] granted');
  });

  test('still takes prompts from its guest', async () => {
    await free();
    thread.say(`a guest of ${agent}`, { user: 'USTRANGER' });
    await thread.finishes(new RegExp(`You said: .*a guest of ${agent}`, 's'));
  });

  test('reaches its worker through the bridge that it had', async () => {
    await free();
    const { worker } = thread;
    thread.prompt(bridgeCall('tmux_send_keys', { session: worker, text: 'echo "worker of $own"' }), {
      say: 'Sent.',
    });
    await thread.click('Allow');
    await thread.finishes('Sent.');
    expect(lastResults(hero)).toContain(`"session":"${worker}"`);
    const card = slack.messages().find(({ text }) => text.includes(`(session ${worker})`));
    await expect.poll(() => slack.render(card)).toContain(`worker of ${agent}`);
  });

  if (agent === 'claude') {
    test('has file tools that its guard hook lets into the workspace, and nowhere else', async () => {
      await free();
      const outside = join(hero.cwd, 'by-tool');
      thread.prompt(
        { tool: { name: 'Read', input: { file_path: join(hero.repo, 'README.md') } } },
        { write: { path: outside, content: 'escaped' } },
        { say: 'Tried both.' },
      );
      await thread.finishes('Tried both.');
      expect(lastResults(hero)).toMatch(/# App.*does not let you write/s);
      expect(existsSync(outside)).toBe(false);
    });
  }
});

describe('around the threads', () => {
  test('the Home tab stays current for someone who has not opened it again', async () => {
    const { id } = await hero.open('shell docs');
    await expect.poll(() => slack.textOf(slack.homeOf())).toContain(id);
  });

  test('the channel is not created or announced again, and nobody is invited twice', () => {
    const setUp = ({ method }) => /^conversations\.(create|invite|join)$/.test(method);
    expect(slack.calls.slice(0, before.calls).filter(setUp)).not.toEqual([]);
    expect(slack.calls.slice(before.calls).filter(setUp)).toEqual([]);
    // Nor is a conversation of Hero's own taken for a local one.
    expect(slack.messages(home.channel).map(({ ts }) => ts)).toEqual([...before.inChannel, home.opening.ts]);
  });

  test('the dashboard has its port, and takes the old cookie', async () => {
    const listed = await home.dashboard.get('/api/sessions');
    expect(listed.map(({ id }) => id)).toEqual(expect.arrayContaining(before.sessions.map(({ id }) => id)));
  });

  test('search finds old text once, and new text too', async () => {
    home.offline.say('echo zebra"fish"');
    await expect.poll(() => search('zebrafish')).toHaveLength(1);
    expect(before.matches).toHaveLength(1);
    expect(await search('aardvark')).toEqual([expect.stringContaining(home.ended.id)]);
  });

  test('an MCP client that stayed connected still drives its worker', async () => {
    const session = home.outsideWorker;
    await home.bridge.call('tmux_send_keys', { session, text: 'echo "worker $own"' });
    const { structuredContent } = await home.bridge.call('wait_for_output', { session, timeout_seconds: 60 });
    expect(structuredContent).toMatchObject({ outcome: 'turn_end', output: 'worker outside\n' });
  });

  test('the entry that `hero integrate` wrote still runs', async () => {
    const bridge = await connectIntegrated(hero);
    const { structuredContent } = await bridge.call('workspace_status').finally(bridge.close);
    expect(structuredContent.workspaces.map(({ repo }) => repo)).toEqual(['app', 'docs']);
  });

  test('each script that a pane, a hook or an entry names is at its path, with all that it imports', async () => {
    expect(before.paths).toEqual(
      expect.arrayContaining([
        'bin/hero.js',
        'dist/runtimes/claude/tool-guard.js',
        'dist/sandbox/terminal/inside.js',
        'dist/sandbox/terminal/outside.js',
        'dist/tmux/launcher.sh',
        'dist/tmux/spool-writer.sh',
      ]),
    );
    expect(before.paths.filter((path) => !existsSync(join(hero.installation, path)))).toEqual([]);
    await build({
      absWorkingDir: hero.installation,
      entryPoints: before.paths.filter((path) => path.endsWith('.js')),
      bundle: true,
      packages: 'external',
      format: 'esm',
      outdir: 'unwritten',
      write: false,
      logLevel: 'silent',
    });
  });

  test('`hero audit verify` passes, also with the head from an old closing message', async () => {
    expect(await hero.cli('audit', 'verify')).toMatchObject({ code: 0 });
    expect(await hero.cli('audit', 'verify', '--head', home.chainHead)).toMatchObject({ code: 0 });
    expect(await hero.cli('audit', 'verify', '--head', '0'.repeat(64))).toMatchObject({ code: 1 });
  });

  test('nothing is taken for a restore or a fault', async () => {
    expect(await alarms()).toEqual([]);
    const faults = (await hero.audit()).filter(
      ({ kind, event }) =>
        kind === 'input.uncertain' || ['degraded', 'error'].includes(event.to) || event.outcome === 'lost',
    );
    expect(faults).toEqual([]);
  });

  test('the model got no prompt twice, and Slack no invalid call', () => {
    const { prompts } = hero.model;
    expect(prompts.filter((prompt, index) => prompts.indexOf(prompt) !== index)).toEqual([]);
    expect(slack.violations).toEqual([]);
  });
});

describe('`--json` gives the same values for what did not change', () => {
  test.each(Object.keys(READINGS))('%s', (name) => {
    expect(before.readings[name]).toMatchObject({ code: 0, printed: expect.any(Object) });
    expect(changedValues(before.readings[name], after.readings[name], ['diagnosis'])).toEqual([]);
  });

  test('sessions', () => {
    const busy = [home.streaming, home.offline, home.unsent, home.unconfirmed].map(({ id }) => id);
    const changes = before.sessions
      .filter(({ id }) => !busy.includes(id))
      .flatMap((session) =>
        changedValues(
          session,
          after.sessions.find(({ id }) => id === session.id),
          [],
          session.id,
        ),
      );
    expect(changes).toEqual([]);
  });

  test('audit', () => {
    expect(changedValues(before.entries, after.entries.slice(0, before.entries.length))).toEqual([]);
  });
});

describe('with the daemon stopped again', () => {
  beforeAll(async () => {
    await hero.kill('SIGTERM');
  });

  test('a migration that was killed half way, or just before its commit, had changed nothing', () => {
    expect(before.database.version).toBe(RELEASE_SCHEMA);
    expect(dump(hero.paths.database).version, NOTHING_MIGRATES).toBeGreaterThan(RELEASE_SCHEMA);
    const [atCommit, halfWay] = killedMigrations;
    expect(atCommit.writes.join('\n'), 'The first commit must hold the new version').toMatch(/user_version/i);
    expect(halfWay.writes.length).toBeLessThan(atCommit.writes.length);
    for (const { signal, database } of killedMigrations) {
      expect(signal).toBe('SIGKILL');
      expect(database).toEqual(before.database);
    }
  });

  test.each(['serve', 'supervise', 'audit'])(
    "the last release's `hero %s` refuses the newer database in clear words, and leaves it as it is",
    (command) => {
      const database = dump(hero.paths.database);
      expect(database.version, NOTHING_MIGRATES).toBeGreaterThan(RELEASE_SCHEMA);
      const { status, stderr } = spawnSync(process.execPath, [hero.releaseBin, command], {
        cwd: hero.cwd,
        env: hero.env,
        encoding: 'utf8',
        timeout: 60_000,
      });
      expect({ status, stderr }).toEqual({
        status: 1,
        stderr: `${hero.paths.database} was written by a newer Hero. Upgrade Hero to open it.\n`,
      });
      expect(dump(hero.paths.database)).toEqual(database);
    },
  );

  test('the commands in the old service files start the daemon and run a pass', async () => {
    const [daemon, pass] = before.readings['service status'].printed.files;
    hero.process = runUnit(daemon);
    home.offline.say('echo under-"service"');
    await home.offline.finishes('under-service');
    expect(await once(runUnit(pass), 'exit')).toEqual([0, null]);
    expect(await alarms(), 'A second start must not be taken for a restore either').toEqual([]);
  });
});

function runsOf(name, repo = 'docs') {
  const file = join(hero.root, repo, `${name}.runs`);
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').length - 1 : 0;
}

const allRoots = () =>
  [slack.channel, home.channel, slack.dm()].flatMap((channel) => slack.messages(channel));
const selfNotes = () => home.account.sent(home.selfNote).map(({ text }) => text);

/** The lines in Slack, `hero doctor` and the log that speak of a lost or restored database. */
async function alarms() {
  const { stdout: doctor } = await hero.cli('doctor');
  expect(doctor).toContain('database');
  return [...allRoots().map((root) => slack.render(root)), doctor, hero.log]
    .flatMap((text) => text.split('\n'))
    .filter((line) => /has lost|was empty|may have run|restore/i.test(line));
}

async function search(word) {
  return (await home.dashboard.get(`/api/search?q=${word}`)).matches.map((match) => JSON.stringify(match));
}

/** Waits until Slack and the search index have all that the journal holds, and gives its number of entries. */
function caughtUp() {
  const entriesOnceRead = async () => {
    const metrics = metricsIn(await (await home.dashboard.fetch('/metrics')).text());
    const behind = metrics.hero_slack_updates_waiting + metrics.hero_search_unread_entries;
    return behind === 0 && metrics.hero_journal_entries_total;
  };
  return until('Slack and search to catch up', entriesOnceRead, 60_000, 100);
}

async function readAll() {
  const readings = {};
  for (const [name, words] of Object.entries(READINGS)) readings[name] = await hero.json(...words());
  return {
    readings,
    sessions: (await hero.json('sessions')).printed,
    entries: (await hero.json('audit')).printed,
  };
}

/** The threads that nobody writes in between the upgrade and their own tests. */
function readThreads() {
  const { confirming, paused, ended, worktree, mirror, open, stopped } = home;
  const threads = [
    confirming,
    paused,
    ended,
    worktree,
    mirror,
    ...Object.values(open),
    ...Object.values(stopped),
  ];
  return [...threads.map(({ card }) => card), home.undecided].map((root) =>
    slack.thread(root).map((message) => ({
      ts: message.ts,
      // A card may be drawn anew.
      text: message === root || slack.buttonsOf(message).length > 0 ? undefined : slack.textOf(message),
      buttons: slack.buttonsOf(message),
    })),
  );
}

/** Clicks the button as the last release drew it, and again once that has been taken. */
async function clickTwice(thread, label) {
  const message = drawnBefore(thread.card, label);
  await slack.click({ message, label, stale: true });
  await thread.waitFor('the card to close', () => !isOpen(message));
  await clickInVain(message, label, 'already settled');
}

async function clickInVain(message, label, answer) {
  const earlier = toldTo(hero, 'UOWNER').length;
  await slack.click({ message, label, stale: true });
  await expect.poll(() => toldTo(hero, 'UOWNER').slice(earlier)).toContain(answer);
}

function drawnBefore(root, label) {
  return before.messages.findLast(
    (message) => (message.thread_ts ?? message.ts) === root.ts && slack.buttonsOf(message).includes(label),
  );
}

function isOpen(message) {
  return slack.buttonsOf(slack.thread(message).find(({ ts }) => ts === message.ts)).length > 0;
}

/** The installation's scripts that a process, a session's file or a file in HOME names. */
function namedPaths() {
  const processes = execFileSync('ps', ['-A', '-ww', '-o', 'args='], {
    encoding: 'utf8',
    maxBuffer: 2 ** 26,
  });
  const files = [hero.paths.sessions, hero.env.HOME]
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile() && /\.(json|toml|sh|service)$/.test(entry.name))
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'));
  const paths = [processes, ...files].flatMap((text) => text.split(`${hero.installation}/`).slice(1));
  return [...new Set(paths.flatMap((rest) => /^(bin|dist)\/[\w/-]+\.\w+/.exec(rest)?.[0] ?? []))];
}

/** Starts today's daemon, and kills it before its first commit, or sooner after that many writes. */
async function killMigration(afterWrites?: number) {
  const daemon = spawn(process.execPath, ['--require', KILL_MIGRATION, hero.bin, 'serve'], {
    cwd: hero.cwd,
    env: { ...hero.env, KILL_DRIVER: SQLITE_DRIVER, KILL_AFTER_WRITES: `${afterWrites}` },
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    timeout: 60_000,
  });
  const [writes, [, signal]] = await Promise.all([textOfStream(daemon.stdio[3]), once(daemon, 'exit')]);
  return { signal, writes: JSON.parse(writes || '[]'), database: dump(hero.paths.database) };
}

/** Runs a unit's command as systemd would. The settings, which a user keeps in `.env`, are in the environment. */
function runUnit(path) {
  const unit = readFileSync(path, 'utf8');
  const values = (key) => [...unit.matchAll(new RegExp(`^${key}=(.*)`, 'gm'))].map(([, value]) => value);
  const [program, ...args] = parse(values('ExecStart')[0]);
  const env = Object.fromEntries(values('Environment').map((pair) => parse(pair)[0].split(/=(.*)/)));
  return spawn(program, args, {
    cwd: values('WorkingDirectory')[0],
    env: { ...hero.env, ...env },
    stdio: 'ignore',
  });
}
