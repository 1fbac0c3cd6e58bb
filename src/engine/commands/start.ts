import { realpath, rm } from 'node:fs/promises';
import { isAbsolute, resolve } from 'node:path';
import { z } from 'zod';
import { sessionData } from '../../api/describe.js';
import type { Reply } from '../../api/engine.js';
import { workFolders } from '../../config/paths.js';
import { checkRepos } from '../../config/repos.js';
import type { RepoSettings } from '../../config/settings.js';
import { HERO, LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import { innermost } from '../../domain/folders.js';
import { PROFILES, type Profile, type Session } from '../../domain/session.js';
import { listed } from '../../domain/text.js';
import { channelOfRepo, directChannelOf, repoOfChannel } from '../../front-ends/slack/tables.js';
import { currentBranch } from '../../host/git/git.js';
import { planWorktree } from '../../host/git/worktree.js';
import { assertSandbox } from '../../host/sandbox/check.js';
import { sessionEnvironment } from '../../policy/environment.js';
import { mayUseProfile } from '../../policy/roles.js';
import { fenceUntrusted } from '../../policy/untrusted.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import type { NewSession } from '../sessions/manager.js';
import { assertInstalled } from '../sessions/program.js';
import { type Context, globalCommand } from './command.js';
import { filesNotice, takeFiles, withFiles } from './files-in.js';
import { inputText, modelName, newInput } from './send.js';

const SHARED_CHECKOUT = '\nAnother live session works in the same checkout. `--worktree` gives each its own.';
const BARE_MENTION =
  'I called you into this Slack thread. Say withDeadline how you could help, and wait for my answer.';

export const start = globalCommand({
  name: 'start',
  summary: 'Start a session',
  access: 'member',
  queuesText: true,
  words: ['[runtime]', '[repo]', '[prompt...]'],
  flags: {
    profile: { value: 'P', help: PROFILES.join(', ') },
    model: { value: 'M', help: "the agent's model" },
    worktree: { help: 'work in a git worktree and on a branch of its own' },
  },
  input: z.object({
    runtime: z.string().toLowerCase().optional(),
    repo: z.string().optional(),
    profile: z
      .string()
      .toLowerCase()
      .pipe(z.enum(PROFILES, `must be one of ${PROFILES.join(', ')}`))
      .optional(),
    model: modelName.optional(),
    worktree: z.boolean().optional(),
    prompt: inputText.optional(),
    /** Where the command line was run. */
    folder: z.string().optional(),
    /** The caller is about to open its terminal, and wants a thread beside it. */
    attach: z.boolean().optional(),
  }),
  async run(context, input) {
    const { store, caller } = context;
    const earlier = store.sessions.byTrail(caller.trail);
    if (earlier) return started(context, earlier);

    if (input.runtime) runtimeNamed(context, input.runtime);
    const { repos } = context.settings();
    const repo = await findRepo(
      repos,
      input.repo ?? repoOfChannel(store, repos, caller.channel)?.name,
      input.folder,
    );
    const runtime = runtimeNamed(context, input.runtime ?? repo.runtime);
    const profile = input.profile ?? repo.profile;
    if (!mayUseProfile(context.role, profile, repo.profile)) {
      throw new HeroError(
        'not_allowed',
        `Only an admin may use the \`${profile}\` profile in \`${repo.name}\`.`,
      );
    }
    if (input.model && runtime.reads === 'commands') {
      throw new HeroError('invalid_input', `A ${runtime.name} has no model. Leave out \`--model\`.`);
    }
    const plan = await planSession(context, { runtime, repo, profile, cwd: repo.path, model: input.model });

    const session = await openSession(
      context,
      {
        ...plan,
        worktree: (input.worktree ?? repo.worktree) ? await planWorktree(repo.path) : undefined,
        ...placementOf(context, repo, input.attach),
      },
      input.prompt,
    );
    return started(context, session);
  },
});

function started({ store, caller }: Context, session: Session): Reply {
  const { id, runtime, repo, channel } = session;
  const next = channel
    ? `Reply in its ${caller.channel ? '' : 'Slack '}thread.`
    : `Next: \`hero send ${id} <text> --wait\`, or \`hero attach ${id}\`.`;
  const branch = session.worktree ? `, on its own branch \`${session.branch}\`` : '';
  // A thread has this warning on its card.
  const shared = session.sharesCheckout && !caller.channel ? SHARED_CHECKOUT : '';
  return {
    text: `Started \`${id}\`: ${runtime} in ${repo}${branch}. ${next}${shared}`,
    data: { ...sessionData(session), input: store.inputs.idOfTrail(caller.trail) },
  };
}

/** Creates a session with its first input: the prompt and, for an agent, the caller's files and thread. */
export async function openSession(context: Context, wanted: NewSession, prompt?: string): Promise<Session> {
  const { store, sessions, caller, settings } = context;
  const { reads, id = sessions.freshId() } = wanted;
  const earlier = reads === 'prose' ? await earlierMessages(context) : '';
  const paths = await takeFiles(context, id);
  const text =
    reads === 'prose'
      ? [withFiles(prompt ?? (earlier && BARE_MENTION), paths), earlier].filter(Boolean).join('\n\n')
      : prompt;

  let session: Session;
  try {
    const first = text ? newInput(caller, reads, text, caller.actor.via !== 'cli') : undefined;
    session = sessions.create({ ...wanted, id }, caller, first);
  } catch (error) {
    if (paths.length > 0) await rm(workFolders(settings().paths, id).attachments, { recursive: true });
    throw error;
  }
  if (reads === 'commands' && paths.length > 0) {
    const notice = { kind: 'notice', level: 'info', ...filesNotice(paths) } as const;
    store.journal.append(id, notice, { actor: HERO, trail: caller.trail });
  }
  return session;
}

async function earlierMessages({ caller, store }: Context): Promise<string> {
  const messages = (await caller.readEarlier?.()) ?? [];
  return fenceUntrusted(
    messages.map(({ author, text }) => ({ author: store.redact(author), text: store.redact(text) })),
  );
}

type Placement = Pick<Session, 'owner' | 'channel' | 'threadTs' | 'sharedThread'>;

/**
 * Whose a new session is, and where Slack shows it: where it was asked for, else in the repo's channel, else,
 * if it `needsThread`, in its owner's direct messages. The first admin stands for the local user there, so that
 * an approval has someone to mention.
 */
export function placementOf(
  { caller, store, settings }: Pick<Context, 'caller' | 'store' | 'settings'>,
  repo: RepoSettings,
  needsThread = false,
): Placement {
  const { actor, channel, threadTs, source } = caller;
  // The personal channel shows its sessions itself.
  if (actor.via === 'personal') return { owner: actor.id };
  if (channel) {
    const sharedThread = threadTs !== undefined && source !== undefined && source.ts !== threadTs;
    return { owner: actor.id, channel, threadTs, sharedThread: sharedThread || undefined };
  }

  const { slack, adminUsers } = settings();
  const owner = actor.id === LOCAL_USER ? adminUsers[0] : actor.id;
  if (!slack || !owner) return { owner: actor.id };
  const shownIn = channelOfRepo(store, repo) ?? (needsThread ? directChannelOf(store, owner) : undefined);
  return shownIn ? { owner, channel: shownIn } : { owner: actor.id };
}

interface Choices {
  runtime: Runtime;
  repo: RepoSettings;
  profile: Profile;
  cwd: string;
  model?: string;
}

/** A new session, apart from whose it is and where it shows. Refuses one that this machine cannot run. */
export async function planSession(
  { settings }: Pick<Context, 'settings'>,
  { runtime, repo, profile, cwd, model }: Choices,
): Promise<Omit<NewSession, 'owner'>> {
  await assertInstalled(runtime, sessionEnvironment(settings(), runtime.providerEnv));
  if (profile !== 'host') await assertSandbox(sessionEnvironment(settings()));
  // One agent's model means nothing to another.
  const usualModel = runtime.name === repo.runtime ? repo.model : undefined;
  return {
    runtime: runtime.name,
    reads: runtime.reads,
    repo: repo.name,
    cwd,
    branch: await currentBranch(cwd),
    model: runtime.reads === 'prose' ? (model ?? usualModel) : undefined,
    profile,
    confined: profile !== 'host',
    streaming: repo.streamingMode,
  };
}

// Finds the runtime and the repo that a person or an agent has named.

export function runtimeNamed({ runtimes, settings }: Context, name: string): Runtime {
  const runtime = runtimes.get(name);
  if (runtime) return runtime;
  const repo = settings().repos.find((candidate) => candidate.name.toLowerCase() === name);
  const problem = repo
    ? `The runtime comes before the repo, as in \`start ${repo.runtime} ${repo.name}\`.`
    : `There is no runtime \`${name}\`.`;
  throw new HeroError('invalid_input', `${problem} Choose from ${listed([...runtimes.keys()])}.`);
}

/** By its name, or by a path that really lies in it. With no name, the one that `folder` lies in, or the only one. */
export async function findRepo(repos: RepoSettings[], name?: string, folder?: string): Promise<RepoSettings> {
  const repo = await repoMeant(repos, name, folder);
  const [missing] = await checkRepos([repo]);
  if (missing?.level === 'problem') throw new HeroError('unavailable', `${missing.detail} ${missing.fix}`);
  // It may have come back since the settings were read, and through a link.
  return repo.missing ? { ...repo, path: await realpath(repo.path) } : repo;
}

async function repoMeant(repos: RepoSettings[], name?: string, folder?: string): Promise<RepoSettings> {
  const choices = `Choose from ${listed(repos.map((repo) => repo.name))}`;
  if (name === undefined) {
    const meant = (folder && (await repoAround(repos, folder))) || (repos.length === 1 && repos[0]);
    if (meant) return meant;
    throw new HeroError('invalid_input', `Name the repo: \`start <runtime> <repo>\`. ${choices}.`);
  }
  const repo =
    repos.find((candidate) => candidate.name === name) ??
    repos.find((candidate) => candidate.name.toLowerCase() === name.toLowerCase()) ??
    (await repoAround(repos, folder && name.startsWith('.') ? resolve(folder, name) : name));
  if (repo) return repo;
  throw new HeroError(
    'not_found',
    `\`${name}\` is not an allowed repo. ${choices}, or add it to \`HERO_REPOS\`.`,
  );
}

async function repoAround(repos: RepoSettings[], folder: string): Promise<RepoSettings | undefined> {
  const path = isAbsolute(folder) ? await realpath(folder).catch(() => '') : '';
  return innermost(repos, path);
}
