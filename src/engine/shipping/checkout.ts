// A session's checkout and its remote, as the daemon reaches them.

import { existsSync } from 'node:fs';
import { stateInWords } from '../../api/describe.js';
import { HeroError } from '../../domain/errors.js';
import type { Field } from '../../domain/request.js';
import { count } from '../../domain/text.js';
import type { FileChange } from '../../host/git/change-tracker.js';
import { authorIn, makeCommit, resetIndex, treeOfFiles } from '../../host/git/commit.js';
import { commitOf, type Repository } from '../../host/git/git.js';
import { changesBetween, unsignedIn } from '../../host/git/history.js';
import { branchOf, moveRef } from '../../host/git/refs.js';
import { Remote } from '../../host/git/remote.js';
import {
  type GitSettings,
  type KnownRemote,
  readSettings,
  wantsSignedCommits,
} from '../../host/git/settings.js';
import { type ShadowRepo, withWritingShadow } from '../../host/git/shadow-repo.js';
import { privatePaths } from '../../host/sandbox/private-paths.js';
import type { FeatureContext } from '../commands/proposals.js';

export interface Checkout {
  repository: Repository;
  shadow: ShadowRepo;
  settings: GitSettings;
  branch: string;
  /** The branch's commit. */
  head: string;
}

/** The session's work, as a card showed it. */
export interface ShownWork {
  branch: string;
  head: string;
  /** The workspace's files, if they differ from `head` and can be committed. */
  tree?: string;
  /** The time of that commit. */
  at: number;
}

type Context = Pick<FeatureContext, 'session' | 'sessions' | 'settings' | 'store'>;

/** Refuses a checkout that is gone, has no commit, or is on no branch. */
export async function withCheckout<Result>(
  context: Context,
  work: (checkout: Checkout) => Promise<Result>,
): Promise<Result> {
  const { id, cwd, state, worktree } = context.session;
  if (state === 'archived' || !existsSync(cwd) || (worktree && !worktree.gitDir))
    throw new HeroError(
      'wrong_state',
      `The session is ${stateInWords(context.session)}, and has no workspace now.`,
    );

  const { changes, dir } = context.sessions.worker(id).program;
  const repository = await changes.repository();
  const branch = await branchOf(repository);
  if (!branch) {
    const text = 'The workspace is on no branch. Finish the rebase, or run `git switch -c <name>` there.';
    throw new HeroError('wrong_state', text);
  }
  const head = await commitOf(repository, `refs/heads/${branch}`);
  if (!head)
    throw new HeroError('wrong_state', `\`${branch}\` has no commits yet. Make the first in the session.`);
  const settings = await readSettings(repository, context.settings().environment);
  return withWritingShadow(dir, repository, (shadow) => work({ repository, shadow, settings, branch, head }));
}

export function knownRemoteOf({ store, session }: Context): KnownRemote {
  const { remote } = store.sessions.bookkeeping(session.id);
  if (remote) return remote;
  throw new HeroError(
    'wrong_state',
    'Hero knew of no remote when this session began. Once the repo has one, an admin can choose it with `!push --remote origin`.',
  );
}

/** Call it once for each checkout. */
export function remoteOf(context: Context, { shadow, settings }: Checkout): Promise<Remote> {
  return Remote.open(shadow, knownRemoteOf(context), settings, context.settings());
}

export async function uncommittedIn(
  { session, settings }: Context,
  { shadow, head }: Checkout,
): Promise<{ tree?: string; uncommitted: FileChange[]; problem?: string }> {
  try {
    const tree = await treeOfFiles(shadow, session.cwd, await privatePaths(session.cwd, settings()));
    const uncommitted = await changesBetween(shadow, head, tree);
    return { tree: uncommitted.length > 0 ? tree : undefined, uncommitted };
  } catch (error) {
    if (!(error instanceof HeroError)) throw error;
    const problem = `Uncommitted changes stay behind. ${error.message} Commit them in the session.`;
    return { uncommitted: [], problem };
  }
}

/** For a card that sends out this range, and perhaps a commit of Hero's making. */
export async function signingWarning(
  { shadow, settings }: Checkout,
  range: string[],
  makesCommit: boolean,
): Promise<string | undefined> {
  if (!wantsSignedCommits(settings)) return undefined;
  const unsigned = (await unsignedIn(shadow, range)) + Number(makesCommit);
  if (unsigned === 0) return undefined;
  return `\`commit.gpgsign\` is set, but ${count(unsigned, 'commit')} here ${unsigned === 1 ? 'is' : 'are'} not signed, since a session never gets your key. If the repo needs signatures, sign them on Hero's machine first.`;
}

export function messageFieldOf([first, ...others]: FileChange[], suggested?: string): Field {
  const usual = `Update ${first?.path.slice(-200)}${others.length > 0 ? ` and ${count(others.length, 'other file')}` : ''}`;
  return { name: 'message', label: 'Commit message', value: suggested ?? usual, multiline: true };
}

/** The commit that a card showed or, with a `message`, one on top of it that has the card's uncommitted files. */
export async function commitAsShown(
  { shadow, settings }: Checkout,
  { head, tree, at }: ShownWork,
  message?: string,
): Promise<string> {
  return tree && message
    ? makeCommit(shadow, { tree, parents: [head], message, author: authorIn(settings), at })
    : head;
}

/** Moves the branch to that commit, if it is not there yet. False if the branch or the files have moved since the card. */
export async function advanceTo(
  context: Context,
  checkout: Checkout,
  shown: ShownWork,
  commit: string,
): Promise<boolean> {
  const { shadow, repository, branch, head } = checkout;
  if (branch !== shown.branch) return false;
  if (head === commit) return true;
  if (head !== shown.head || !shown.tree || (await uncommittedIn(context, checkout)).tree !== shown.tree)
    return false;
  await resetIndex(shadow, shown.tree);
  await moveRef(repository.commonDir, `refs/heads/${branch}`, commit, head);
  return true;
}
