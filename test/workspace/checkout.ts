import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ChangeTracker } from '../../src/host/git/change-tracker.js';
import { findRepository } from '../../src/host/git/git.js';
import { ShadowRepo } from '../../src/host/git/shadow-repo.js';
import { createWorktree, planWorktree, removeWorktree } from '../../src/host/git/worktree.js';
import { createRepo } from '../support/hero.js';
import { scratch } from '../support/scratch.js';

/** A folder, with git and an editor as its user has them. */
export function folderAt(path) {
  const git = (...args) =>
    execFileSync('git', args, { cwd: path, env: { PATH: process.env.PATH }, stdio: 'pipe' })
      .toString()
      .trim();
  const put = (name, content) => {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), content);
  };
  const commit = (files = {}) => {
    for (const [name, content] of Object.entries(files)) put(name, content);
    git('add', '-A');
    git('-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Work');
  };
  return { path, git, put, commit };
}

/** A repo with one commit. */
export function checkout() {
  const root = scratch();
  const path = join(root, 'app');
  createRepo(path, { PATH: process.env.PATH });
  return { root, ...folderAt(path) };
}

/** Starts to follow `cwd`. The result tells what has changed since. */
export async function follow(cwd, hidden = []) {
  const shadow = new ShadowRepo(join(scratch(), 'shadow'), await findRepository(cwd));
  await shadow.create();
  await shadow.copyIndex();
  const tracker = new ChangeTracker(shadow, cwd, hidden);
  const base = await tracker.record();
  return async () => {
    const tree = await tracker.record();
    const changes = await tracker.compare(base, tree);
    const { content, cut } = await tracker.patch(base, tree);
    return { changes, paths: changes.map(({ path }) => path), patch: content.toString(), cut };
  };
}

export async function worktreeOf(repo, id = 'one') {
  const [path, branch] = [join(repo.root, id, 'tree'), `hero/${id}`];
  const plan = await planWorktree(repo.path);
  const { gitDir } = await createWorktree(path, branch, plan);
  return { ...folderAt(path), plan, remove: () => removeWorktree(path, branch, { ...plan, gitDir }) };
}
