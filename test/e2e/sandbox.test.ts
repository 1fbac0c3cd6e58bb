import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { readdir } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import which from 'which';
import { workFolders } from '../../src/config/paths.js';
import { createRepo, startHero } from '../support/hero.js';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';

const IS_LINUX = process.platform === 'linux';

let hero;
let steps = 0;

/** Runs a command in a shell's thread, and gives what the thread said meanwhile. */
async function run(thread, command) {
  const from = thread.replies().length;
  await thread.say(`${command}; echo step-$((${++steps}))-done`);
  await thread.sees(`step-${steps}-done`);
  return thread.replies().slice(from).map(hero.slack.textOf).join('\n');
}

async function end(thread) {
  await hero.ask('end', { session: thread.id });
  await thread.reaches('closed');
}

const count = (text, part) => text.split(part).length - 1;

describe("with Hero's own folder as a repo", () => {
  beforeAll(async () => {
    const env = { HERO_HEARTBEAT_SECONDS: '0.5', HERO_DISK_LIMIT_MB: '5', HERO_MEMORY_LIMIT_MB: '4096' };
    hero = await startHero({ start: false, env });
    createRepo(hero.cwd, hero.env);
    writeFileSync(join(hero.cwd, '.gitignore'), '.env\n');
    const { SLACK_BOT_TOKEN, SLACK_APP_TOKEN } = hero.env;
    writeFileSync(
      join(hero.cwd, '.env'),
      `SLACK_BOT_TOKEN=${SLACK_BOT_TOKEN}\nSLACK_APP_TOKEN=${SLACK_APP_TOKEN}\n`,
    );
    hero.env.HERO_REPOS += `,own=${hero.cwd}`;
    await hero.start();
  });
  afterAll(() => hero?.close());

  test("a session that runs env and reads the daemon's .env shows no Slack token anywhere", async () => {
    const thread = await hero.open('shell own');
    await run(thread, 'env; cat .env');
    await thread.sees("The sandbox hides Hero's own files");

    const { spoolDir } = hero.tmux.panesOf(thread.id, join(hero.paths.sessions, thread.id));
    const pane = readdirSync(spoolDir).map((name) => readFileSync(join(spoolDir, name), 'utf8'));
    expect(pane.join('')).toContain('HERO_SESSION=');
    for (const text of [pane.join(''), thread.text(), hero.log]) {
      expect(text).not.toContain(hero.env.SLACK_BOT_TOKEN);
      expect(text).not.toContain(hero.env.SLACK_APP_TOKEN);
    }
    await end(thread);
  });

  test('settings cannot be planted, git works, and nothing is left after kill -9', async () => {
    const thread = await hero.open('shell own');
    const before = readFileSync(join(hero.cwd, '.env'), 'utf8');
    await run(
      thread,
      'rm -rf hero.toml .claude .env; for f in hero.toml .env .mcp .claude/settings.json; do echo x >$f; done',
    );
    expect(await run(thread, 'git add -A && git commit -qm Work && git ls-files | xargs')).toContain(
      '.gitignore .mcp README.md',
    );

    const { pid } = await thread.pane();
    await hero.kill();
    process.kill(-pid, 'SIGKILL');
    await hero.restart();
    await end(thread);

    expect(readdirSync(hero.cwd).sort()).toEqual(['.env', '.git', '.gitignore', '.mcp', 'README.md']);
    expect(readFileSync(join(hero.cwd, '.env'), 'utf8')).toBe(before);
  });

  test.each(['claude', 'codex'])('nothing is left when %s is killed in mid-command', async (runtime) => {
    const listing = () => [
      readdirSync(hero.repo),
      readdirSync(join(hero.repo, '.git')).filter((name) => name.endsWith('.lock')),
    ];
    const before = listing();
    hero.model.on('linger', { run: 'touch $TMPDIR/begun; sleep 60' });
    const thread = await hero.open(`${runtime} app --profile autonomous linger`);
    const { scratch } = workFolders(hero.paths, thread.id);
    // A sandbox's placeholders come and go while the folder is listed.
    const names = () => readdir(scratch, { recursive: true }).catch(() => []);
    await until('the command', async () => (await names()).some((name) => name.endsWith('begun')));

    for (const { sessionId, pid } of await hero.tmux.survey())
      if (sessionId === thread.id) process.kill(-pid, 'SIGKILL');
    await end(thread);
    expect(listing()).toEqual(before);
  });

  test("a session's end leaves the sandbox of another in the same repo whole", async () => {
    const [first, second] = [await hero.open('shell app'), await hero.open('shell app')];
    await end(first);
    await run(second, 'mkdir -p .claude; echo {} >.claude/settings.json');
    expect(existsSync(join(hero.repo, '.claude/settings.json'))).toBe(false);
    await end(second);
  });

  test('each denial is explained once, with the setting that would allow it', async () => {
    const server = createServer((_request, response) => response.end()).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const thread = await hero.open('shell app');
    await run(thread, 'cat missing; ls /nowhere');
    expect(thread.text()).not.toContain('sandbox');

    const tries = `touch ../out; curl -sS --noproxy '' http://127.0.0.1:${server.address().port}/`;
    await run(thread, tries);
    await thread.sees(/blocked `127.0.0.1`.*`allowed_domains` under `\[repos.app\]`/);
    await hero.restart();
    await run(thread, tries);
    await run(thread, 'true');
    server.close();

    expect(count(thread.text(), 'blocked a write')).toBe(1);
    expect(count(thread.text(), 'allowed_domains')).toBe(1);
    await end(thread);
  });

  test('job control, resizing and pausing work, and touch no other session', async () => {
    const [thread, other] = [await hero.open('shell app'), await hero.open('shell app')];
    await thread.say('sh -c "echo nap-$((1+1)); exec sleep 600"');
    await thread.sees('nap-2');
    const pane = await hero.tmux.panesOf(thread.id, join(hero.paths.sessions, thread.id)).find('main');
    await pane.press(['C-z']);
    await thread.reaches('idle');
    expect(await run(thread, 'jobs')).toMatch(/Stopped|suspended/);

    execFileSync('tmux', [
      '-S',
      hero.paths.tmuxSocket,
      'resize-window',
      '-t',
      pane.id,
      '-x',
      '91',
      '-y',
      '27',
    ]);
    await run(thread, 'until [ "$(stty size)" = "27 91" ]; do sleep 0.05; done');

    await hero.ask('pause', { session: thread.id });
    await run(other, 'true');
    await hero.ask('resume', { session: thread.id });
    expect(await run(thread, 'jobs')).toMatch(/Stopped|suspended/);
    await end(thread);
    await run(other, 'true');
    await end(other);
  });

  test('a job gets to tidy up when its session is stopped', async () => {
    const thread = await hero.open('shell app');
    const job =
      "process.on('SIGHUP',()=>{}).on('SIGTERM',()=>setTimeout(()=>process.exit(fs.writeFileSync('tidied','')),300)); setInterval(()=>{},1e3); console.log(6*7)";
    await thread.say(`node -e "${job}"`);
    await thread.sees('42');
    await end(thread);
    expect(existsSync(join(hero.repo, 'tidied'))).toBe(true);
  });

  test('processes get the limits, and a full scratch folder stops the session and is emptied', async () => {
    const thread = await hero.open('shell app');
    const limits = await run(thread, 'echo limits $(ulimit -d) $(ulimit -St)');
    expect(limits).toContain(IS_LINUX ? `limits ${4096 * 1024} 86400` : 'limits');

    await thread.say('head -c 6000000 /dev/urandom >$TMPDIR/big');
    await thread.sees('HERO_DISK_LIMIT_MB');
    await thread.reaches('closed');
    expect(existsSync(join(workFolders(hero.paths, thread.id).scratch, 'big'))).toBe(false);
    await run(thread, 'touch $TMPDIR/small');
    await end(thread);
  });

  test('a protected file that is replaced from outside stays covered, or the thread is told', async () => {
    const thread = await hero.open('shell own');
    const file = join(hero.cwd, '.env');
    writeFileSync(`${file}.new`, readFileSync(file));
    renameSync(`${file}.new`, file);
    const said = await run(thread, 'wc -c .env');
    if (IS_LINUX) expect(hero.slack.textOf(await thread.sees('does not cover'))).toContain(file);
    else expect(said).toContain('not permitted');
    await end(thread);
  });

  test("Claude Code's own settings cannot widen the sandbox unnoticed", async () => {
    const file = join(hero.repo, '.claude', 'settings.json');
    mkdirSync(join(hero.repo, '.claude'), { recursive: true });
    writeFileSync(file, '{"sandbox":{"excludedCommands":["node"]}}');
    const refused = await hero.open('claude app', { ready: false });
    await refused.sees(/`sandbox.excludedCommands` in .* would open the sandbox/);

    writeFileSync(
      file,
      '{"sandbox":{"enabled":false,"allowUnsandboxedCommands":true,"network":{"allowedDomains":["example.test"]}}}',
    );
    const outside = join(hero.root, 'outside');
    hero.model.on('leave', { run: `touch ${outside}`, escalate: true }, { say: 'Tried.' });
    const thread = await hero.open('claude app --profile autonomous leave');
    await thread.sees('sandbox.network.allowedDomains');
    await thread.sees('Tried.');
    await thread.sees('blocked a write');
    expect(existsSync(outside)).toBe(false);
    await end(thread);
  });

  test('the state is closed to other users', () => {
    const { home, sessions, work, database, controlSocket } = hero.paths;
    for (const path of [home, sessions, work, database, controlSocket])
      expect(statSync(path).mode & 0o077, path).toBe(0);
  });
});

describe('without the programs of a sandbox', () => {
  beforeAll(async () => {
    hero = await startHero({ start: false, slack: false });
    const bin = join(hero.root, 'bin');
    mkdirSync(bin);
    for (const name of 'tmux git bash sh env ps cat ls sort tail grep stty mv rm sleep head dd wc mkdir'.split(
      ' ',
    )) {
      symlinkSync(which.sync(name), join(bin, name));
    }
    hero.env.PATH = bin;
    await hero.start();
  });
  afterAll(() => hero?.close());

  test('a start is refused with the install command, doctor says the same, and host still works', async () => {
    const fix = IS_LINUX ? 'apt-get install bubblewrap socat ripgrep' : 'sandbox-exec';
    const refused = await hero.cli('start', 'shell', 'app');
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(fix) });
    expect(await hero.sessions()).toEqual([]);
    expect((await hero.cli('doctor')).stdout).toContain(fix);

    const { data } = await hero.ask('start', { runtime: 'shell', profile: 'host' });
    expect(await hero.reaches(data.id, 'ready')).toMatchObject({ confined: false });
  });
});

test('a shell keeps no socket in the temporary folder, and leaves none when it is stopped', async () => {
  const folder = scratch();
  const socketsIn = (dir) => readdirSync(dir, { recursive: true }).filter((name) => name.endsWith('.sock'));
  const own = await startHero({ env: { TMPDIR: folder } });
  onTestFinished(() => own.close());
  const thread = await own.open('shell app');
  expect(socketsIn(folder)).toEqual([]);
  expect(socketsIn(own.paths.work)).not.toEqual([]);

  await own.ask('stop', { session: thread.id });
  await thread.reaches('closed');
  expect(socketsIn(own.paths.work)).toEqual([]);
});
