// The calls about pull requests, their checks and their reviews.

import stripAnsi from 'strip-ansi';
import { z } from 'zod';
import { withoutControls } from '../../domain/text.js';
import { type GitHub, GitHubError, type Slug } from './client.js';

const REPO = '/repos/{owner}/{repo}';
const PULL = `${REPO}/pulls/{number}`;
const PASSING = ['success', 'neutral', 'skipped'];
const WITH_ACCESS = ['OWNER', 'MEMBER', 'COLLABORATOR'];

const MERGE_METHODS = ['merge', 'squash', 'rebase'] as const;
export type MergeMethod = (typeof MERGE_METHODS)[number];

export type PullId = Slug & { number: number };

const text = z.string().catch('');
/** Others choose some of these addresses, and front ends show them as links. */
const webAddress = z
  .url({ protocol: /^https?$/ })
  .max(2000)
  .optional()
  .catch(undefined);
const login = z.object({ login: z.string() }).catch({ login: 'ghost' });
const sideSchema = z.object({
  ref: z.string(),
  sha: z.string().regex(/^[0-9a-f]{40,64}$/),
  /** Missing once a fork is deleted. */
  repo: z.object({ full_name: z.string() }).nullish(),
});

const pullSchema = z.object({
  number: z.int(),
  title: z.string(),
  html_url: webAddress,
  state: z.enum(['open', 'closed']),
  draft: z.boolean().optional(),
  updated_at: text,
  /** Lists have only the second. */
  merged: z.boolean().optional(),
  merged_at: text,
  /** Null while GitHub works it out. Lists leave it out. */
  mergeable: z.boolean().nullish(),
  mergeable_state: text,
  commits: z.int().optional(),
  head: sideSchema,
  base: sideSchema.pick({ ref: true, repo: true }),
});
export type Pull = z.output<typeof pullSchema>;

/** A check run, or a job of GitHub Actions. */
const runSchema = z.object({
  id: z.number(),
  name: z.string(),
  status: z.string(),
  conclusion: text,
  html_url: webAddress,
  output: z.object({ title: text, summary: text, text }).optional().catch(undefined),
});
const statusSchema = z.object({
  id: z.number().catch(0),
  context: z.string(),
  state: z.string(),
  description: text,
  target_url: webAddress,
});
const reviewSchema = z.object({
  id: z.number(),
  user: login,
  state: z.string(),
  body: text,
  html_url: webAddress,
  author_association: text,
});
const commentSchema = z.object({
  pull_request_review_id: z.number().nullish(),
  user: login,
  path: z.string(),
  line: z.number().nullish(),
  body: text,
});

export interface Check {
  /** A check that is run again gets a new one. */
  id: string;
  name: string;
  state: 'pending' | 'passed' | 'failed';
  /** One failure often cancels the jobs beside it, whose logs then say nothing. */
  wasCancelled?: boolean;
  url?: string;
  /** What it says of itself. */
  summary: string;
}

export interface Review {
  id: number;
  author: string;
  verdict: 'approved' | 'changes requested' | 'commented' | 'dismissed';
  body: string;
  url?: string;
  /** Whether its author owns the repo or works on it. Anyone may review a public one. */
  isInsider: boolean;
}

const VERDICTS: Record<string, Review['verdict']> = {
  APPROVED: 'approved',
  CHANGES_REQUESTED: 'changes requested',
  COMMENTED: 'commented',
  DISMISSED: 'dismissed',
};

export function getPull(github: GitHub, { owner, repo, number }: PullId): Promise<Pull> {
  return github.call(pullSchema, `GET ${PULL}`, { owner, repo, number });
}

/** Those from this branch of the repo itself, open or not, newest first. */
export function pullsFrom(github: GitHub, slug: Slug, branch: string): Promise<Pull[]> {
  return github.list(pullSchema, `GET ${REPO}/pulls`, {
    ...slug,
    head: `${slug.owner}:${branch}`,
    state: 'all',
  });
}

export function createPull(
  github: GitHub,
  slug: Slug,
  fields: { title: string; body: string; head: string; base: string },
): Promise<Pull> {
  return github.call(pullSchema, `POST ${REPO}/pulls`, { ...slug, ...fields });
}

/** GitHub refuses it unless the head is still at `sha`. */
export async function mergePull(
  github: GitHub,
  { owner, repo, number }: PullId,
  sha: string,
  method: MergeMethod,
): Promise<void> {
  await github.call(z.unknown(), `PUT ${PULL}/merge`, { owner, repo, number, sha, merge_method: method });
}

/** A token that may not see the repo's settings is offered them all. */
export async function mergeMethodsOf(github: GitHub, { owner, repo }: Slug): Promise<MergeMethod[]> {
  const allowed = await github
    .call(z.record(z.string(), z.unknown()), `GET ${REPO}`, { owner, repo })
    .catch(() => undefined);
  return MERGE_METHODS.filter(
    (method) => allowed?.[method === 'merge' ? 'allow_merge_commit' : `allow_${method}_merge`] !== false,
  );
}

export function isFromFork({ head, base }: Pull): boolean {
  return !head.repo || head.repo.full_name !== base.repo?.full_name;
}

/** A fine-grained token cannot read check runs. `actionsOnly` is then set, and can be passed to spare the attempt. */
export async function checksOf(
  github: GitHub,
  { owner, repo }: Slug,
  sha: string,
  actionsOnly = false,
): Promise<{ checks: Check[]; actionsOnly: boolean }> {
  const commit = { owner, repo, sha };
  const runs = actionsOnly
    ? undefined
    : await github
        .list(runSchema, `GET ${REPO}/commits/{sha}/check-runs`, { ...commit, filter: 'latest' })
        .catch(unlessForbidden);
  const fromRuns = (runs ?? (await jobsOf(github, commit, sha).catch(unlessForbidden)) ?? []).map(
    ({ id, name, status, conclusion, html_url, output }): Check => ({
      id: `run ${id}`,
      name,
      state: status !== 'completed' ? 'pending' : PASSING.includes(conclusion) ? 'passed' : 'failed',
      wasCancelled: conclusion === 'cancelled',
      url: html_url,
      summary: Object.values(output ?? {})
        .filter(Boolean)
        .join('\n'),
    }),
  );
  // The combined state is `pending` when there are no statuses, so only the list counts.
  const combined = z.object({ statuses: z.array(statusSchema) });
  const { statuses = [] } =
    (await github
      .call(combined, `GET ${REPO}/commits/{sha}/status`, { ...commit, per_page: 100 })
      .catch(unlessForbidden)) ?? {};
  const fromStatuses = statuses.map(
    ({ id, context, state, description, target_url }): Check => ({
      id: `status ${id} ${context}`,
      name: context,
      state: state === 'pending' ? state : state === 'success' ? 'passed' : 'failed',
      url: target_url,
      summary: description,
    }),
  );
  const checks = [...fromRuns, ...fromStatuses].sort(
    (a, b) => Number(a.wasCancelled ?? false) - Number(b.wasCancelled ?? false),
  );
  return { checks, actionsOnly: !runs };
}

function unlessForbidden(error: unknown): undefined {
  if (error instanceof GitHubError && error.status === 403) return undefined;
  throw error;
}

/** A workflow that has passed stands for its jobs, which saves a call. */
async function jobsOf(
  github: GitHub,
  { owner, repo }: Slug,
  sha: string,
): Promise<z.output<typeof runSchema>[]> {
  const workflow = runSchema.extend({ name: text, status: text });
  const runs = await github.list(workflow, `GET ${REPO}/actions/runs`, { owner, repo, head_sha: sha });
  const jobs = runs.map((run) =>
    PASSING.includes(run.conclusion)
      ? [run]
      : github.list(runSchema, `GET ${REPO}/actions/runs/{id}/jobs`, { owner, repo, id: run.id }),
  );
  return (await Promise.all(jobs)).flat();
}

/**
 * A failed check's log, up to its last error. Only GitHub Actions has one to give; other checks give their summary.
 * Nothing if there is neither, and GitHub failed.
 */
export async function logOf(
  github: GitHub,
  { owner, repo }: Slug,
  sha: string,
  check: Check,
): Promise<string | undefined> {
  const download = async (): Promise<string> => {
    const jobs = check.id.startsWith('run') ? await jobsOf(github, { owner, repo }, sha) : [];
    const job =
      jobs.find(({ id }) => check.id === `run ${id}`) ??
      jobs.find(({ name, conclusion }) => name === check.name && !PASSING.includes(conclusion));
    return job ? github.tailAt(`GET ${REPO}/actions/jobs/{id}/logs`, { owner, repo, id: job.id }) : '';
  };
  const log = await download().catch(() => undefined);
  if (log === undefined && !check.summary) return undefined;
  const lines = withoutControls(stripAnsi(log || check.summary))
    .split('\n')
    .map((line) => line.replace(/^\d{4}-\S{1,30}Z /, ''));
  // What follows is the runner's tidying up.
  const lastError = lines.findLastIndex((line) => line.startsWith('##[error]'));
  return lines
    .slice(0, lastError < 0 ? undefined : lastError + 1)
    .join('\n')
    .trim();
}

/** Oldest first, without those that are not submitted yet. */
export async function reviewsOf(github: GitHub, { owner, repo, number }: PullId): Promise<Review[]> {
  const reviews = await github.list(reviewSchema, `GET ${PULL}/reviews`, { owner, repo, number });
  return reviews.flatMap(({ id, user, state, body, html_url, author_association }) => {
    const verdict = VERDICTS[state];
    const isInsider = WITH_ACCESS.includes(author_association);
    return verdict ? [{ id, author: user.login, verdict, body, url: html_url, isInsider }] : [];
  });
}

/** A review's own words, and then its comments on lines. */
export async function commentsOf(
  github: GitHub,
  { owner, repo, number }: PullId,
  review: Review,
): Promise<string[]> {
  const comments = await github.list(commentSchema, `GET ${PULL}/comments`, { owner, repo, number });
  const onLines = comments
    .filter(({ pull_request_review_id: id, user }) => (id ? id === review.id : user.login === review.author))
    .map(({ path, line, body }) => `${path}${line ? `:${line}` : ''}: ${body}`);
  return [review.body, ...onLines].filter(Boolean);
}
