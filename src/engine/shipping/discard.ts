import { existsSync } from 'node:fs';
import type { Reply } from '../../api/engine.js';
import { HeroError } from '../../domain/errors.js';
import type { Worktree } from '../../domain/session.js';
import { count, listedFew } from '../../domain/text.js';
import { diffstat } from '../../host/git/change-tracker.js';
import { commitOf, isGarbled } from '../../host/git/git.js';
import { commitList } from '../../host/git/history.js';
import { discardWorktree, ownCommits, worktreeBranch } from '../../host/git/worktree.js';
import { sessionVerb } from '../commands/command.js';
import {
  conclude,
  type FeatureContext,
  featureContext,
  type ProposalKind,
  propose,
} from '../commands/proposals.js';
import { openPullOf } from './pull-status.js';

export const discard = sessionVerb({
  name: 'discard',
  summary: 'End it, and remove its worktree and branch, after a card',
  access: 'owner',
  proposes: true,
  run: (context) => proposeDiscard(featureContext(context)),
});

function worktreeOf({ session: { worktree, state } }: FeatureContext): Worktree {
  if (state === 'archived')
    throw new HeroError('wrong_state', 'The session is archived, and Hero no longer touches its worktree.');
  if (worktree) return worktree;
  throw new HeroError(
    'wrong_state',
    'This session has no worktree of its own. `!undo` puts files back, and `!end` ends it.',
  );
}

/** What would be lost, in words, and a `state` that changes whenever that does. */
async function lossOf(context: FeatureContext): Promise<{ what: string[]; block: string; state: string }> {
  const { sessions, session } = context;
  const { commonDir, gitDir } = worktreeOf(context);
  const hasTree = gitDir && existsSync(session.cwd);
  const head = hasTree ? await commitOf({ gitDir }) : undefined;
  const commits = await ownCommits(commonDir, [worktreeBranch(session.id)], head);
  const look = (commit: string) =>
    sessions.worker(session.id).program.changes.inspect(async ({ tracker, tree }) => ({
      files: await tracker.compare(commit, tree),
      tree,
      // No tree records a repo inside the worktree, or a name that is not UTF-8.
      others: (await tracker.shadow.changedPaths(session.cwd)).filter(
        (path) => path.endsWith('/') || isGarbled(path),
      ),
    }));
  const {
    files = [],
    tree = '',
    others = [],
    isTooMuch,
  }: Partial<Awaited<ReturnType<typeof look>> & { isTooMuch: boolean }> = head
    ? await look(head).catch((error: unknown) => {
        if (error instanceof HeroError && error.code === 'limit_reached') return { isTooMuch: true };
        throw error;
      })
    : {};
  return {
    what: [
      ...(commits.total > 0 ? [`${count(commits.total, 'commit')} on no other branch`] : []),
      ...(files.length > 0 ? [`uncommitted changes to ${count(files.length, 'file')}`] : []),
      ...(others.length > 0 ? [`all of ${listedFew(others)}`] : []),
      ...(isTooMuch ? ['more uncommitted files than Hero can list'] : []),
    ],
    block: [commitList(commits), files.length > 0 && `Not committed: ${diffstat(files)}`]
      .filter(Boolean)
      .join('\n\n'),
    state: [tree, ...others, commits.total, ...commits.newest.map(({ id }) => id)].join(' '),
  };
}

async function proposeDiscard(context: FeatureContext, news?: string): Promise<Reply> {
  const { store, session } = context;
  const { what, block, state } = await lossOf(context);
  const pull = openPullOf(store, session.id);
  const lost =
    what.length > 0 ? `You lose ${what.join(', and ')}.` : 'No commit and no uncommitted change is lost.';
  const card = {
    title: 'Discard this work',
    text: [
      news,
      `Ends the session, and removes its worktree and the branch \`${worktreeBranch(session.id)}\`. ${lost}`,
      `Ignored files and whatever is in submodules go too. What is pushed stays${pull ? `, and so does pull request #${pull.number}` : ''}.`,
    ]
      .filter(Boolean)
      .join('\n'),
    block: block || undefined,
    choices: ['Discard'],
    danger: true,
  };
  return propose(context, discarding, card, state);
}

export const discarding: ProposalKind<string> = {
  name: 'discard',
  async act(context, shown) {
    const { sessions, session, cause } = context;
    // A worktree that is gone was removed by a daemon that got no further.
    const hasMoved = async (): Promise<boolean> =>
      existsSync(session.cwd) && (await lossOf(context)).state !== shown;
    if (!session.endedAt && !(await hasMoved())) await sessions.end(session.id, cause);
    // Its program may have written until it ended.
    if (await hasMoved()) {
      await proposeDiscard(context, 'Nothing was removed, because the work has changed since the last card.');
      return;
    }
    const branch = worktreeBranch(session.id);
    const isGone = await discardWorktree(session.cwd, branch, worktreeOf(context));
    const rest = isGone ? ` and \`${branch}\`.` : `. \`${branch}\` stays, since it is checked out elsewhere.`;
    conclude(context, 'info', `Discarded the worktree${rest}`);
  },
};
