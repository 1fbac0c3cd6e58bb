// What a range of commits holds. A range is as for `git rev-list`.

import { succeeds } from '../../domain/async.js';
import { shorten } from '../../domain/text.js';
import { changesIn, type FileChange } from './change-tracker.js';
import { entriesOf } from './git.js';
import type { ShadowRepo } from './shadow-repo.js';

const MOST_COMMITS = 250;
const LISTED_COMMITS = 10;
const SUBJECT_CHARS = 72;

export interface Commit {
  id: string;
  subject: string;
  body: string;
}

/** The newest commits of a range, newest first, and how many it has. */
export interface Commits {
  newest: Commit[];
  total: number;
}

/** The commits that lead to `tip`, and to none of `others`. */
export function rangeOf(tip: string, ...others: (string | undefined)[]): string[] {
  return [tip, ...others.flatMap((other) => (other ? `^${other}` : []))];
}

export async function commitsIn(shadow: ShadowRepo, range: string[]): Promise<Commits> {
  const log = await shadow.git([
    'log',
    '-z',
    `--max-count=${MOST_COMMITS}`,
    '--format=%H%n%s%n%b',
    ...range,
    '--',
  ]);
  const newest = entriesOf(log).map((entry) => {
    const [id = '', subject = '', ...body] = entry.split('\n');
    return { id, subject, body: body.join('\n').trim() };
  });
  return { newest, total: Number(await shadow.ask(['rev-list', '--count', ...range, '--'])) };
}

export function isAncestor(shadow: ShadowRepo, older: string, newer: string): Promise<boolean> {
  return succeeds(shadow.git(['merge-base', '--is-ancestor', older, newer]));
}

/** Nothing if the two share no history. */
export function mergeBase(shadow: ShadowRepo, one: string, other: string): Promise<string | undefined> {
  return shadow.ask(['merge-base', one, other]).catch(() => undefined);
}

/** Between two commits or trees. With no `before`, all of `after` is new. */
export async function changesBetween(
  shadow: ShadowRepo,
  before: string | undefined,
  after: string,
): Promise<FileChange[]> {
  const from = before ?? (await shadow.ask(['mktree']));
  return changesIn(await shadow.git(['diff-tree', '-r', '--find-renames', '--numstat', '-z', from, after]));
}

export function shortId(commit: string): string {
  return commit.slice(0, 7);
}

/** One line a commit, for the first few. */
export function commitList({ newest, total }: Commits): string {
  const rows = newest
    .slice(0, LISTED_COMMITS)
    .map(({ id, subject }) => `${shortId(id)} ${shorten(subject, SUBJECT_CHARS)}`);
  return [...rows, ...(total > rows.length ? [`and ${total - rows.length} more`] : [])].join('\n');
}

/** How many of these commits bear no signature. It checks none. */
export async function unsignedIn(shadow: ShadowRepo, range: string[]): Promise<number> {
  const commits = entriesOf(await shadow.git(['rev-list', '--header', '--max-count=1000', ...range, '--']));
  return commits.filter((commit) => !/^gpgsig/m.test(commit)).length;
}
