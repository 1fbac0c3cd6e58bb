import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { HeroError } from '../../domain/errors.js';
import { FIELD_CHARACTERS } from '../../domain/request.js';
import { count, listed, tailOf } from '../../domain/text.js';
import { shortId } from '../../host/git/history.js';
import { type KnownRemote, knownRemoteIn, remoteNames } from '../../host/git/settings.js';
import { sessionVerb } from '../commands/command.js';
import {
  conclude,
  type FeatureContext,
  featureContext,
  type ProposalKind,
  propose,
} from '../commands/proposals.js';
import { SessionRecord } from '../sessions/record.js';
import { withCheckout } from './checkout.js';
import { type PushOptions, type PushPlan, previewPush, pushAsShown } from './outgoing.js';
import { openPullOf } from './pull-status.js';

const PUSH = 'Push';
const COMMITS_ONLY = 'Push commits only';
const SAID_CHARS = 1000;

export const push = sessionVerb({
  name: 'push',
  summary: "Push the session's branch, after a card that shows what goes out",
  access: 'owner',
  proposes: true,
  flags: {
    force: { help: "replace the remote's branch with a rewritten one" },
    remote: { value: 'R', help: 'from now on, push to this remote as the repo names it now' },
  },
  input: z.object({
    force: z.boolean().default(false),
    remote: z.string().optional(),
    /** Suggested for uncommitted changes. */
    message: z.string().max(FIELD_CHARACTERS).optional(),
  }),
  run(context, { remote, ...wanted }) {
    const feature = featureContext(context);
    return remote ? proposeRemote(feature, remote, wanted) : proposePush(feature, wanted);
  },
});

/** `news` says why an earlier card no longer holds. With nothing to push, it only says so. */
export async function proposePush(
  context: FeatureContext,
  wanted: PushOptions,
  news?: string,
): Promise<Reply> {
  const preview = await previewPush(context, wanted);
  const { plan, remote, commits, dropped, block, warnings, adminOnly, messageField } = preview;
  const hasCommits = commits.total + dropped.total > 0;
  if (!hasCommits && !messageField) {
    const text =
      `Nothing to push: \`${remote.name}\` has all of \`${plan.branch}\`. ${preview.problem ?? ''}`.trim();
    return { text, data: { session: context.session.id, upToDate: true } };
  }

  const what = [commits.total > 0 && count(commits.total, 'commit'), messageField && 'uncommitted changes'];
  const where = `${plan.targetTip ? '' : 'a new branch '}\`${plan.target}\` on \`${remote.name}\`, at ${remote.url}`;
  const card = {
    title: `${dropped.total > 0 ? 'Force-push' : 'Push'} ${plan.target}`,
    text: [news, `Sends ${what.filter(Boolean).join(' and ') || 'no new commit'} to ${where}`]
      .filter(Boolean)
      .join('\n'),
    block,
    warnings,
    fields: messageField && [messageField],
    choices: messageField && hasCommits ? [PUSH, COMMITS_ONLY] : [PUSH],
    danger: dropped.total > 0,
    adminOnly,
  };
  return propose(context, pushing, card, { plan, force: wanted.force, ownBranch: wanted.ownBranch });
}

export const pushing: ProposalKind<{ plan: PushPlan } & PushOptions> = {
  name: 'push',
  async act(context, { plan, force, ownBranch }, { choice, fields }) {
    const pushed = await pushAsShown(context, plan, choice === PUSH ? fields.message : undefined);
    if (!pushed) {
      const news = 'Nothing was pushed, because things have moved since the last card.';
      const { text } = await proposePush(context, { force, ownBranch, message: fields.message }, news);
      return text ? conclude(context, 'warning', `${news} ${text}`) : undefined;
    }
    const { commit, said, link } = pushed;
    const { github, store, session } = context;
    const mayOpen =
      github.slugOf(plan.url) &&
      !openPullOf(store, session.id) &&
      plan.target !== (plan.defaultBranch ?? plan.target);
    conclude(context, 'info', `Pushed \`${shortId(commit)}\` to \`${plan.target}\`.`, {
      block: tailOf(said, SAID_CHARS) || undefined,
      link: link ? { text: link, url: link } : undefined,
      buttons: mayOpen ? [{ label: 'Open pull request', verb: 'pr' }] : [],
    });
    context.follower.wake();
  },
};

/** Hero does not reach the address until an admin has seen it. */
async function proposeRemote(context: FeatureContext, name: string, wanted: PushOptions): Promise<Reply> {
  const settings = await withCheckout(context, async (checkout) => checkout.settings);
  const found = knownRemoteIn(settings, name);
  if (!found) {
    const others = listed(remoteNames(settings));
    const advice = others ? `Choose from ${others}.` : "Add one with `git remote add`, on Hero's machine.";
    throw new HeroError('not_found', `The repo has no remote \`${name}\`. ${advice}`);
  }
  // A login setting can name a program, so one that has changed since the session began stays out.
  const remote = {
    ...found,
    login: context.store.sessions.bookkeeping(context.session.id).remote?.login ?? '',
  };
  const card = {
    title: `Use the remote ${name}`,
    text: `This session will push to ${remote.url}`,
    warnings: ['The session may have written this address. Go ahead only if you know it. It takes an admin.'],
    choices: ['Use this remote'],
    adminOnly: true,
  };
  return propose(context, choosingRemote, card, { remote, wanted });
}

export const choosingRemote: ProposalKind<{ remote: KnownRemote; wanted: PushOptions }> = {
  name: 'remote',
  async act(context, { remote, wanted }) {
    new SessionRecord(context.store, context.session.id).updateBookkeeping({ remote });
    const { text } = await proposePush(context, wanted);
    if (text) conclude(context, 'info', text);
  },
};
