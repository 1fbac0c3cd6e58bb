// A session's pull request: what is stored of it, and its state in words.

import type { NoticeExtras } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
import { listedFew, oneLine } from '../../domain/text.js';
import { shortId } from '../../host/git/history.js';
import type { Check, Pull, PullId, Review } from '../../host/github/pulls.js';
import { DocumentTable } from '../../store/database.js';
import type { Store } from '../store.js';

export interface SessionPull extends PullId {
  isOpen: boolean;
  wasMerged?: boolean;
  /** The session's branch, and the remote's that it is pushed to. Missing for a fork's pull request. */
  branch?: string;
  target?: string;
  /** The status message, as the thread has it. */
  shown?: string;
  /** The commit whose checks were last seen, and the checks and reviews that the thread was told of. */
  sha?: string;
  toldChecks?: string[];
  toldReviews?: number[];
  /** How often something went to the agent without a click, and the last commit whose checks did. */
  autoFixes?: number;
  autoFixedSha?: string;
}

export interface PullStatus {
  pull: Pull;
  checks: Check[];
  actionsOnly: boolean;
  reviews: Review[];
}

const OBSTACLES: Record<string, string> = {
  blocked: "The repo's rules do not let it merge yet.",
  behind: 'It has to catch up with its base before it can merge.',
};

export function pullRequestsIn({ db }: Store): DocumentTable<Record<SessionId, SessionPull>> {
  return new DocumentTable(db, 'pull_requests');
}

export function openPullOf(store: Store, id: SessionId): SessionPull | undefined {
  const known = pullRequestsIn(store).get(id);
  return known?.isOpen ? known : undefined;
}

export function mergeButton({ number }: Pull): NonNullable<NoticeExtras['buttons']>[number] {
  return { label: 'Merge', verb: 'merge', input: { pull: number } };
}

/** The key of the one message that shows its state. */
export function statusKey({ number }: { number: number }): string {
  return `pull-${number}`;
}

/** For that message. What it no longer offers, the notices before it cannot offer either. */
export function statusExtras(pull: Pull): NoticeExtras {
  const { number, html_url: url } = pull;
  const mayMerge = pull.state !== 'closed' && pull.mergeable;
  return {
    key: statusKey(pull),
    link: url ? { text: `#${number} on GitHub`, url } : undefined,
    buttons: mayMerge ? [mergeButton(pull)] : [],
    withdraws: mayMerge ? ['pr'] : ['pr', 'merge'],
  };
}

export function headingOf({ number, title, state, merged, draft }: Pull): string {
  const now = merged ? 'was merged' : state === 'closed' ? 'was closed' : draft ? 'is a draft' : 'is open';
  return `Pull request #${number} ${now}: ${oneLine(title, 200)}`;
}

/** Each reviewer's latest approval or request for changes. */
function verdictsOf(reviews: Review[]): Review[] {
  const latest = new Map(
    reviews.filter(({ verdict }) => verdict !== 'commented').map((each) => [each.author, each]),
  );
  return [...latest.values()].filter(({ verdict }) => verdict !== 'dismissed');
}

export function checksInWords({ pull, checks, actionsOnly }: PullStatus): string {
  const names = (wanted: Check['state']) =>
    checks.filter(({ state }) => state === wanted).map(({ name }) => name);
  const [failed, pending, passed] = [names('failed'), names('pending'), names('passed')];
  const parts = [
    failed.length > 0 && `✗ ${listedFew(failed)} failed`,
    pending.length > 0 && `⏳ ${listedFew(pending)} running`,
    passed.length > 0 && `✓ ${passed.length} passed`,
  ];
  const unseen = actionsOnly
    ? " Hero's token cannot read checks other than GitHub Actions and statuses."
    : '';
  return `Checks on \`${shortId(pull.head.sha)}\`: ${parts.filter(Boolean).join(' · ') || 'none so far'}.${unseen}`;
}

export function reviewsInWords({ reviews }: PullStatus): string {
  const said = verdictsOf(reviews)
    .slice(-10)
    .map(({ author, verdict }) => `${verdict} by ${author}`);
  return `Reviews: ${said.join(' · ') || (reviews.length > 0 ? 'comments only' : 'none')}.`;
}

/** Why GitHub would refuse a merge. */
export function obstacleOf({ draft, mergeable, mergeable_state, base }: Pull): string | undefined {
  if (mergeable === false) return `It conflicts with \`${base.ref}\`.`;
  return draft ? 'A draft cannot merge.' : OBSTACLES[mergeable_state];
}

/** What should give pause before a merge. */
export function cautionsOf({ checks, reviews }: PullStatus): string[] {
  return [
    ...(checks.some(({ state }) => state === 'failed') ? ['A check has failed.'] : []),
    ...(checks.some(({ state }) => state === 'pending') ? ['Checks are still running.'] : []),
    ...(verdictsOf(reviews).some(({ verdict }) => verdict === 'changes requested')
      ? ['A reviewer has asked for changes.']
      : []),
  ];
}

export function statusInWords(status: PullStatus): string {
  const { pull } = status;
  const otherwise = pull.mergeable
    ? 'It has no conflicts, and can merge.'
    : 'GitHub is working out whether it can merge.';
  return [headingOf(pull), checksInWords(status), reviewsInWords(status), obstacleOf(pull) ?? otherwise].join(
    '\n',
  );
}
