// What a push would send, and the sending of exactly that. `push` and `pr` both build on it.

import { join } from 'node:path';
import { HeroError } from '../../domain/errors.js';
import type { Field } from '../../domain/request.js';
import { count, listedFew } from '../../domain/text.js';
import { holdsCredential } from '../../host/files/credentials.js';
import { diffstat, type FileChange } from '../../host/git/change-tracker.js';
import {
  type Commits,
  changesBetween,
  commitList,
  commitsIn,
  mergeBase,
  rangeOf,
} from '../../host/git/history.js';
import { copyObject, objectPath, objectsIn } from '../../host/git/lfs.js';
import type { Remote } from '../../host/git/remote.js';
import type { ShadowRepo } from '../../host/git/shadow-repo.js';
import { worktreeBranch } from '../../host/git/worktree.js';
import type { Redactor } from '../../policy/redaction.js';
import type { FeatureContext } from '../commands/proposals.js';
import {
  advanceTo,
  commitAsShown,
  knownRemoteOf,
  messageFieldOf,
  remoteOf,
  type ShownWork,
  signingWarning,
  uncommittedIn,
  withCheckout,
} from './checkout.js';
import { openPullOf } from './pull-status.js';

/** How much of the outgoing patches is searched for credentials. */
const SEARCHED_BYTES = 20_000_000;
const LFS_BATCH = 500;
const USUAL_DEFAULTS = ['main', 'master'];

/** What a card showed. It is stored with the card. */
export interface PushPlan extends ShownWork {
  /** The remote's address, as the repo names it. */
  url: string;
  /** The branch on the remote, and where that was. */
  target: string;
  targetTip?: string;
  defaultBranch?: string;
  defaultTip?: string;
}

export interface PushOptions {
  force?: boolean;
  /** Suggested for the commit of uncommitted changes. */
  message?: string;
  /** Work on the default branch goes to `hero/<id>` instead, as a pull request needs. */
  ownBranch?: boolean;
}

export interface PushPreview {
  plan: PushPlan;
  /** The remote's name, and its address after git's rewriting. */
  remote: { name: string; url: string };
  /** Those that the remote's branch lacks or, for a new one, the default branch. */
  commits: Commits;
  /** Those that the remote's branch would lose. */
  dropped: Commits;
  /** All that the default branch lacks, pushed or not. */
  branchCommits: Commits;
  uncommitted: FileChange[];
  /** Why uncommitted changes could not be read. It is among the warnings too. */
  problem?: string;
  /** Whether the remote's branch is at `head` already. */
  isPushed: boolean;
  /** For the card. */
  block: string;
  warnings: string[];
  adminOnly: boolean;
  /** The commit's message, if there is a `tree`. */
  messageField?: Field;
}

export interface Pushed {
  commit: string;
  /** What the server printed, and the first link in that. */
  said: string;
  link?: string;
}

/** Asks the remote, and changes no branch. Unless `force` is set, it refuses a push that would drop commits there. */
export function previewPush(
  context: FeatureContext,
  { force, message, ownBranch }: PushOptions = {},
): Promise<PushPreview> {
  return withCheckout(context, async (checkout) => {
    const { shadow, branch, head } = checkout;
    const remote = await remoteOf(context, checkout);
    const [usual, own] = [targetOf(context, branch), worktreeBranch(context.session.id)];
    const { defaultBranch, tips } = await remote.branches(ownBranch ? [usual, own] : [usual]);
    const target = ownBranch && usual === defaultBranch ? own : usual;
    for (const [name, tip] of tips) tips.set(name, await remote.fetchBranch(name, tip));
    const [targetTip, defaultTip] = [tips.get(target), tips.get(defaultBranch ?? '')];

    const dropped = await commitsIn(shadow, rangeOf(targetTip ?? head, head));
    if (dropped.total > 0 && !force) throw divergence(`${remote.name}/${target}`, dropped);
    const start = targetTip ?? defaultTip;
    const unseen = rangeOf(head, targetTip, defaultTip);
    const commits = await commitsIn(shadow, rangeOf(head, start));
    const committed = await changesBetween(shadow, start && (await mergeBase(shadow, start, head)), head);
    const { tree, uncommitted, problem } = await uncommittedIn(context, checkout);

    const fromFork = context.session.worktree?.fromFork ?? false;
    const isDefault = defaultBranch ? target === defaultBranch : USUAL_DEFAULTS.includes(target);
    const warnings = [
      dropped.total > 0 &&
        `This is a forced push: \`${target}\` loses ${count(dropped.total, 'commit')} there. It holds a lease, and fails if anyone pushes meanwhile.`,
      ...(await credentialWarnings(shadow, unseen, tree ? [head, tree] : undefined, context.store.redact)),
      await signingWarning(checkout, unseen, tree !== undefined),
      problem,
      remote.isOutdated &&
        `The repo's settings for \`${remote.name}\` have changed since this session began, and Hero ignores the change. An admin can take a new address with \`!push --remote ${remote.name}\`.`,
      isDefault && `\`${target}\` is the default branch, so this takes an admin.`,
      fromFork &&
        "This puts a fork's code into your repo, whose workflows may run it with their secrets. It leaves the fork's pull request as it is, and takes an admin.",
    ];
    const block = [
      commits.total > 0 && commitList(commits),
      committed.length > 0 && diffstat(committed),
      tree && `Not committed: ${diffstat(uncommitted)}`,
      dropped.total > 0 && `Lost on the remote:\n${commitList(dropped)}`,
    ];
    const { url } = knownRemoteOf(context);
    return {
      plan: { url, branch, head, target, targetTip, defaultBranch, defaultTip, tree, at: Date.now() },
      remote: { name: remote.name, url: remote.url },
      commits,
      dropped,
      problem,
      branchCommits: await commitsIn(shadow, rangeOf(head, defaultTip)),
      uncommitted,
      isPushed: targetTip === head,
      block: block.filter(Boolean).join('\n\n'),
      warnings: warnings.filter((warning): warning is string => Boolean(warning)),
      adminOnly: isDefault || fromFork,
      messageField: tree ? messageFieldOf(uncommitted, message) : undefined,
    };
  });
}

/**
 * Pushes what a card showed, with its uncommitted files if there is a `message` for them. It may be called again
 * after a crash. If the branch, the files or the remote have moved since the card, it pushes nothing and gives nothing.
 */
export function pushAsShown(
  context: FeatureContext,
  plan: PushPlan,
  message?: string,
): Promise<Pushed | undefined> {
  return withCheckout(context, async (checkout) => {
    const { shadow } = checkout;
    const { target } = plan;
    if (knownRemoteOf(context).url !== plan.url) return undefined;
    const commit = await commitAsShown(checkout, plan, message);

    const remote = await remoteOf(context, checkout);
    const { defaultBranch, tips } = await remote.branches([target]);
    if (tips.get(target) === commit) return { commit: await remote.fetchBranch(target, commit), said: '' };

    const isSameRemote = tips.get(target) === plan.targetTip && defaultBranch === plan.defaultBranch;
    if (!isSameRemote || !(await advanceTo(context, checkout, plan, commit))) return undefined;
    await pushLfsObjects(shadow, remote, rangeOf(commit, plan.targetTip, plan.defaultTip));
    const said = await remote.push(commit, target, plan.targetTip).catch(async (error: unknown) => {
      // The answer may have been lost, or the push of a daemon that was killed may have got there first.
      const now = await remote.branches([target]).catch(() => undefined);
      if (now?.tips.get(target) !== commit) throw error;
      return '';
    });
    return { commit, said, link: /https?:\/\/[^\s<>"|]+/.exec(said)?.[0] };
  });
}

function targetOf({ store, session: { id, worktree } }: FeatureContext, branch: string): string {
  const pull = openPullOf(store, id);
  return (
    (branch === pull?.branch && pull.target) ||
    (branch === worktreeBranch(id) && worktree?.upstream) ||
    branch
  );
}

function divergence(name: string, dropped: Commits): HeroError {
  return new HeroError(
    'wrong_state',
    `\`${name}\` has ${count(dropped.total, 'commit')} that this branch lacks, and Hero has fetched them. To keep them, merge \`${name}\` in the session. If the branch was rewritten on purpose, use \`!push --force\`.`,
  );
}

/** Searches every commit, since one that a later commit mends goes out too. */
async function credentialWarnings(
  shadow: ShadowRepo,
  range: string[],
  uncommitted: string[] | undefined,
  redact: Redactor,
): Promise<string[]> {
  const format = ['--patch', '--text', '--unified=0', '--no-prefix'];
  const limit = { cutAt: SEARCHED_BYTES };
  const patches = [
    await shadow.git(
      ['log', ...format, '--cc', '--format=diff --message%n%w(0,1,1)%B', ...range, '--'],
      limit,
    ),
    ...(uncommitted ? [await shadow.git(['diff-tree', '-r', ...format, ...uncommitted], limit)] : []),
  ];
  const places = new Set<string>();
  for (const part of patches.flatMap((patch) => patch.toString('latin1').split(/^diff --/m))) {
    const added = part.match(/^[+ ].*/gm)?.map((line) => line.slice(1)) ?? [];
    if (await holdsCredential(Buffer.from(added.join('\n'), 'latin1'), redact))
      places.add(
        Buffer.from(/^\+\+\+ (.*)/m.exec(part)?.[1] ?? "a commit's message", 'latin1')
          .toString()
          .trim(),
      );
  }

  const warnings: string[] = [];
  const named = listedFew([...places]);
  if (named)
    warnings.push(
      `There seems to be a credential in ${named}. Take it out of every commit first, or rotate it.`,
    );
  if (patches.some(({ length }) => length >= SEARCHED_BYTES))
    warnings.push(`Hero searched only the first ${SEARCHED_BYTES / 1e6} MB for credentials.`);
  return warnings;
}

/** One that the repo lacks came from elsewhere, and it is for the server to say whether it has it. */
async function pushLfsObjects(shadow: ShadowRepo, remote: Remote, range: string[]): Promise<void> {
  const present: string[] = [];
  for (const id of await objectsIn(shadow, range))
    if (await copyObject(shadow.repository.commonDir, id, join(shadow.dir, objectPath(id)))) present.push(id);
  while (present.length > 0) await remote.pushLfsObjects(present.splice(0, LFS_BATCH));
}
