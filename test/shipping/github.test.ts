import { join } from 'node:path';
import { pino } from 'pino';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { PullFollower } from '../../src/engine/shipping/follower.js';
import { pullRequestsIn } from '../../src/engine/shipping/pull-status.js';
import { Store } from '../../src/engine/store.js';
import { GitHub } from '../../src/host/github/client.js';
import { checksOf, getPull } from '../../src/host/github/pulls.js';
import { GITHUB_TOKEN, startGitHub } from '../support/github.js';
import { scratch } from '../support/scratch.js';

const SLUG = { owner: 'acme', repo: 'app' };
const SHA = 'a'.repeat(40);
let standIn;
let store;

const settingsOf =
  (github = {}) =>
  () => ({
    github: { token: GITHUB_TOKEN, apiUrl: `${standIn.url}/`, ...github },
    environment: { PATH: '/nowhere' },
    repos: [],
    allowedUsers: [],
    adminUsers: [],
  });
const clientWith = (github = {}) => new GitHub(settingsOf(github), () => {});

beforeEach(async () => {
  // No test here merges, so no repo stands behind it.
  standIn = await startGitHub({ tip: () => SHA, git: () => SHA });
  store = new Store(join(scratch(), 'hero.db'));
});
afterEach(async () => {
  store.close();
  await standIn.close();
  expect(standIn.violations).toEqual([]);
});

function following(count) {
  for (let index = 1; index <= count; index++) {
    const { number } = standIn.open({ head: `work-${index}`, sha: `${index}`.padStart(40, 'b') });
    store.sessions.insert({ id: `s${number}`, state: 'idle', inputKind: 'commands' });
    pullRequestsIn(store).set(`s${number}`, { ...SLUG, number, isOpen: true });
  }
  return new PullFollower({ store, github: clientWith(), settings: settingsOf() }, pino({ level: 'silent' }));
}
const noticesOf = (sessionId) =>
  store.journal.read({ sessionId, kinds: ['notice'] }).map(({ event }) => event.text);

test.each([
  ['https://api.github.com/', 'git@github.com:acme/app.git', SLUG],
  ['https://api.github.com/', 'https://GitHub.com/acme/app/', SLUG],
  ['https://api.github.com/', 'ssh://git@ssh.github.com:443/acme/app.git', SLUG],
  ['https://code.example/api/v3/', 'https://code.example/acme/app.git', SLUG],
  ['https://api.acme.ghe.com/', 'acme@acme.ghe.com:acme/app.git', SLUG],
  ['https://api.github.com/', 'https://github.com.example/acme/app.git', undefined],
  ['https://api.github.com/', '/srv/github.com/acme/app.git', undefined],
])('with the API at %s, the remote %s is %j', (apiUrl, remote, slug) => {
  expect(clientWith({ apiUrl }).slugOf(remote)).toEqual(slug);
});

test('fifty pull requests at rest cost none of the hourly limit, and a round fits the limit for a minute', async () => {
  const follower = following(50);
  for (const _round of [1, 2]) await follower.round();
  const [{ remaining }, before, began] = [{ ...standIn.quota }, standIn.calls.length, performance.now()];
  const period = (await follower.round()) + performance.now() - began;

  expect(standIn.quota.remaining).toBe(remaining);
  expect(standIn.calls.length - before).toBe(150);
  expect(150 * (60_000 / period)).toBeLessThan(900);
  standIn.check('50'.padStart(40, 'b'), 'test', 'timed_out');
  expect(await follower.round()).toBeLessThan(20_000);
  expect(noticesOf('s50').at(-1)).toContain('`test` failed');

  for (const pull of standIn.pulls) pull.state = 'closed';
  await follower.round();
  expect(await follower.round()).toBeUndefined();
});

test('the last of the hourly limit is spread over the hour', async () => {
  standIn.quota.remaining = 44;
  expect(await following(1).round()).toBeGreaterThan(5 * 60_000);
});

test.each([
  [
    { status: 403, message: 'You have exceeded a secondary rate limit', headers: { 'retry-after': '120' } },
    '2 minutes',
  ],
  [{ status: 429, message: 'Slow down' }, '1 minute'],
  [{ status: 403, message: 'Spent', headers: { 'x-ratelimit-remaining': '0' } }, /60 minutes|1 hour/],
])('after %j no call is made until its time has passed', async (limit, wait) => {
  const github = clientWith();
  standIn.before = () => limit;
  await expect(getPull(github, { ...SLUG, number: 1 })).rejects.toThrow(
    typeof wait === 'string' ? new RegExp(`${wait}|60 seconds`) : wait,
  );
  await expect(checksOf(github, SLUG, SHA)).rejects.toThrow('rate limit');
  expect(standIn.calls).toHaveLength(1);
});

test('a token that cannot read check runs sees Actions and statuses, and the thread is told', async () => {
  const follower = following(1);
  standIn.hidesCheckRuns = true;
  standIn.check('1'.padStart(40, 'b'), 'test', 'success');
  for (const _round of [1, 2]) await follower.round();
  expect(noticesOf('s1')[0]).toMatch(/1 passed\. Hero's token cannot read/);
  expect(standIn.calls.filter(({ status }) => status === 403)).toHaveLength(1);
});

test('the job that failed comes before those that it cancelled, and its log gets a second try', async () => {
  const follower = following(1);
  const sha = '1'.padStart(40, 'b');
  for (let index = 0; index < 6; index++) standIn.check(sha, `job ${index}`, 'cancelled', 'It was cancelled');
  standIn.check(sha, 'test', 'failure', 'expected 2');
  standIn.before = ({ path }) => path.endsWith('/logs') && { status: 502, message: 'Bad gateway' };
  await follower.round();
  standIn.before = undefined;
  await follower.round();
  const errors = store.journal.read({ kinds: ['notice'] }).filter(({ event }) => event.level === 'error');
  expect(errors.map(({ event }) => event.block)).toEqual([expect.stringMatching(/^test:\nexpected 2/)]);
});

test("GitHub's own faults pass in silence, and a refused token is shown once", async () => {
  const follower = following(1);
  standIn.before = () => ({ status: 502, message: 'Bad gateway' });
  await follower.round();
  expect(noticesOf('s1')).toEqual([]);
  standIn.before = () => ({ status: 401, message: 'Bad credentials' });
  for (const _round of [1, 2]) await follower.round();
  expect(noticesOf('s1')).toEqual([expect.stringContaining('Renew `GITHUB_TOKEN`')]);
});

test('with no token and no `gh`, the error says where to put one', async () => {
  await expect(getPull(clientWith({ token: undefined }), { ...SLUG, number: 1 })).rejects.toThrow(
    'gh auth login',
  );
});
