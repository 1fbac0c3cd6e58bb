import { realpath, rm } from 'node:fs/promises';
import { isAbsolute, resolve } from 'node:path';
import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { inputText } from '../../api/verbs.js';
import { workFolders } from '../../config/paths.js';
import { checkRepos } from '../../config/repos.js';
import type { RepoSettings } from '../../config/settings.js';
import { HERO, LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import { innermost } from '../../domain/folders.js';
import { repoNamed } from '../../domain/machine.js';
import { PROFILES, type Profile, type Session, sessionData } from '../../domain/session.js';
import { didYouMean, nearest } from '../../domain/spelling.js';
import { listed, listedFew, unwrapCode } from '../../domain/text.js';
import { currentBranch } from '../../host/git/git.js';
import { planWorktree } from '../../host/git/worktree.js';
import { assertSandbox } from '../../host/sandbox/check.js';
import { sessionEnvironment } from '../../policy/environment.js';
import { refusalToHub } from '../../policy/roles.js';
import { fenceUntrusted } from '../../policy/untrusted.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import { slashCommandIn } from '../sessions/agent-commands.js';
import type { NewSession } from '../sessions/manager.js';
import { assertInstalled } from '../sessions/program.js';
import { startFollowing } from '../shipping/pull-request.js';
import { startOfBranch, startOfPull } from '../shipping/starting-point.js';
import { modelName } from './agent.js';
import { type Context, globalVerb } from './command.js';
import { enclosuresNotice, promptWith, quotedMessages, takeEnclosures, titleFrom } from './enclosures.js';
import { allRepos, chooseMachine, hubOf, machineName } from './machines.js';
import { assertMayUseProfile, profileName } from './profile.js';
import { newInput } from './send.js';

const SHARED_CHECKOUT = '\nAnother live session works in the same checkout. `--worktree` gives each its own.';

export const start = globalVerb({
  name: 'start',
  summary: 'Start a session',
  access: 'member',
  queuesText: true,
  words: ['[runtime]', '[repo]', '[prompt...]'],
  flags: {
    profile: { value: 'P', help: PROFILES.join(', ') },
    model: { value: 'M', help: "the agent's model" },
    worktree: { help: 'work in a git worktree and on a branch of its own' },
    branch: { value: 'B', help: 'in a worktree, go on with this branch' },
    pr: { value: 'N', help: 'in a worktree, go on with this pull request' },
    on: { value: 'MACHINE', help: 'where it runs; by default the least busy machine that has the repo' },
  },
  input: z.object({
    runtime: z.string().toLowerCase().optional(),
    repo: z.string().optional(),
    profile: profileName.optional(),
    model: modelName.optional(),
    worktree: z.boolean().optional(),
    branch: z.string().trim().min(1, 'is missing').max(250, 'is too long').optional(),
    pr: z.coerce
      .string()
      .regex(/^#?[1-9]\d{0,8}$/, "must be a pull request's number")
      .transform((text) => Number(text.replace('#', '')))
      .optional(),
    on: machineName.optional(),
    prompt: inputText.optional(),
    /** Where the command line was run. */
    folder: z.string().optional(),
    /** The caller is about to open its terminal, and wants a thread beside it. */
    attach: z.boolean().optional(),
  }),
  async run(context, input) {
    const { store, caller } = context;
    const earlier = store.sessions.byTraceId(caller.traceId);
    if (earlier) return started(context, earlier);

    if (input.runtime) runtimeNamed(context, input.runtime, !input.repo);
    const { on, folder, attach, ...asked } = { ...input, repo: input.repo ?? caller.repo };
    const machine = await chooseMachine(context, { ...asked, on, prefersHere: attach });
    if (machine) return startOn(machine, context, asked, attach);

    const repo = await findRepo(context.settings().repos, asked.repo, folder, allRepos(context));
    const runtime = runtimeNamed(context, input.runtime ?? repo.runtime);
    const profile = input.profile ?? repo.profile;
    assertMayUseProfile(context, profile, repo);
    if (input.model && runtime.inputKind === 'commands') {
      throw new HeroError('invalid_input', `A ${runtime.name} has no model. Leave out \`--model\`.`);
    }
    const plan = await planSession(context, { runtime, repo, profile, cwd: repo.path, model: input.model });

    const { branch, pr } = input;
    if (branch && pr) throw new HeroError('invalid_input', 'Give `--branch` or `--pr`, not both.');
    const usual =
      branch || pr || (input.worktree ?? repo.worktree) ? await planWorktree(repo.path) : undefined;
    const fromPull = pr ? await startOfPull(context, repo, pr) : undefined;
    const worktree = usual && {
      ...usual,
      ...(branch ? await startOfBranch(context, repo, branch) : fromPull?.start),
    };
    if (worktree?.fromFork && profile === 'host')
      throw new HeroError(
        'not_allowed',
        `#${pr} is a fork's code, so it needs the sandbox. Add \`--profile workspace\`.`,
      );

    const wanted = { ...plan, worktree, ...placementOf(context, repo, profile, attach) };
    const follow = (session: Session): void => {
      if (!fromPull) return;
      const { slug, pull, reviews } = fromPull;
      startFollowing(
        { ...context, session },
        slug,
        pull,
        worktree?.fromFork ? undefined : session.branch,
        reviews,
      );
    };
    return started(context, await openSession(context, wanted, input.prompt, follow));
  },
});

/** The hub says whose the session is and where it shows. All else is the machine's to decide. */
async function startOn(
  machine: string,
  context: Context,
  input: { repo?: string },
  needsThread?: boolean,
): Promise<Reply> {
  const { store, caller, settings } = context;
  const here = repoNamed(settings().repos, input.repo);
  const placement = placementOf(context, here, undefined, needsThread);
  const { data } = await hubOf(context).forward({
    machine,
    verb: start,
    input,
    caller: { ...caller, origin: placement.origin },
    placement,
  });
  const session = store.sessions.byTraceId(caller.traceId);
  if (!session)
    throw new HeroError(
      'unavailable',
      `\`${machine}\` started a session that the hub cannot take; \`hero audit\` says why. End it there, and try again.`,
    );
  return started(context, session, z.object({ input: z.number() }).safeParse(data).data?.input);
}

/** The caller is the owner. The sender has no role here, and appears only in the audit entry and inside the fence. */
export const draftReply = globalVerb({
  name: 'draft-reply',
  summary: "Have a read-only agent write a reply to someone else's message, the last of `caller.earlier`",
  access: 'admin',
  via: ['personal'],
  hidden: true,
  input: z.object({ sender: z.string(), task: z.string(), repo: z.string(), session: z.string().optional() }),
  async run(context, input) {
    const { store, sessions, caller, settings } = context;
    const prompt = newInput(
      caller,
      'prose',
      `${input.task}\n\n${fenceUntrusted(quotedMessages(context))}`,
      false,
    );
    prompt.title = `Reply to ${context.threads.nameOf(input.sender) ?? input.sender}`;
    // After a crash in here, the trace id finds what was done.
    let id = store.sessions.byTraceId(caller.traceId)?.id ?? input.session;
    if (!id) {
      const repo = await findRepo(settings().repos, input.repo);
      const runtime = agentOf(context, repo.runtime);
      const plan = await planSession(context, { runtime, repo, profile: 'read-only', cwd: repo.path });
      ({ id } = sessions.create({ ...plan, owner: caller.actor.id, bridgeWithheld: true }, caller, prompt));
    }
    sessions.send(id, prompt);
    return { text: '', data: { session: id } };
  },
});

/** The caller is the first admin. The message that matched is `caller.earlier`, and the watch's own settings are the input. */
export const investigate = globalVerb({
  name: 'investigate',
  summary: 'Start an agent in the thread of a message that a watch has matched',
  access: 'admin',
  via: ['watch'],
  hidden: true,
  input: z.object({
    repo: z.string(),
    prompt: inputText,
    profile: z.enum(PROFILES).exclude(['host']),
    runtime: z.string().optional(),
    model: modelName.optional(),
    worktree: z.boolean().optional(),
  }),
  async run(context, { prompt, profile, model, ...input }) {
    const { store, caller, settings } = context;
    const earlier = store.sessions.byTraceId(caller.traceId);
    if (earlier) return started(context, earlier);
    const repo = await findRepo(settings().repos, input.repo);
    const runtime = agentOf(context, input.runtime ?? repo.runtime);
    const plan = await planSession(context, { runtime, repo, profile, cwd: repo.path, model });
    const worktree =
      (input.worktree ?? (repo.worktree && profile !== 'read-only'))
        ? await planWorktree(repo.path)
        : undefined;
    const wanted = { ...plan, worktree, owner: caller.actor.id, origin: caller.origin, bridgeWithheld: true };
    return started(context, await openSession(context, wanted, prompt));
  },
});

/** Other people's words go to an agent, and never to a shell. */
function agentOf({ runtimes }: Context, wanted: string): Runtime {
  const agent = [runtimes.get(wanted), ...runtimes.values()].find((each) => each?.inputKind === 'prose');
  if (agent) return agent;
  throw new HeroError('unsupported', 'Only an agent answers other people, and Hero has none.');
}

function started(
  { store, caller, threads }: Context,
  session: Session,
  input = store.inputs.idByTraceId(caller.traceId),
): Reply {
  const { id, runtime, repo, origin, machine } = session;
  const next = origin
    ? `Reply in its ${caller.origin ? '' : `${threads.name} `}thread.`
    : `Next: \`hero send ${id} <text> --wait\`, or \`hero attach ${id}\`.`;
  const branch = session.worktree ? `, on its own branch \`${session.branch}\`` : '';
  // A thread has this warning on its card.
  const shared = session.sharesCheckout && !caller.origin ? SHARED_CHECKOUT : '';
  return {
    text: `Started \`${id}\`: ${runtime} in ${repo}${machine ? ` on ${machine}` : ''}${branch}. ${next}${shared}`,
    data: { ...sessionData(session), input },
  };
}

/**
 * Creates a session with its first input: the prompt and, for an agent, the caller's files and thread. What
 * `onCreated` stores is stored with it.
 */
async function openSession(
  context: Context,
  wanted: NewSession,
  prompt: string | undefined,
  onCreated: (session: Session) => void = () => {},
): Promise<Session> {
  const { store, sessions, caller, settings } = context;
  const { inputKind, id = sessions.freshId() } = wanted;
  const enclosures = await takeEnclosures(context, { id, inputKind });
  // A schedule's prompt was straightened when it was made, if it was typed.
  const isTyped = caller.actor.via !== 'cli' && caller.actor.via !== 'schedule';
  const command = prompt && isTyped ? unwrapCode(prompt) : prompt;
  const text = inputKind === 'prose' ? promptWith(prompt ?? '', enclosures) : command;
  const notice = enclosuresNotice({ ...enclosures, quotes: [] }, inputKind);
  const first = text && {
    ...newInput(caller, inputKind, text, isTyped),
    // Every session of a watch has the same prompt.
    title: titleFrom(caller.actor.via === 'watch' ? '' : (prompt ?? ''), enclosures),
    mayBeCommand:
      caller.actor.via !== 'cli' && inputKind === 'prose' && slashCommandIn(text) ? true : undefined,
  };

  try {
    return store.transaction(() => {
      const created = sessions.create({ ...wanted, id }, caller, first || undefined);
      onCreated(created);
      const cause = { actor: HERO, traceId: caller.traceId };
      if (notice) store.journal.append(id, { kind: 'notice', level: 'info', ...notice }, cause);
      return created;
    });
  } catch (error) {
    await rm(workFolders(settings().paths, id).attachments, { recursive: true, force: true });
    throw error;
  }
}

/**
 * Whose a new session is, and where it is shown: where it was asked for, else in the repo's place, else, if it
 * `needsThread`, in its owner's private one. The first admin stands for the local user there, so that an approval
 * has someone to mention.
 */
export function placementOf(
  { caller: { actor, origin }, threads, settings }: Context,
  repo: RepoSettings | undefined,
  profile?: Profile,
  needsThread = false,
): Pick<Session, 'owner' | 'origin'> {
  // The personal front end shows its sessions itself.
  if (origin || actor.via === 'personal') return { owner: actor.id, origin };
  const owner = actor.id === LOCAL_USER ? settings().adminUsers[0] : actor.id;
  if (!owner || (profile && refusalToHub(settings(), { owner, profile }))) return { owner: actor.id };
  const place = (repo && threads.placeOf(repo)) ?? (needsThread ? threads.privatePlaceOf(owner) : undefined);
  return place ? { owner, origin: { place } } : { owner: actor.id };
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
    inputKind: runtime.inputKind,
    repo: repo.name,
    cwd,
    branch: await currentBranch(cwd),
    model: runtime.inputKind === 'prose' ? (model ?? usualModel) : undefined,
    profile,
    confined: profile !== 'host',
    streaming: repo.streamingMode,
  };
}

export function runtimeNamed({ runtimes, settings }: Context, name: string, mayBeRepo = false): Runtime {
  const runtime = runtimes.get(name);
  if (runtime) return runtime;
  const { repos } = settings();
  const names = [...runtimes.keys()];
  const near = nearest(name, [...names, ...repos.map((each) => each.name)]);
  const repo = repos.find((candidate) => candidate.name === near);
  const example = repo && `\`start ${repo.runtime} ${repo.name}\``;
  const problem = !repo
    ? `There is no runtime${mayBeRepo && !near ? ' or repo' : ''} \`${name}\`.${didYouMean(near)}`
    : repo.name.toLowerCase() === name
      ? `The runtime comes before the repo, as in ${example}.`
      : `There is no repo \`${name}\`. Did you mean ${example}?`;
  const choices = `Choose from ${listed(names)}, and then a repo: ${listedFew(
    repos.map((each) => each.name),
    20,
  )}.`;
  throw new HeroError('invalid_input', `${problem} ${choices}`);
}

/**
 * By its name, or by a path that really lies in it. With no name, the one that `folder` lies in, or the only one.
 * An error lists the `offered` ones.
 */
export async function findRepo(
  repos: RepoSettings[],
  name?: string,
  folder?: string,
  offered: { name: string }[] = repos,
): Promise<RepoSettings> {
  const repo = await matchRepo(
    repos,
    offered.map((each) => each.name),
    name,
    folder,
  );
  const [missing] = await checkRepos([repo]);
  if (missing?.level === 'problem') throw new HeroError('unavailable', `${missing.detail} ${missing.fix}`);
  // It may have come back since the settings were read, and through a link.
  return repo.missing ? { ...repo, path: await realpath(repo.path) } : repo;
}

async function matchRepo(
  repos: RepoSettings[],
  offered: string[],
  name?: string,
  folder?: string,
): Promise<RepoSettings> {
  const choices = `Choose from ${listed(offered)}`;
  if (name === undefined) {
    const meant = (folder && (await repoAround(repos, folder))) || (repos.length === 1 && repos[0]);
    if (meant) return meant;
    throw new HeroError('invalid_input', `Name the repo: \`start <runtime> <repo>\`. ${choices}.`);
  }
  const repo =
    repos.find((candidate) => candidate.name === name) ??
    repoNamed(repos, name) ??
    (await repoAround(repos, folder && name.startsWith('.') ? resolve(folder, name) : name));
  if (repo) return repo;
  throw new HeroError(
    'not_found',
    `\`${name}\` is not an allowed repo.${didYouMean(
      nearest(name, offered),
    )} ${choices}, or add it to \`HERO_REPOS\`.`,
  );
}

async function repoAround(repos: RepoSettings[], folder: string): Promise<RepoSettings | undefined> {
  const path = isAbsolute(folder) ? await realpath(folder).catch(() => '') : '';
  return innermost(repos, path);
}
