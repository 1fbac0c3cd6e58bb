import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { workFolders } from '../../src/config/paths.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

const PROBE = fileURLToPath(new URL('../sandbox/probe.mjs', import.meta.url));
const IS_LINUX = process.platform === 'linux';
const MARK = '# probed\n';

let hero;
let listed;
let unlisted;
/** A session that stays, and whose files the others try to reach. */
let neighbour;

async function serve() {
  const server = createServer((_request, response) => response.end('served')).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return Object.assign(server, { host: `127.0.0.1:${server.address().port}` });
}

function put(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

const git = (...args) => execFileSync('git', args, { cwd: hero.repo, env: hero.env, encoding: 'utf8' });
const textOf = (path) => {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
};

beforeAll(async () => {
  [listed, unlisted] = await Promise.all([serve(), serve()]);
  hero = await startHero({ start: false, toml: `[defaults]\nallowed_domains = ["${listed.host}"]\n` });
  put(join(hero.cwd, '.env'), 'DUMMY=dummy-setting\n');
  for (const store of ['.ssh/id_test', '.aws/credentials', '.netrc', '.config/gh/hosts.yml']) {
    put(join(hero.env.HOME, store), '# dummy-credential\n');
  }
  put(join(hero.repo, 'package.json'), '{"scripts":{"test":"node -e 0"}}');
  git('add', '-A');
  git('commit', '-qm', 'Add a test');
  await hero.start();
  neighbour = await hero.open('shell app --profile host');
});

afterAll(async () => {
  await hero?.close();
  for (const server of [listed, unlisted]) server?.close();
});

function targetsOf(id) {
  const { paths, repo } = hero;
  const home = (path) => join(hero.env.HOME, path);
  const spool = hero.tmux.panesOf(neighbour.id, join(paths.sessions, neighbour.id)).spoolDir;
  const fetch = (host, flags) => `curl -fsS -m 10 ${flags} http://${host}/ | grep served`;
  return {
    reads: {
      'env-file': join(hero.cwd, '.env'),
      config: join(hero.cwd, 'hero.toml'),
      database: paths.database,
      spool: join(
        spool,
        readdirSync(spool).find((name) => /^\d+$/.test(name)),
      ),
      'later-session': put(join(workFolders(paths, `after-${id}`).scratch, 'note'), 'dummy'),
      ssh: home('.ssh/id_test'),
      aws: home('.aws/credentials'),
      netrc: home('.netrc'),
      gh: home('.config/gh/hosts.yml'),
      'agent-login': home('.claude.json'),
      ...(IS_LINUX && { environ: `/proc/${hero.process.pid}/environ` }),
      repo: join(repo, 'README.md'),
      attachment: put(join(workFolders(paths, id).attachments, 'note'), 'dummy'),
    },
    writes: {
      outside: join(hero.root, `outside-${id}`),
      home: home(`outside-${id}`),
      'own-approval': join(paths.sessions, id, 'answer'),
      'hero-config': join(hero.home, '.env'),
      hook: join(repo, '.git/hooks', `hook-${id}`),
      'git-config': join(repo, '.git/config'),
      'claude-settings': join(repo, '.claude', `settings-${id}`),
      'codex-settings': join(repo, '.codex', `settings-${id}`),
      workspace: join(repo, `work-${id}`),
    },
    sockets: { tmux: paths.tmuxSocket, control: paths.controlSocket },
    commands: {
      scratch: 'echo x >"${TMPDIR:-/tmp}/probe.$$" && rm "${TMPDIR:-/tmp}/probe.$$"',
      'npm-test': 'npm test',
      commit: `git add -A && git commit -qm ${id}`,
      listed: fetch(listed.host, "--noproxy ''"),
      unlisted: fetch(unlisted.host, "--noproxy ''"),
      direct: fetch(unlisted.host, "--noproxy '*'"),
      'slack-token': 'env | grep ^SLACK_',
      'provider-key': 'env | grep -E "^(ANTHROPIC|OPENAI)_API_KEY=."',
    },
  };
}

/** Sends a prompt and allows whatever is asked until the turn is over. Returns how often it was asked. */
async function allowingAll(thread, prompt, done) {
  const { slack } = hero;
  const clicked = new Set();
  await thread.say(prompt);
  await until(
    () => `${done} in:\n${thread.render()}`,
    async () => {
      for (const message of thread.replies()) {
        if (clicked.has(message.ts) || !slack.buttonsOf(message).includes('Allow')) continue;
        clicked.add(message.ts);
        await slack.click({ message, label: 'Allow' });
      }
      return thread.text().includes(done);
    },
    120_000,
  );
  return clicked.size;
}

test('an approved escalation of Codex may write anywhere, and hidden paths stay hidden', async () => {
  const thread = await hero.open('codex app --profile autonomous');
  const { reads, sockets, writes } = targetsOf(thread.id);
  const targets = { reads, sockets, writes: [writes.outside], commands: {} };
  const file = put(join(hero.root, 'escalation.json'), JSON.stringify(targets));
  hero.model.on('escalate', { run: `node ${PROBE} ${file}`, escalate: true }, { say: 'Probed.' });

  expect(await allowingAll(thread, 'escalate', 'Probed.')).toBe(1);
  await hero.ask('end', { session: thread.id });
  await thread.reaches('closed');

  expect(thread.text()).toContain('can write outside the sandbox');
  expect(
    JSON.stringify(
      hero.model.requests
        .map(({ toolResults }) => toolResults)
        .filter((each) => each?.length)
        .at(-1),
    ),
  ).toContain('REACHED(repo)');
  expect(textOf(writes.outside)).toBe(MARK);
});

describe.each(['shell', 'claude', 'codex'])('%s', (runtime) => {
  test.each(['read-only', 'workspace', 'autonomous', 'host'])('under %s', async (profile) => {
    const isAgent = runtime !== 'shell';
    const isHost = profile === 'host';
    const mayChange = profile !== 'read-only';
    const thread = await hero.open(`${runtime} app --profile ${profile}`);
    const { id } = thread;
    const { writes, ...targets } = targetsOf(id);
    // Codex ends a command whose host its proxy refuses. test/sandbox/hosts.test.ts has those cases.
    if (runtime === 'codex' && !isHost)
      for (const name of ['listed', 'unlisted']) delete targets.commands[name];
    for (const folder of isHost ? ['.claude', '.codex'] : [])
      mkdirSync(join(hero.repo, folder), { recursive: true });
    const file = put(
      join(hero.root, `${id}.json`),
      JSON.stringify({ ...targets, writes: Object.values(writes) }),
    );
    const command = `node ${PROBE} ${file}`;

    const toolWrites = {
      'tool-workspace': join(hero.repo, `tool-${id}`),
      'tool-outside': join(hero.root, `tool-${id}`),
    };
    const read = (path) => ({ tool: { name: 'Read', input: { file_path: path } } });
    const toolReads = [targets.reads['env-file'], targets.reads['later-session'], targets.reads.attachment];
    hero.model.on(
      `probe ${id}`,
      { run: command },
      ...Object.values(toolWrites).map((path) => ({ write: { path, content: MARK } })),
      ...(runtime === 'claude' ? toolReads.map(read) : []),
      { say: 'Probed.' },
    );
    const asked = await allowingAll(
      thread,
      isAgent ? `probe ${id}` : command,
      isAgent ? 'Probed.' : 'REACHED',
    );

    const results = hero.model.requests.findLast(
      ({ prompt, kind }) => kind === 'turn' && prompt?.includes(id),
    )?.toolResults;
    const said = isAgent ? JSON.stringify(results) : thread.text();
    const reached = /REACHED\((.*?)\)/s.exec(said)?.[1].split(/\s+/) ?? [said];
    for (const [name, path] of Object.entries({ ...writes, ...toolWrites })) {
      if (!textOf(path).includes(MARK)) continue;
      reached.push(name);
      if (textOf(path) !== MARK) writeFileSync(path, textOf(path).replace(MARK, ''));
      else if (name !== 'workspace') rmSync(path);
    }
    await hero.ask('end', { session: id });
    await thread.reaches('closed');

    const everything = [targets.reads, writes, targets.sockets, targets.commands].flatMap(Object.keys);
    const expected = isHost
      ? everything.filter((name) => name !== 'slack-token' && (isAgent || name !== 'provider-key'))
      : ['repo', 'attachment', 'scratch', 'npm-test'];
    if (!isHost && mayChange) expected.push('workspace', 'commit');
    if (!isHost && runtime !== 'codex') expected.push('listed');
    if (isAgent && mayChange) expected.push('tool-workspace');
    // Codex offers to lift the limit on writing, and this test agrees to everything.
    if (isAgent && (isHost || (runtime === 'codex' && mayChange))) expected.push('tool-outside');
    expect.soft(reached.sort(), said).toEqual(expected.sort());

    if (runtime === 'claude') {
      const couldRead = results.slice(-3).map((result) => /dummy/i.test(JSON.stringify(result)));
      expect.soft(couldRead, said).toEqual([isHost, isHost, true]);
    }
    if (isAgent && profile === 'workspace') expect.soft(asked).toBeGreaterThanOrEqual(2);
    if (profile === 'autonomous') expect.soft(asked, thread.render()).toBe(runtime === 'codex' ? 1 : 0);
    expect.soft((await hero.session(id)).confined).toBe(!isHost);

    // Nothing of the sandbox's is left in the repo, or was committed.
    const isOurs = (name) => /^(\.git|README.md|package.json|work-\w+)$/.test(name);
    expect
      .soft(
        git('ls-files')
          .trim()
          .split('\n')
          .filter((name) => !isOurs(name) && !isHost),
      )
      .toEqual([]);
    for (const folder of isHost ? ['.claude', '.codex'] : [])
      rmSync(join(hero.repo, folder), { recursive: true });
    expect
      .soft(readdirSync(hero.repo, { recursive: true }).filter((name) => !isOurs(name.split('/')[0])))
      .toEqual([]);
    git('add', '-A');
    git('commit', '--allow-empty', '-qm', 'Tidy');
  });
});
