import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { HeroError } from '../../domain/errors.js';
import { count, oneLine } from '../../domain/text.js';
import { isAncestor, shortId } from '../../host/git/history.js';
import type { GitHub } from '../../host/github/client.js';
import {
  checksOf,
  getPull,
  type MergeMethod,
  mergeMethodsOf,
  mergePull,
  type Pull,
  type PullId,
  reviewsOf,
} from '../../host/github/pulls.js';
import { sessionVerb } from '../commands/command.js';
import {
  conclude,
  type FeatureContext,
  featureContext,
  type ProposalKind,
  propose,
} from '../commands/proposals.js';
import { SessionRecord } from '../sessions/record.js';
import { remoteOf, uncommittedIn, withCheckout } from './checkout.js';
import { offerConflict } from './conflict.js';
import { noteEnd, tidyButtons } from './follower.js';
import { proposeBranchMerge } from './merge-branch.js';
import {
  cautionsOf,
  checksInWords,
  headingOf,
  obstacleOf,
  type PullStatus,
  pullRequestsIn,
  reviewsInWords,
  type SessionPull,
} from './pull-status.js';

const MERGE = 'Merge';
const METHODS: Record<MergeMethod, { label: string; how: string }> = {
  merge: { label: MERGE, how: 'with a merge commit' },
  squash: { label: 'Squash and merge', how: 'squashed into one commit' },
  rebase: { label: 'Rebase and merge', how: 'rebased' },
};

export const merge = sessionVerb({
  name: 'merge',
  summary: "Merge the pull request or, without one, the worktree's branch, after a card",
  access: 'owner',
  proposes: true,
  /** A button names its pull request. */
  input: z.object({ pull: z.number().optional() }),
  run(given, { pull: wanted }) {
    const context = featureContext(given);
    const known = pullRequestsIn(context.store).get(context.session.id);
    if (known?.isOpen && known.number === (wanted ?? known.number)) return proposePullMerge(context, known);
    if (wanted) return { text: `#${wanted} is no longer open.` };
    const news = known?.wasMerged ? `#${known.number} is merged on GitHub already.` : undefined;
    if (context.session.worktree) return proposeBranchMerge(context, news);
    throw new HeroError(
      'wrong_state',
      'This session has no open pull request, and no worktree whose branch could be merged. `!pr` opens one.',
    );
  },
});

async function proposePullMerge(context: FeatureContext, known: SessionPull, news?: string): Promise<Reply> {
  const { github, store, session } = context;
  const pull = await getPull(github, known);
  const { number, head, base, commits } = pull;
  if (pull.state === 'closed') {
    noteEnd(new SessionRecord(store, session.id), pull, true);
    return { text: headingOf(pull) };
  }
  if (pull.mergeable === false && known.branch) {
    const other = await withCheckout(context, async (checkout) => {
      const remote = await remoteOf(context, checkout);
      await remote.fetchBranch(base.ref);
      return `${remote.name}/${base.ref}`;
    });
    return offerConflict(context, { other, next: 'request_push' });
  }

  const status = await statusOf(github, known, pull);
  const [usual = 'merge', ...others] = await mergeMethodsOf(github, known);
  const what = `${commits ? `${count(commits, 'commit')} up to ` : ''}\`${shortId(head.sha)}\``;
  const does = `Merges ${what} into \`${base.ref}\` of ${known.owner}/${known.repo}, ${METHODS[usual].how}.`;
  const card = {
    title: `Merge #${number}: ${oneLine(pull.title, 200)}`,
    text: [news, does, checksInWords(status), reviewsInWords(status)].filter(Boolean).join('\n'),
    warnings: [obstacleOf(pull) ?? [], cautionsOf(status), await leftBehind(context, known, head.sha)].flat(),
    choices: [MERGE, ...others.map((method) => METHODS[method].label)],
  };
  const { owner, repo } = known;
  return propose(context, mergingPull, card, {
    id: { owner, repo, number },
    sha: head.sha,
    base: base.ref,
    cautions: cautionsOf(status),
    usual,
    others,
  });
}

async function statusOf(github: GitHub, id: PullId, pull: Pull): Promise<PullStatus> {
  return { pull, ...(await checksOf(github, id, pull.head.sha)), reviews: await reviewsOf(github, id) };
}

/** A workspace that cannot be looked at is no reason not to merge. */
function leftBehind(context: FeatureContext, { branch }: SessionPull, sha: string): Promise<string[]> {
  return withCheckout(context, async (checkout) => {
    const { shadow, head } = checkout;
    const isAhead = checkout.branch === branch && head !== sha && (await isAncestor(shadow, sha, head));
    const isDirty = (await uncommittedIn(context, checkout)).tree;
    return isAhead || isDirty
      ? ['The session has work that is not in the pull request. `!push` sends it.']
      : [];
  }).catch(() => []);
}

export const mergingPull: ProposalKind<{
  id: PullId;
  sha: string;
  base: string;
  cautions: string[];
  usual: MergeMethod;
  others: MergeMethod[];
}> = {
  name: 'merge',
  async act(context, { id, sha, base, cautions, usual, others }, { choice }) {
    const { github, store, session } = context;
    let pull = await getPull(github, id);
    const isAsShown = (): boolean => pull.head.sha === sha && pull.base.ref === base;
    const hasNewCaution = async (): Promise<boolean> =>
      cautionsOf(await statusOf(github, id, pull)).some((caution) => !cautions.includes(caution));
    if (pull.state === 'open' && isAsShown() && !(await hasNewCaution())) {
      const method = others.find((each) => METHODS[each].label === choice) ?? usual;
      pull = await mergePull(github, id, sha, method).then(
        () => ({ ...pull, state: 'closed' as const, merged: true }),
        async (error: unknown) => {
          // The answer may have been lost. Or the head has moved, or the base.
          const now = await getPull(github, id).catch(() => undefined);
          if (now && (now.merged || now.mergeable === false || now.head.sha !== sha)) return now;
          throw error;
        },
      );
    }

    if (pull.merged && isAsShown()) {
      return store.transaction(() => {
        noteEnd(new SessionRecord(store, session.id), pull, true);
        conclude(context, 'info', `Merged #${id.number} into \`${base}\`.`, {
          buttons: tidyButtons(session),
        });
      });
    }
    const news = 'Nothing was merged, because the pull request has moved since the last card.';
    const { text } = await proposePullMerge(
      context,
      { ...pullRequestsIn(store).get(session.id), ...id, isOpen: true },
      news,
    );
    if (text) conclude(context, 'warning', pull.state === 'closed' ? text : `${news} ${text}`);
  },
};
