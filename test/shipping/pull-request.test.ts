import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { DUMMY_TOKENS } from '../support/dummy-secrets.js';
import { GITHUB_TOKEN } from '../support/github.js';
import { sharedForge } from './forge.js';

const OPEN = 'Open pull request';
const forge = sharedForge({
  // With no token of its own, Hero asks `gh`.
  env: { GITHUB_TOKEN: undefined },
  prepare(repo, { env, root }) {
    repo.commit({ '.github/PULL_REQUEST_TEMPLATE.md': '\uFEFF## Checklist\r\n- [ ] Tests\r\n' });
    mkdirSync(join(root, 'bin'));
    writeFileSync(join(root, 'bin/gh'), `#!/bin/sh\n[ "$1 $2" = "auth token" ] && echo ${GITHUB_TOKEN}\n`, {
      mode: 0o755,
    });
    env.PATH = `${join(root, 'bin')}:${env.PATH}`;
  },
});
afterEach(() => {
  Object.assign(forge.github, { before: undefined, after: undefined, rule: undefined });
  for (const pull of forge.github.pulls) pull.state = 'closed';
});

const textOf = (message) => forge.hero.slack.textOf(message);
const pullsOf = ({ branch }) => forge.github.pulls.filter(({ head }) => head === branch);

async function withPull() {
  const thread = await forge.open('shell app --worktree');
  thread.commit({ [`${thread.id}.txt`]: 'one\n' }, 'Add a file');
  await thread.cardOf('!pr', OPEN);
  await thread.click(OPEN);
  return { thread, status: await thread.sees('is open: Add a file'), pull: pullsOf(thread)[0] };
}

/** Kills the daemon between GitHub's acting on a call and its answer, and starts it again. */
async function crashIn(method, act) {
  const { hero, github } = forge;
  const killed = new Promise((resolve) => {
    github.after = (call) => call.method === method && hero.kill().then(resolve);
  });
  await act();
  await killed;
  github.after = undefined;
  await hero.restart();
}

test('the card proposes a title and a body, and the click pushes and opens what was edited', async () => {
  const thread = await forge.open('shell app --worktree');
  thread.say('!pr');
  await thread.told('Nothing to propose');
  thread.commit({ 'a.txt': 'a\n' }, 'Add a');
  thread.commit({ 'b.txt': 'b\n' }, 'Add b');
  thread.say('!pr', { user: 'UMEMBER' });
  await thread.told("Only this session's owner", 'UMEMBER');

  const { stdout } = await forge.hero.cli('pr', thread.id, '--json');
  expect(JSON.parse(stdout).fields.map(({ value }) => value)).toEqual([
    'Add a',
    '- Add a\n- Add b\n\n## Checklist\n- [ ] Tests',
  ]);
  await thread.button(OPEN);
  expect(await thread.cardOf('!pr “Two letters”', OPEN)).toContain(
    `2 commits from \`${thread.branch}\` into \`main\` of acme/app`,
  );
  expect(forge.origin.tip(thread.branch)).toBe('');
  await thread.click(OPEN, { values: { Body: 'Why <!here>' } });
  await thread.sees('is open: Two letters');
  expect(pullsOf(thread)).toMatchObject([{ title: 'Two letters', body: 'Why <!here>', base: 'main' }]);
  expect(forge.origin.tip(thread.branch)).toBe(thread.head());

  thread.say('!pr');
  await thread.told('is open for this branch already. Nothing to push');
  thread.say('gh auth token; env | grep -c GITHUB_TOKEN');
  await thread.sees(/\[redacted\]\s+0/);
});

test('it is opened once across a crash, followed after it, and merged once across another', async () => {
  const { hero, github, origin } = forge;
  const thread = await forge.open('shell app --worktree');
  thread.tree.put('crash.txt', 'once\n');
  await thread.cardOf('!pr Survive', OPEN);
  await crashIn('POST', () => thread.tap(OPEN));
  const status = await thread.sees('is open: Survive');
  expect(pullsOf(thread)).toHaveLength(1);

  expect(await thread.cardOf('!merge', 'Merge')).not.toContain('⚠️');
  github.status(thread.head(), 'deploy', 'error', 'No room on the host');
  expect(textOf(await thread.sees('No room on the host'))).toContain('`deploy` failed');
  const isCard = (message) => hero.slack.buttonsOf(message).includes('Cancel');
  await hero.slack.click({ message: thread.replies().findLast(isCard), label: 'Merge' });
  await thread.sees(/has moved since the last card.*A check has failed/s);
  await crashIn('PUT', () => thread.tap('Squash and merge'));
  await thread.sees(`Merged #${pullsOf(thread)[0].number}`);
  await expect.poll(() => textOf(status)).toContain('was merged');
  expect(pullsOf(thread)[0].merged).toBe('squash');
  expect(origin.git('log', '--format=%s', 'main')).toMatch(/^Survive\nWork/);
  expect(
    [thread.having('Merged #'), thread.having('No room'), thread.having('Pull request #')].map(
      ({ length }) => length,
    ),
  ).toEqual([1, 1, 1]);
  thread.say('!pr');
  await thread.told('has merged all of');
  expect(JSON.stringify(await hero.audit('--session', thread.id))).not.toContain(GITHUB_TOKEN);
});

test("one message follows checks and reviews, a failure calls the owner with its log's end, and closing ends it", async () => {
  const { github, hero } = forge;
  const { thread, status, pull } = await withPull();
  for (let index = 0; index < 120; index++) github.check(thread.head(), `job ${index}`, 'success');
  const log = [
    ...Array(5000).fill('noise'),
    `\x1b[31mexpected 2\x1b[0m ${DUMMY_TOKENS.github}`,
    '##[error]exit code 1',
    'Post job cleanup.',
  ];
  github.check(thread.head(), 'test', 'failure', log.join('\n'));
  github.check(thread.head(), 'build');
  github.review(pull, {
    state: 'CHANGES_REQUESTED',
    comments: [{ path: 'a.txt', line: 3, body: 'Rename this' }],
  });

  const failure = await thread.sees('expected 2 [redacted]\n##[error]exit code 1');
  expect(JSON.stringify(failure)).toContain('<@UOWNER>');
  expect(textOf(failure)).not.toContain('Post job');
  expect(hero.slack.buttonsOf(failure)).toEqual([]);
  await thread.sees('a.txt:3: Rename this');
  await expect
    .poll(() => textOf(status))
    .toMatch(/`test` failed.*`build` running.*120 passed.*changes requested by reviewer/s);

  pull.state = 'closed';
  await thread.sees('was closed on GitHub');
  expect(thread.having('Pull request #').map(({ ts }) => ts)).toEqual([status.ts]);
  expect(thread.having('expected 2')).toHaveLength(1);
});

test('a merge takes only the commit that was shown, and quotes a refusal', async () => {
  const { github, origin } = forge;
  const { thread, pull } = await withPull();
  const main = origin.tip('main');
  await thread.cardOf('!merge', 'Merge');
  // The branch moves between Hero's last look and its merge.
  github.before = ({ method }) => {
    if (method !== 'PUT') return;
    const identity = ['-c', 'user.name=Other', '-c', 'user.email=other@example.com'];
    const theirs = origin.git(
      ...identity,
      'commit-tree',
      '-p',
      thread.branch,
      '-m',
      'Theirs',
      `${thread.branch}^{tree}`,
    );
    origin.git('update-ref', `refs/heads/${thread.branch}`, theirs);
    github.before = undefined;
  };
  await thread.click('Merge');
  expect(textOf(await thread.sees('has moved since the last card'))).toContain(
    origin.tip(thread.branch).slice(0, 7),
  );
  expect(github.calls.some(({ status }) => status === 409)).toBe(true);

  github.rule = 'At least 1 approving review is required';
  await thread.click('Merge');
  await thread.sees('GitHub answered 405: "At least 1 approving review is required"');
  expect([origin.tip('main'), pull.state]).toEqual([main, 'open']);

  github.rule = undefined;
  github.after = ({ method }) => method === 'PUT' && 'drop';
  expect(await forge.hero.cli('merge', thread.id, '--yes')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Merged #'),
  });
});

test("GitHub's refusal to open one says that the branch is pushed", async () => {
  const thread = await forge.open('shell app --worktree');
  thread.commit({ 'refused.txt': '1\n' });
  forge.github.before = ({ method }) =>
    method === 'POST' && { status: 403, message: 'Resource not accessible' };
  await thread.cardOf('!pr', OPEN);
  await thread.click(OPEN);
  expect(textOf(await thread.sees('is pushed, but no pull request is open'))).toMatch(
    /Resource not accessible.*token may write/,
  );
});

test('work on the default branch goes to a branch of its own, and so do later pushes', async () => {
  const { origin, repo } = forge;
  const thread = await forge.open('shell app');
  const main = origin.tip('main');
  thread.commit({ 'on-main.txt': '1\n' });
  await thread.cardOf('!pr', OPEN);
  await thread.click(OPEN);
  await thread.sees('is open');
  thread.commit({ 'on-main.txt': '2\n' });
  await thread.cardOf('!push', 'Push');
  await thread.click('Push');
  await thread.sees('Pushed');
  expect([origin.tip('main'), origin.tip(thread.branch)]).toEqual([main, repo.git('rev-parse', 'main')]);
});

test("for another forge it pushes, and passes on the server's link", async () => {
  const { origin, repo, github } = forge;
  repo.git('remote', 'set-url', 'origin', origin.path);
  origin.hook('post-receive', 'echo "https://forge.example/new"');
  const thread = await forge.open('shell app --worktree');
  repo.git('remote', 'set-url', 'origin', origin.url);
  thread.commit({ 'elsewhere.txt': '1\n' });
  expect(await thread.cardOf('!pr', 'Push')).toContain('is not on GitHub');
  await thread.click('Push');
  await thread.sees('https://forge.example/new');
  expect(github.pulls.map(({ head }) => head)).not.toContain(thread.branch);
});
