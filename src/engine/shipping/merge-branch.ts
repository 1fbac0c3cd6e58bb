// Merges a worktree's branch into the branch that the repo has checked out.

import type { Reply } from '../../api/engine.js';
import { HeroError } from '../../domain/errors.js';
import { count, listedFew } from '../../domain/text.js';
import { diffstat } from '../../host/git/change-tracker.js';
import { authorIn, isMidOperation, makeCommit } from '../../host/git/commit.js';
import { commitOf, findRepository } from '../../host/git/git.js';
import {
  changesBetween,
  commitList,
  commitsIn,
  isAncestor,
  mergeBase,
  rangeOf,
  shortId,
} from '../../host/git/history.js';
import { inTheWay, mergeTrees, moveCheckout } from '../../host/git/merge.js';
import { branchOf, moveRef } from '../../host/git/refs.js';
import { type ShadowRepo, withWritingShadow } from '../../host/git/shadow-repo.js';
import { agentSettingsOf } from '../../host/git/worktree-files.js';
import { conclude, type FeatureContext, type ProposalKind, propose } from '../commands/proposals.js';
import {
  advanceTo,
  type Checkout,
  commitAsShown,
  messageFieldOf,
  type ShownWork,
  signingWarning,
  uncommittedIn,
  withCheckout,
} from './checkout.js';
import { offerConflict } from './conflict.js';
import { tidyButtons } from './follower.js';

const MERGE = 'Merge';
const COMMITS_ONLY = 'Merge commits only';

/** The repo's own checkout. */
interface Target {
  shadow: ShadowRepo;
  branch: string;
  tip: string;
}

function withBoth<Result>(
  context: FeatureContext,
  work: (own: Checkout, target: Target) => Promise<Result>,
): Promise<Result> {
  const { session, sessions, settings } = context;
  return withCheckout(context, async (own) => {
    const path = settings().repos.find(({ name }) => name === session.repo)?.path;
    const repository = path && (await findRepository(path));
    if (!repository || repository.commonDir !== own.repository.commonDir || repository.top !== path)
      throw new HeroError(
        'not_found',
        `The repo \`${session.repo}\` is no longer where this worktree came from.`,
      );
    const branch = await branchOf(repository);
    const tip = await commitOf(repository);
    if (!branch || !tip || isMidOperation(repository)) {
      const text = `\`${path}\` is on no branch, or in the middle of a merge or a rebase. Finish that, and \`!merge\` again.`;
      throw new HeroError('wrong_state', text);
    }
    return withWritingShadow(sessions.worker(session.id).program.dir, repository, (shadow) =>
      work(own, { shadow, branch, tip }),
    );
  });
}

async function assertClear({ shadow, tip }: Target, tree: string): Promise<void> {
  const paths = await inTheWay(shadow, tip, tree);
  if (paths.length === 0) return;
  const text = `Nothing was merged: it would overwrite uncommitted work in \`${shadow.repository.top}\`, at ${listedFew(paths)}. Commit or stash that, and \`!merge\` again.`;
  throw new HeroError('wrong_state', text);
}

export function proposeBranchMerge(context: FeatureContext, news?: string, message?: string): Promise<Reply> {
  return withBoth(context, async (own, target) => {
    const { shadow, branch, head } = own;
    const { tree, uncommitted, problem } = await uncommittedIn(context, own);
    const commits = await commitsIn(shadow, rangeOf(head, target.tip));
    if (commits.total === 0 && !tree) {
      const text = `Nothing to merge: \`${target.branch}\` has all of \`${branch}\`. ${problem ?? ''}`.trim();
      return { text, data: { session: context.session.id, upToDate: true } };
    }

    const shown = { branch, head, tree, at: Date.now() };
    const messageField = tree ? messageFieldOf(uncommitted, message) : undefined;
    const merged = await mergeTrees(
      target.shadow,
      target.tip,
      await commitAsShown(own, shown, messageField?.value),
    );
    if (merged.conflicts.length > 0)
      return offerConflict(context, { other: target.branch, next: 'request_merge' }, merged.conflicts);
    await assertClear(target, merged.tree);

    const { top } = target.shadow.repository;
    const committed = await changesBetween(shadow, await mergeBase(shadow, target.tip, head), head);
    const isAgentSetting = await agentSettingsOf(top);
    const settings = [...committed, ...uncommitted].map(({ path }) => path).filter(isAgentSetting);
    const what = [commits.total > 0 && count(commits.total, 'commit'), tree && 'uncommitted changes']
      .filter(Boolean)
      .join(' and ');
    const unsigned = await signingWarning(own, rangeOf(head, target.tip), tree !== undefined);
    const card = {
      title: `Merge ${branch} into ${target.branch}`,
      text: [news, `Brings ${what} into \`${target.branch}\`, in \`${top}\`. Nothing is pushed.`]
        .filter(Boolean)
        .join('\n'),
      block: [
        commits.total > 0 && commitList(commits),
        committed.length > 0 && diffstat(committed),
        tree && `Not committed: ${diffstat(uncommitted)}`,
      ]
        .filter(Boolean)
        .join('\n\n'),
      warnings: [
        ...(settings.length > 0
          ? [
              `It changes agents' settings or git's hooks, which can act outside the sandbox: ${listedFew(settings)}.`,
            ]
          : []),
        ...(unsigned ? [unsigned] : []),
        ...(problem ? [problem] : []),
      ],
      fields: messageField && [messageField],
      choices: tree && commits.total > 0 ? [MERGE, COMMITS_ONLY] : [MERGE],
    };
    return propose(context, mergingBranch, card, { shown, into: target.branch, tip: target.tip });
  });
}

export const mergingBranch: ProposalKind<{ shown: ShownWork; into: string; tip: string }> = {
  name: 'merge-branch',
  async act(context, { shown, into, tip }, { choice, fields }) {
    const commit = await withBoth(context, async (own, target) => {
      const { shadow } = target;
      const theirs = await commitAsShown(own, shown, choice === MERGE ? fields.message : undefined);
      if (target.branch !== into) return undefined;
      if (target.tip !== tip) return (await isAncestor(shadow, theirs, target.tip)) ? theirs : undefined;

      const { tree, isFastForward, conflicts } = await mergeTrees(shadow, tip, theirs);
      if (conflicts.length > 0) return undefined;
      await assertClear(target, tree);
      const message = `Merge branch '${shown.branch}'`;
      const merge = isFastForward
        ? theirs
        : await makeCommit(shadow, {
            tree,
            parents: [tip, theirs],
            message,
            author: authorIn(own.settings),
            at: shown.at,
          });
      if (!(await advanceTo(context, own, shown, theirs))) return undefined;
      await moveCheckout(shadow, tip, tree);
      await moveRef(shadow.repository.commonDir, `refs/heads/${into}`, merge, tip);
      return theirs;
    });
    if (commit)
      return conclude(context, 'info', `Merged \`${shortId(commit)}\` into \`${into}\`.`, {
        buttons: tidyButtons(context.session),
      });

    const news = 'Nothing was merged, because things have moved since the last card.';
    const { text } = await proposeBranchMerge(context, news, fields.message);
    if (text) conclude(context, 'warning', `${news} ${text}`);
  },
};
