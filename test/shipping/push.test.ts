import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { objectPath } from '../../src/host/git/lfs.js';
import { openAgent, toldTo } from '../e2e/agent-thread.js';
import { DUMMY_TOKENS } from '../support/dummy-secrets.js';
import { startGitServer, startSshd } from '../support/git-server.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';
import { folderAt } from '../workspace/checkout.js';

let hero;
let server;
let sshd;
let origin;
let repo;
let thread;
let tree;
let branch;

beforeAll(async () => {
  hero = await startHero({ start: false });
  server = await startGitServer(join(hero.root, 'server'));
  sshd = await startSshd(join(hero.root, 'ssh'));
  origin = server.host(hero.repo);
  server.logIn(hero.env.HOME);
  repo = folderAt(hero.repo);
  Object.assign(hero.env, { SSH_AUTH_SOCK: sshd.agentSocket, GIT_SSH_COMMAND: sshd.command });
  await hero.start();
  thread = await openAgent(hero, 'shell app --worktree');
  tree = folderAt((await hero.session(thread.id)).cwd);
  branch = `hero/${thread.id}`;
});
afterEach(() => thread.skip());
afterAll(async () => {
  sshd?.close();
  await server?.close();
  await hero?.close();
  expect(hero.slack.violations).toEqual([]);
});

const head = () => tree.git('rev-parse', 'HEAD');
/** Without the sandbox's placeholders, which `git add -A` would take along. */
function commit(files, message = 'Work') {
  for (const [name, content] of Object.entries(files)) tree.put(name, content);
  tree.git('add', '--', ...Object.keys(files));
  tree.git('commit', '-qm', message);
}
async function cardOf(command, where = thread) {
  where.say(command);
  return hero.slack.textOf(await where.button('Push'));
}
const told = (text, user = 'UOWNER') =>
  until(
    () => `${text} in:\n${toldTo(hero, user)}\n${thread.render().slice(-1500)}`,
    () => `${toldTo(hero, user)}${thread.text()}`.includes(text),
  );

test('a branch with nothing new gets no card', async () => {
  thread.say('!push');
  await told('Nothing to push');
});

test("the card shows what goes out, and the click pushes it with the operator's login", async () => {
  origin.hook('post-receive', 'echo "Open a merge request: https://forge.example/acme/app/new"');
  commit({ 'greet.js': 'one\ntwo\n' }, 'Add a greeting');
  const card = await cardOf('!push');
  for (const part of [origin.url, branch, 'Add a greeting', 'greet.js  +2 −0']) expect(card).toContain(part);
  expect(origin.tip(branch)).toBe('');

  await thread.click('Push');
  expect(JSON.stringify(await thread.sees('Pushed'))).toContain('"url":"https://forge.example/acme/app/new"');
  expect(origin.tip(branch)).toBe(head());
  expect(tree.git('rev-parse', `origin/${branch}`)).toBe(head());
  thread.say('echo "found $(cat ~/.git-credentials 2>/dev/null | wc -c) bytes"');
  expect(hero.slack.textOf(await thread.sees(/found +\d+ bytes/))).toMatch(/found +0 bytes/);
  await thread.reaches('idle');
});

test('a plain `git push` in the sandbox gets the Push button', async () => {
  commit({ 'second.js': '2\n' });
  thread.say('git push origin HEAD');
  const notice = await thread.button('Push');
  expect(thread.text()).not.toContain('allowed_domains');
  await hero.slack.click({ message: notice, label: 'Push' });
  await thread.sees('second.js');
  await thread.click('Push');
  await thread.sees('Pushed');
  expect(origin.tip(branch)).toBe(head());
});

test('with signing on, a commit works in the sandbox, and the card says that it is not signed', async () => {
  repo.git('config', 'commit.gpgsign', 'true');
  thread.say('git commit -q --allow-empty -m Unsigned; echo status-$?');
  await thread.finishes('status-0');
  const card = await cardOf('!push').finally(() => repo.git('config', '--unset', 'commit.gpgsign'));
  expect(card).toContain('1 commit here is not signed');
  await thread.click('Push');
  await thread.sees('Pushed');
});

test('a branch or a file that has moved since the card gets a new card', async () => {
  const before = origin.tip(branch);
  commit({ 'shown.js': '1\n' });
  await cardOf('!push');
  commit({ 'unseen.js': '1\n' });
  tree.put('loose.txt', 'first\n');
  await thread.click('Push');
  expect(hero.slack.textOf(await thread.sees('things have moved'))).toContain('unseen.js');

  tree.put('loose.txt', 'second\n');
  await thread.click('Push');
  await until('a third card', () => thread.having('things have moved').length === 2);
  expect(origin.tip(branch)).toBe(before);

  await thread.click('Push commits only');
  await thread.sees('Pushed');
  expect(origin.tip(branch)).toBe(head());
  expect(tree.git('status', '--porcelain', 'loose.txt')).toBe('?? loose.txt');
});

test('uncommitted changes are committed with the edited message, LFS files as pointers', async () => {
  const picture = Buffer.alloc(5000, 7);
  tree.put('.gitattributes', '*.bin filter=lfs -text\n');
  tree.put('picture.bin', picture);
  rmSync(join(tree.path, 'second.js'));
  expect(await cardOf('!push')).toContain('Not committed: 4 files changed');
  await thread.click('Push', { values: { 'Commit message': 'Say “hello”\n\nAnd why.' } });
  await thread.sees('Pushed');

  const id = createHash('sha256').update(picture).digest('hex');
  expect(origin.git('log', '-1', '--format=%an %B', branch)).toBe('Test Say “hello”\n\nAnd why.');
  expect(origin.git('show', `${branch}:picture.bin`)).toContain(`oid sha256:${id}`);
  expect(server.lfs.get(id)).toEqual(picture);
  expect(origin.git('ls-tree', '--name-only', branch)).not.toMatch(/second\.js|\.bashrc|\.claude/);
  expect(tree.git('diff', '--cached', '--name-only')).toBe('');
  expect(origin.tip(branch)).toBe(head());
});

test('a file that needs another filter is not committed in the clear', async () => {
  commit({ '.gitattributes': '*.bin filter=lfs -text\n*.secret filter=crypt\n' });
  tree.put('plans.secret', 'plain\n');
  expect(await cardOf('!push')).toContain('needs the filter `crypt`');
  await thread.click('Push');
  await thread.sees('Pushed');
  expect(origin.git('ls-tree', '--name-only', branch)).not.toContain('plans.secret');
  rmSync(join(tree.path, 'plans.secret'));
});

test('a credential is a warning, even when a later commit removes it, and a refusal is quoted', async () => {
  const before = head();
  commit({ 'config.js': `token = '${DUMMY_TOKENS.github}'\n` });
  commit({ 'config.js': 'token = process.env.TOKEN\n' });
  const card = await cardOf('!push');
  expect(card).toContain('a credential in `config.js`');
  expect(card).not.toContain(DUMMY_TOKENS.github);

  origin.hook('pre-receive', 'echo "Secrets are not welcome here"; exit 1');
  await thread.click('Push');
  expect(hero.slack.textOf(await thread.sees('Secrets are not welcome here'))).toContain(
    'Do what the server asks',
  );
  expect(origin.tip(branch)).toBe(before);
  origin.hook('pre-receive', '');
  tree.git('reset', '-q', '--hard', before);
});

test('a rewritten branch needs --force, whose lease keeps what someone else pushes meanwhile', async () => {
  tree.git('commit', '-q', '--amend', '-m', 'Reworded');
  thread.say('!push');
  await told('!push --force');
  expect(await cardOf('!push —force')).toMatch(/forced push.*loses 1 commit.*lease/);

  const identity = ['-c', 'user.name=Other', '-c', 'user.email=other@example.com'];
  const theirs = origin.git(...identity, 'commit-tree', '-p', branch, '-m', 'Theirs', `${branch}^{tree}`);
  origin.git('update-ref', `refs/heads/${branch}`, theirs);
  await thread.click('Push');
  expect(hero.slack.textOf(await thread.sees('loses 2 commits'))).toContain('Theirs');
  expect(origin.tip(branch)).toBe(theirs);
  await thread.click('Push');
  await thread.sees('Pushed');
  expect(origin.tip(branch)).toBe(head());
});

test('a daemon that is killed in a push commits once, pushes once and says so once', async () => {
  const before = head();
  tree.put('crash.txt', 'once\n');
  await cardOf('!push');
  const killed = new Promise((resolve) => {
    server.afterPush = () => hero.kill().then(resolve);
  });
  await hero.slack.click({ message: await thread.button('Push'), label: 'Push' });
  await killed;
  server.afterPush = undefined;
  await hero.restart();

  await thread.sees('Pushed');
  expect(origin.git('rev-parse', `${branch}^`)).toBe(before);
  expect(origin.tip(branch)).toBe(head());
  expect(thread.having('Pushed')).toHaveLength(1);
});

test('nothing that is written into the repo after the start runs, or chooses the destination', async () => {
  const marker = join(hero.root, 'ran');
  const decoy = join(hero.root, 'decoy.git');
  repo.git('init', '-q', '--bare', decoy);
  const pointer = (id) => `version https://git-lfs.github.com/spec/v1\noid sha256:${id}\nsize 9\n`;
  const linked = 'a'.repeat(64);
  commit({ '.lfsconfig': '[lfs]\nurl = http://127.0.0.1:9/\n', 'linked.txt': pointer(linked) });
  const link = join(repo.path, '.git', objectPath(linked));
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(join(hero.env.HOME, '.git-credentials'), link);
  tree.put('more.bin', 'large file');

  const configFile = join(repo.path, '.git/config');
  const config = readFileSync(configFile);
  const hooks = ['pre-push', 'pre-commit', 'reference-transaction'].map((name) =>
    join(repo.path, '.git/hooks', name),
  );
  for (const hook of hooks) writeFileSync(hook, `#!/bin/sh\ntouch ${marker}\n`, { mode: 0o755 });
  for (const key of ['credential.helper', 'core.sshCommand', 'core.fsmonitor', 'filter.lfs.clean'])
    repo.git('config', key, `${key === 'credential.helper' ? '!' : ''}touch ${marker} #`);
  repo.git('config', 'remote.origin.pushurl', decoy);
  repo.git('config', `url.${decoy}.insteadOf`, origin.url);

  expect(await cardOf('!push')).toContain('have changed since this session began');
  await thread.click('Push');
  await thread.sees('Pushed');
  expect(existsSync(marker)).toBe(false);
  expect(origin.tip(branch)).toBe(head());
  expect([...server.lfs.values()].map(String)).toContain('large file');
  expect(folderAt(decoy).git('for-each-ref')).toBe('');

  // Plain git springs the same traps.
  tree.git('push', '-q', 'origin', 'HEAD');
  expect(existsSync(marker)).toBe(true);
  expect(folderAt(decoy).git('for-each-ref')).toContain(branch);
  writeFileSync(configFile, config);
  for (const hook of hooks) rmSync(hook);
});

test('a missing login fails at once, with what to do', async () => {
  commit({ 'login.txt': '1\n' });
  rmSync(join(hero.env.HOME, '.git-credentials'));
  thread.say('!push');
  await told('credential helper');
  server.logIn(hero.env.HOME);
});

test('the command line shows the card, and pushes only with --yes', async () => {
  const shown = await hero.cli('push', thread.id);
  expect(shown.stdout).toMatch(/login\.txt[\s\S]*Nothing is done yet/);
  expect(origin.tip(branch)).not.toBe(head());
  const done = await hero.cli('push', thread.id, '--yes');
  expect([done.code, done.stdout]).toEqual([0, expect.stringContaining('Pushed')]);
  expect(origin.tip(branch)).toBe(head());
});

test("an admin can choose another remote, and ssh uses the operator's agent", async () => {
  repo.git('remote', 'add', 'shell', sshd.urlOf(origin.path));
  commit({ 'ssh.txt': '1\n' });
  thread.say('!push --remote shell');
  await thread.click('Use this remote');
  await thread.sees('ssh does not trust that host');

  sshd.trustHost();
  expect(await cardOf('!push').catch((error) => `${error.message}\n${sshd.log()}`)).toContain(
    'Sends 1 commit',
  );
  await thread.click('Push');
  await thread.sees('Pushed');
  expect(origin.tip(branch)).toBe(head());
});

test('only an owner may ask, and only an admin may push to the default branch', async () => {
  thread.say('!push', { user: 'UMEMBER' });
  await told("Only this session's owner", 'UMEMBER');

  const before = origin.tip('main');
  repo.commit({ 'main.txt': '1\n' });
  const theirs = await openAgent(hero, 'shell app', { user: 'UMEMBER' });
  theirs.say('!push', { user: 'UMEMBER' });
  await hero.slack.click({ message: await theirs.button('Push'), label: 'Push', user: 'UMEMBER' });
  await told('Only an admin may do that', 'UMEMBER');
  expect(origin.tip('main')).toBe(before);

  await theirs.click('Push');
  await theirs.sees('Pushed');
  expect(origin.tip('main')).toBe(repo.git('rev-parse', 'HEAD'));
  const answers = await hero.audit('--session', theirs.id, '--kind', 'request.answered');
  expect(JSON.stringify(answers)).toContain('UOWNER');
});

test('what an earlier session could have left in a repo does not run for a later one', async () => {
  const marker = join(hero.root, 'ran-later');
  repo.git('config', 'credential.helper', `!touch ${marker} #`);
  const later = await openAgent(hero, 'shell app --worktree');
  later.say('!push');
  await later.sees('Nothing to push');
  expect(existsSync(marker)).toBe(false);

  repo.git('init', '-q', '--bare', 'planted.git');
  repo.git('remote', 'set-url', 'origin', `file://${repo.path}/planted%2Egit`);
  const start = (input) => hero.ask('start', { runtime: 'shell', repo: 'app', ...input });
  await expect(start({ branch: 'main' })).rejects.toThrow('lies in a workspace');
  repo.put('.git/commondir', '../planted.git\n');
  await expect(start({ worktree: true })).rejects.toThrow('points git at another repo');
});
