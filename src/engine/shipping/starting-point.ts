// Where a worktree starts, when that is a branch or a pull request.

import { join } from 'node:path';
import type { RepoSettings } from '../../config/settings.js';
import { succeeds } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import type { Worktree } from '../../domain/session.js';
import { commitOf, requireRepository } from '../../host/git/git.js';
import { isAncestor } from '../../host/git/history.js';
import { Remote } from '../../host/git/remote.js';
import { type KnownRemote, knownRemoteIn, readSettings } from '../../host/git/settings.js';
import { type ShadowRepo, withWritingShadow } from '../../host/git/shadow-repo.js';
import type { Slug } from '../../host/github/client.js';
import { getPull, isFromFork, type Pull, type Review, reviewsOf } from '../../host/github/pulls.js';
import type { Services } from '../commands/command.js';

type Context = Pick<Services, 'settings' | 'github'>;
type Start = Pick<Worktree, 'base' | 'upstream' | 'fromFork'>;

/** The repo's own branch, unless the remote's is ahead of it. */
export function startOfBranch(context: Context, repo: RepoSettings, typed: string): Promise<Start> {
  return withRemote(context, repo, async (shadow, remote) => {
    if (!(await succeeds(shadow.git(['check-ref-format', `refs/heads/${typed}`]))))
      throw new HeroError('invalid_input', `\`${typed}\` is not the name of a branch.`);
    const isLocal = await commitOf(shadow.repository, `refs/heads/${typed}`);
    const branch =
      !isLocal && remote && typed.startsWith(`${remote.name}/`) ? typed.slice(remote.name.length + 1) : typed;
    const local = await commitOf(shadow.repository, `refs/heads/${branch}`);

    const fetch = async (): Promise<string | undefined> => {
      const tip = (await remote?.branches([branch]))?.tips.get(branch);
      return tip && remote?.fetchBranch(branch, tip);
    };
    const theirs = await fetch().catch((error: unknown) => (local ? undefined : Promise.reject(error)));
    const base = theirs && (!local || (await isAncestor(shadow, local, theirs))) ? theirs : local;
    if (base) return { base, upstream: branch };
    throw new HeroError(
      'not_found',
      `There is no branch \`${branch}\` in \`${repo.name}\`${remote ? `, or on \`${remote.name}\`` : ''}. Check its spelling.`,
    );
  });
}

/** `reviews` are those that it has had so far. */
export function startOfPull(
  context: Context,
  repo: RepoSettings,
  number: number,
): Promise<{ start: Start; slug: Slug; pull: Pull; reviews: Review[] }> {
  const { github } = context;
  return withRemote(context, repo, async (_shadow, remote, known) => {
    const slug = remote && known && github.slugOf(known.url, remote.url);
    if (!slug)
      throw new HeroError(
        'unsupported',
        `\`${repo.name}\` has no remote on GitHub. Name the branch with \`--branch\`.`,
      );
    const pull = await getPull(github, { ...slug, number });
    if (pull.state !== 'open')
      throw new HeroError(
        'wrong_state',
        `Pull request #${number} is closed. Reopen it, or use \`--branch\`.`,
      );
    const start: Start = isFromFork(pull)
      ? { base: await remote.fetch(`refs/pull/${number}/head`), fromFork: true }
      : { base: await remote.fetchBranch(pull.head.ref), upstream: pull.head.ref };
    return { start, slug, pull, reviews: await reviewsOf(github, { ...slug, number }) };
  });
}

async function withRemote<Result>(
  { settings }: Context,
  repo: RepoSettings,
  work: (shadow: ShadowRepo, remote?: Remote, known?: KnownRemote) => Promise<Result>,
): Promise<Result> {
  const { environment, paths } = settings();
  const repository = await requireRepository(repo.path, 'Run `git init` there.');
  const gitSettings = await readSettings(repository, environment);
  const known = knownRemoteIn(gitSettings);
  return withWritingShadow(join(paths.home, 'fetches'), repository, async (shadow) =>
    work(shadow, known && (await Remote.open(shadow, known, gitSettings, settings())), known),
  );
}
