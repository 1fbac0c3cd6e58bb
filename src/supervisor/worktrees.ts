import { messageOf } from '../domain/errors.js';
import type { SessionRecord } from '../sessions/record.js';
import { worktreeBranch } from '../workspace/worktree.js';
import { removeWorktree } from '../workspace/worktree-removal.js';
import { BY_SUPERVISOR, type Pass } from './pass-context.js';

/** Removes the session's worktree, or says why it stays. One that cannot be checked stays too. */
export async function retireWorktree(record: SessionRecord, { report }: Pass): Promise<void> {
  const { id, cwd, worktree } = record.session;
  if (!worktree || worktree.kept) return;

  const reason = await removeWorktree(cwd, worktreeBranch(id), worktree).catch(
    (error: unknown) => `Hero could not check or remove it (${messageOf(error)})`,
  );
  if (!reason) return;

  const text = `The worktree \`${cwd}\` was kept, because ${reason}. Hero will not touch it again: \`git worktree remove\` removes it.`;
  record.store.transaction(() => {
    record.update({ worktree: { ...worktree, kept: true } });
    record.tell('warning', text, { cause: BY_SUPERVISOR });
  });
  report.keptWorktrees.push(cwd);
}
