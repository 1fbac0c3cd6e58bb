import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { DUMMY_TOKENS } from '../support/dummy-secrets.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';
import { folderAt } from '../workspace/checkout.js';

let hero;
let repo;

beforeAll(async () => {
  hero = await startHero({
    env: { HERO_ARCHIVE_AFTER_HOURS: '0', HERO_RETENTION_DAYS: '0' },
    toml: (path) => `[repos.apart]\npath = "${path}"\nworktree = true\n[repos.plain]\npath = "../daemon"\n`,
  });
  repo = folderAt(hero.repo);
});

afterAll(async () => {
  await hero?.close();
  expect(hero.slack.violations).toEqual([]);
});

const filesIn = (thread) => hero.slack.files.filter(({ thread_ts }) => thread_ts === thread.card.ts);
const fileIn = (thread, name) =>
  until(
    () => `${name} in:\n${thread.render()}`,
    () => filesIn(thread).find((file) => file.name === name),
    60_000,
  );

test('a turn that changed files ends with a summary, whose button shows the redacted diff', async () => {
  const thread = await hero.open('shell app');
  repo.put('by-hand.txt', 'not by the session\n');
  repo.put('.git/token', DUMMY_TOKENS.github);
  // A file that changed within a tick of the file system's clock before a command counts as that command's.
  const editedAt = Date.now();
  await until('the clock to move on', () => Date.now() > editedAt + 20);
  thread.say('cat README.md');
  await thread.sees('# App');
  thread.say('echo more >> README.md; cat .git/token > new.txt');
  await thread.sees('2 files changed (+2 −0)');

  await thread.click('Diff');
  expect(hero.slack.textOf(await thread.sees('in that turn'))).not.toContain('by-hand');
  thread.say('!diff');
  const diff = hero.slack.textOf(await thread.sees('since the session began'));
  expect(diff).toContain('3 files changed (+3 −0)');
  expect(diff).toMatch(/\+more[\s\S]*\+\[redacted\]/);

  thread.say('seq 3000 > long.txt; git add -A; git commit -qm Long');
  await thread.sees('`long.txt` changed (+3000 −0)');
  thread.say('!diff');
  const { content } = await fileIn(thread, 'changes.diff');
  expect(content).toContain('\n+3000\n');
  expect(content).not.toContain(DUMMY_TOKENS.github);
  expect((await hero.cli('diff', thread.id)).stdout).toBe(content);
  expect(thread.replies().filter((reply) => hero.slack.buttonsOf(reply).includes('Diff'))).toHaveLength(2);
  await hero.ask('stop', { session: thread.id });
  await thread.reaches('closed');
});

test('a file arrives once, as it was when asked for, though the daemon dies twice', async () => {
  const thread = await hero.open('shell app');
  const image = Buffer.from([137, 80, 0, 255, 10]);
  repo.put('my chart.png', image);
  const early = hero.slack.fail('files.getUploadURLExternal', 'stall');
  thread.say('!get “my chart.png”');
  await until('the first try', () => early.hits);
  repo.put('my chart.png', 'overwritten');

  const late = hero.slack.fail('files.completeUploadExternal', 'stall');
  await hero.restart();
  await until('the second try', () => late.hits);
  await hero.restart();
  thread.say('!get ../daemon/hero.toml');
  await thread.sees('There is no file');

  expect(filesIn(thread).map(({ name, bytes }) => [name, Buffer.from(bytes)])).toEqual([
    ['my chart.png', image],
  ]);
  await expect.poll(() => readdirSync(join(hero.paths.sessions, thread.id, 'outgoing'))).toEqual([]);
  expect(await hero.cli('get', thread.id, 'my chart.png')).toMatchObject({ code: 0, stdout: 'overwritten' });
  await hero.ask('stop', { session: thread.id });
  await thread.reaches('closed');
});

test('only the newer of two sessions in one checkout is warned', async () => {
  const threads = [
    await hero.open('shell app'),
    await hero.open('shell app'),
    await hero.open('shell apart'),
  ];
  expect(threads.map(({ render }) => render().split('same checkout').length - 1)).toEqual([0, 1, 0]);
});

test("an ended session's diff leaves out what others did later in its checkout", async () => {
  const thread = await hero.open('shell app');
  thread.say('echo own > own.txt');
  await thread.sees('`own.txt` changed');
  await hero.ask('end', { session: thread.id });
  const changed = async () =>
    (await hero.ask('diff', { session: thread.id })).data.files.map(({ path }) => path);
  expect(await changed()).toEqual(['own.txt']);

  writeFileSync(join(repo.path, 'later.txt'), 'later\n');
  expect(await changed()).toEqual(['own.txt']);
});

test('a folder that is no git repo has neither worktrees nor diffs, and is told so', async () => {
  await expect(hero.ask('start', { runtime: 'shell', repo: 'plain', worktree: true })).rejects.toThrow(
    'not a git repo',
  );
  const thread = await hero.open('shell plain');
  thread.say('!diff');
  await thread.sees('is not a git repo');
});

test('a worktree takes commits inside the sandbox, and outlasts archiving and retention only with them', async () => {
  const [busy, unused] = [await hero.open('shell app --worktree'), await hero.open('shell apart')];
  const [kept, removed] = [await hero.session(busy.id), await hero.session(unused.id)];
  expect(kept).toMatchObject({ confined: true, branch: `hero/${busy.id}` });

  busy.say('echo work > work.txt && git add -A && git commit -qm Work && echo committed-$?');
  await busy.sees('committed-0');
  await busy.sees('`work.txt` changed (+1 −0)');
  expect(repo.git('show', '--name-only', '--format=%s', kept.branch)).toBe('Work\n\nwork.txt');
  expect(existsSync(join(repo.path, 'work.txt'))).toBe(false);

  for (const { id } of [busy, unused]) await hero.ask('end', { session: id });
  await until(
    'retention',
    async () => {
      await hero.ask('supervise');
      return [busy, unused].every(({ id }) => !existsSync(join(hero.paths.sessions, id)));
    },
    60_000,
  );
  await busy.sees('was kept, because it has commits that are on no other branch');
  expect(readFileSync(join(kept.cwd, 'work.txt'), 'utf8')).toBe('work\n');
  expect(existsSync(removed.cwd)).toBe(false);
  expect(repo.git('branch', '--list', removed.branch)).toBe('');
});

test('a session whose daemon dies as it starts still gets its worktree and its first command', async () => {
  const prompt = 'git status --short --branch; cat README.md';
  const { id } = (await hero.ask('start', { runtime: 'shell', repo: 'apart', prompt })).data;
  await hero.restart();
  await hero.reaches(id, 'idle');
  const output = (await hero.audit('--session', id)).map(({ event }) =>
    event.kind === 'output' ? event.text : '',
  );
  expect(output.join('')).toContain(`## hero/${id}\n# App`);
  expect(await hero.cli('diff', id)).toEqual({
    code: 0,
    stdout: '',
    stderr: 'Nothing has changed since the session began.\n',
  });
});
