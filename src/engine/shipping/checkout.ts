// A session's checkout and its remote, as the daemon reaches them.

import { existsSync } from 'node:fs';
import { HeroError } from '../../domain/errors.js';
import { commitOf, type Repository } from '../../host/git/git.js';
import { branchOf } from '../../host/git/refs.js';
import { Remote } from '../../host/git/remote.js';
import { type GitSettings, type KnownRemote, readSettings } from '../../host/git/settings.js';
import { type ShadowRepo, withWritingShadow } from '../../host/git/shadow-repo.js';
import type { FeatureContext } from '../commands/proposals.js';

export interface Checkout {
  repository: Repository;
  shadow: ShadowRepo;
  settings: GitSettings;
  branch: string;
  /** The branch's commit. */
  head: string;
}

type Context = Pick<FeatureContext, 'session' | 'sessions' | 'settings' | 'store'>;

/** Refuses a checkout that is gone, has no commit, or is on no branch. */
export async function withCheckout<Result>(
  context: Context,
  work: (checkout: Checkout) => Promise<Result>,
): Promise<Result> {
  const { id, cwd, state, worktree } = context.session;
  if (state === 'archived' || !existsSync(cwd) || (worktree && !worktree.gitDir))
    throw new HeroError('wrong_state', `The session is ${state}, and has no workspace now.`);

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
  return Remote.open(shadow, knownRemoteOf(context), settings, context.settings().environment);
}
