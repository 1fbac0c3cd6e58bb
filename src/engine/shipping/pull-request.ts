import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { unquote } from '../../api/verbs.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { FIELD_CHARACTERS, type Field } from '../../domain/request.js';
import { count, headOf, oneLine } from '../../domain/text.js';
import { entriesOf } from '../../host/git/git.js';
import { type Commit, commitList } from '../../host/git/history.js';
import type { Slug } from '../../host/github/client.js';
import { createPull, type Pull, pullsFrom, type Review, reviewsOf } from '../../host/github/pulls.js';
import { sessionVerb } from '../commands/command.js';
import {
  conclude,
  type FeatureContext,
  featureContext,
  type ProposalKind,
  propose,
} from '../commands/proposals.js';
import { withCheckout } from './checkout.js';
import { type PushOptions, type PushPlan, previewPush, pushAsShown } from './outgoing.js';
import { headingOf, openPullOf, pullRequestsIn, statusExtras } from './pull-status.js';
import { proposePush } from './push.js';

const OPEN = 'Open pull request';
const COMMITS_ONLY = 'Open with commits only';
const TITLE_CHARS = 256;
const TEMPLATE = /^(\.github\/|docs\/)?pull_request_template(\.md|\.txt)?$/i;

interface Wanted extends PushOptions {
  title?: string;
  body?: string;
}

export const pr = sessionVerb({
  name: 'pr',
  summary: 'Push, open a pull request and follow it, after a card',
  access: 'owner',
  proposes: true,
  words: ['[title...]'],
  flags: { force: { help: "replace the remote's branch with a rewritten one" } },
  input: z.object({
    title: z.string().trim().max(TITLE_CHARS, `is longer than ${TITLE_CHARS} characters`).optional(),
    body: z.string().max(FIELD_CHARACTERS).optional(),
    force: z.boolean().default(false),
    message: z.string().max(FIELD_CHARACTERS).optional(),
  }),
  run: (context, { title, ...wanted }) =>
    proposePull(featureContext(context), {
      ...wanted,
      title: title && unquote(title.replace(/^“(.*)”$/s, '"$1"')),
    }),
});

async function proposePull(context: FeatureContext, wanted: Wanted, news?: string): Promise<Reply> {
  const { github, store, session } = context;
  const options = { force: wanted.force, message: wanted.message ?? wanted.title, ownBranch: true };
  const preview = await previewPush(context, options);
  const { plan, remote, branchCommits, dropped, messageField } = preview;
  const { target, defaultBranch: base } = plan;
  const pushInstead = async (why: string): Promise<Reply> => {
    const reply = await proposePush(context, options, why);
    return reply.proposal ? reply : { ...reply, text: `${why} ${reply.text}` };
  };

  const slug = github.slugOf(plan.url, remote.url);
  if (!slug)
    return pushInstead(
      `\`${remote.name}\` is not on GitHub, so Hero pushes, and passes on the link that its server prints.`,
    );
  const pulls = await pullsFrom(github, slug, target);
  const open = pulls.find(({ state }) => state === 'open');
  if (open) {
    if (openPullOf(store, session.id)?.number !== open.number)
      startFollowing(
        context,
        slug,
        open,
        plan.branch,
        await reviewsOf(github, { ...slug, number: open.number }),
      );
    return pushInstead(`Pull request #${open.number} is open for this branch already.`);
  }
  if (!base)
    throw new HeroError(
      'wrong_state',
      `\`${remote.name}\` has no default branch to merge into. \`!push\` one first.`,
    );
  // A squash leaves the branch's own commits out of the base.
  const merged = pulls.find(({ merged_at, head }) => merged_at && head.sha === plan.head);
  if ((branchCommits.total === 0 || merged) && !messageField) {
    const where = merged ? `#${merged.number} has merged` : `\`${base}\` on \`${remote.name}\` has`;
    const text = `Nothing to propose: ${where} all of \`${plan.branch}\`. ${preview.problem ?? ''}`.trim();
    return { text, data: { session: session.id, upToDate: true } };
  }

  const commits = branchCommits.newest.toReversed();
  const body =
    wanted.body ??
    [summaryOf(commits), await templateAt(context, plan.defaultTip)].filter(Boolean).join('\n\n');
  const title = oneLine(
    wanted.title || commits[0]?.subject || messageField?.value.split('\n')[0] || target,
    TITLE_CHARS,
  );
  const fields: Field[] = [
    { name: 'title', label: 'Title', value: title },
    { name: 'body', label: 'Body', value: headOf(body, FIELD_CHARACTERS), multiline: true, optional: true },
    ...(messageField ? [messageField] : []),
  ];
  const what = [
    branchCommits.total > 0 && count(branchCommits.total, 'commit'),
    messageField && 'uncommitted changes',
  ];
  const asks = `Asks to merge ${what.filter(Boolean).join(' and ')} from \`${target}\` into \`${base}\` of ${slug.owner}/${slug.repo}.`;
  const card = {
    title: 'Open a pull request',
    text: [news, asks, (!preview.isPushed || messageField) && `First it pushes to ${remote.url}`]
      .filter(Boolean)
      .join('\n'),
    block: preview.block || commitList(branchCommits),
    warnings: [
      ...preview.warnings,
      ...(body.length > FIELD_CHARACTERS ? [`The body is cut off at ${FIELD_CHARACTERS} characters.`] : []),
    ],
    fields,
    choices: messageField && branchCommits.total > 0 ? [OPEN, COMMITS_ONLY] : [OPEN],
    danger: dropped.total > 0,
    adminOnly: preview.adminOnly,
  };
  return propose(context, opening, card, {
    plan,
    slug,
    base,
    earlier: pulls.map(({ number }) => number),
    force: wanted.force,
  });
}

export const opening: ProposalKind<{
  plan: PushPlan;
  slug: Slug;
  base: string;
  earlier: number[];
  force?: boolean;
}> = {
  name: 'pr',
  async act(context, { plan, slug, base, earlier, force }, { choice, fields }) {
    const { github, store } = context;
    const { title = '', body = '', message } = fields;
    const pushed = await pushAsShown(context, plan, choice === OPEN ? message : undefined);
    if (!pushed) {
      const news = 'Nothing was opened, because things have moved since the last card.';
      const { text } = await proposePull(context, { title, body, message, force }, news);
      return text ? conclude(context, 'warning', `${news} ${text}`) : undefined;
    }

    // One that an earlier attempt opened may have been closed since.
    const isOurs = ({ state, number }: Pull): boolean => state === 'open' || !earlier.includes(number);
    const find = async () => (await pullsFrom(github, slug, plan.target)).find(isOurs);
    const create = () =>
      createPull(github, slug, { title: oneLine(title, TITLE_CHARS), body, head: plan.target, base }).catch(
        async (error: unknown) => {
          // The answer may have been lost.
          const found = await find().catch(() => undefined);
          if (found) return found;
          throw new HeroError(
            'unavailable',
            `\`${plan.target}\` is pushed, but no pull request is open. ${messageOf(error)}`,
          );
        },
      );
    const pull = (await find()) ?? (await create());
    store.transaction(() => {
      startFollowing(context, slug, pull, plan.branch);
      conclude(context, 'info', headingOf(pull), statusExtras(pull));
    });
  },
};

/** `branch` is the session's own that is pushed to the pull request's, if any is. The `earlier` reviews are no news. */
export function startFollowing(
  { store, session, follower }: Pick<FeatureContext, 'store' | 'session' | 'follower'>,
  slug: Slug,
  { number, head }: Pull,
  branch: string | undefined,
  earlier: Review[] = [],
): void {
  const toldReviews = earlier.map(({ id }) => id);
  pullRequestsIn(store).set(session.id, {
    ...slug,
    number,
    isOpen: true,
    branch,
    target: branch && head.ref,
    toldReviews,
  });
  follower.wake();
}

function summaryOf(commits: Commit[]): string {
  return commits.length === 1
    ? (commits[0]?.body ?? '')
    : commits.map(({ subject }) => `- ${subject}`).join('\n');
}

/** GitHub takes the template from the default branch. */
function templateAt(context: FeatureContext, commit = ''): Promise<string> {
  return withCheckout(context, async ({ shadow }) => {
    const names = entriesOf(
      await shadow.git(['ls-tree', '-z', '--name-only', commit, '.', '.github/', 'docs/']),
    );
    const name = names.find((each) => TEMPLATE.test(each));
    if (!name) return '';
    const bytes = await shadow.git(['cat-file', 'blob', `${commit}:${name}`], {
      cutAt: 8 * FIELD_CHARACTERS,
    });
    return new TextDecoder().decode(bytes).replaceAll('\r\n', '\n').trim();
  });
}
