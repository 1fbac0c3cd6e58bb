// The user's shell files and git's habits, where they meet the sandbox.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openAgent, sharedHero, toldTo } from '../e2e/agent-thread.js';
import { createRepo } from '../support/hero.js';
import { writeFiles } from './registries.js';

const UPDATE = 'Update these files';
const hero = sharedHero();
const git = (...args) => execFileSync('git', args, { cwd: hero.repo, env: hero.env, encoding: 'utf8' });

async function openShell(words = '', options = {}) {
  const thread = await openAgent(hero, `shell app ${words}`, options);
  onTestFinished(() => hero.ask('end', { session: thread.id }));
  return thread;
}

test.each(['workspace', 'host'])('under %s, .bashrc runs once and starts no tmux', async (profile) => {
  const runs = join(hero.repo, `runs-${profile}`);
  writeFiles(hero.env.HOME, {
    '.bashrc': `echo "\${TMPDIR:+confined}" >>${runs}\n[ -n "$TMUX" ] || exec sleep 600\n`,
  });
  onTestFinished(() => [runs, join(hero.env.HOME, '.bashrc')].forEach((path) => void rmSync(path)));
  const thread = await openShell(`--profile ${profile}`);
  thread.say('test -S "${TMUX%%,*}"; echo "socket-$?-${TMUX:+set}."');
  await thread.sees(profile === 'host' ? 'socket-1-.' : 'socket-1-set.');
  expect(readFileSync(runs, 'utf8')).toBe(profile === 'host' ? '\n' : 'confined\n');
});

test('`git config` is refused with the reason, and a planted `commondir` is removed', async () => {
  const thread = await openShell();
  thread.say('git config user.name Other');
  await thread.sees('`git -c name=value`');
  thread.say('echo /elsewhere >.git/commondir');
  await thread.sees('could have made git run a command');
  expect(git('config', 'user.name')).toBe('Test\n');
});

test('a switch that cannot update `.claude` gets a card, on which an admin finishes it', async () => {
  const commit = (files) => {
    writeFiles(hero.repo, files);
    git('add', '-A');
    git('commit', '-qm', 'Settings');
  };
  commit({ '.claude/notes.md': 'old\n', '.claude/gone.md': 'old\n' });
  git('switch', '-qc', 'side');
  git('rm', '-q', '.claude/gone.md');
  commit({ '.claude/notes.md': 'new\n' });
  git('switch', '-q', 'main');

  const member = { user: 'UMEMBER' };
  const thread = await openShell('', member);
  thread.say('git switch side', member);
  const card = await thread.button(UPDATE);
  expect(hero.slack.textOf(card)).toMatch(/`.claude\/gone.md`.*-old\n\+new/s);
  await hero.slack.click({ message: card, label: UPDATE, ...member });
  await expect.poll(() => toldTo(hero, 'UMEMBER')).toContain('admin');
  await hero.restart();
  await thread.click(UPDATE);
  await thread.sees('Updated 2 files');
  expect(git('status', '--porcelain', '--branch')).toBe('## side\n');
  expect(existsSync(join(hero.repo, '.claude/gone.md'))).toBe(false);
});

test("the same card finishes a switch that changes a monorepo's other folders", async () => {
  const top = join(hero.root, 'mono');
  writeFiles(top, { 'web/a': 'old\n', 'api/b': 'old\n' });
  createRepo(top, hero.env);
  git('-C', top, 'switch', '-qc', 'side');
  writeFiles(top, { 'web/a': 'new\n', 'api/b': 'new\n', 'api/c': 'new\n' });
  git('-C', top, 'add', '-A');
  git('-C', top, 'commit', '-qm', 'Both');
  git('-C', top, 'switch', '-q', 'main');
  writeFiles(hero.cwd, { 'hero.toml': `[repos.web]\npath = "${top}/web"\n` });
  await hero.restart();

  const thread = await openAgent(hero, 'shell web');
  thread.say('git switch side');
  await thread.click(UPDATE);
  await thread.sees('Updated 2 files');
  expect(git('-C', top, 'status', '--porcelain', '--branch')).toBe('## side\n');
});
