import { realpath, stat } from 'node:fs/promises';
import { relative, resolve, sep } from 'node:path';
import { z } from 'zod';
import type { RepoSettings } from '../../config/settings.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import { PROFILES, type Session } from '../../domain/session.js';
import { shellWord } from '../../host/tmux/quoting.js';
import { assertAdmitted, assertRoomForWorker, workerProfile } from '../../policy/bridge.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import { type Context, globalVerb, ownSession } from '../commands/command.js';
import { newInput } from '../commands/send.js';
import { findRepo, placementOf, planSession, runtimeNamed } from '../commands/start.js';
import type { NewSession } from '../sessions/manager.js';
import { refuseHarm, summaryOf, textUpTo } from './guards.js';

const MAX_COMMAND_BYTES = 4000;
const MAX_PROMPT_BYTES = 12_000;

const input = z.strictObject({
  command: textUpTo(MAX_COMMAND_BYTES)
    .optional()
    .describe(`A shell command, up to ${MAX_COMMAND_BYTES} bytes`),
  agent: z
    .string()
    .toLowerCase()
    .optional()
    .describe('In place of a command: the agent, such as claude or codex'),
  prompt: textUpTo(MAX_PROMPT_BYTES).optional().describe("The agent's task"),
  cwd: z.string().optional().describe('A folder inside the workspace. By default its root'),
  profile: z
    .enum(PROFILES, `must be one of ${PROFILES.join(', ')}`)
    .optional()
    .describe('By default your own. It can only be narrower'),
  repo: z.string().optional().describe('Only outside a Hero session: a repo from workspace_status'),
});

export const startSession = globalVerb({
  name: 'tmux_start_session',
  summary:
    'Start a worker in a pane of its own: a shell that runs `command`, or an `agent` with a `prompt`. It shares your workspace, and runs on after this call. Follow it with wait_for_output.',
  access: 'member',
  via: ['bridge'],
  queuesText: true,
  input,
  async run(context, given) {
    const { store, sessions, caller, settings } = context;
    const parent = ownSession(context);
    const { runtime, text } = jobOf(context, given);
    refuseHarm(text);
    const repo = await findRepo(settings().repos, given.repo ?? parent?.repo, given.cwd);
    const profile = workerProfile(repo, parent, given.profile);
    const cwd = parent?.cwd ?? repo.path;
    const first = await firstInput(cwd, given.cwd, runtime.inputKind, text);
    const plan = await planSession(context, { runtime, repo, profile, cwd });

    // Nothing is awaited from here on, so neither a second call nor the parent's end can come in between.
    assertAdmitted(caller.actor.id, settings(), store.sessions);
    assertRoomForWorker(caller.actor.id, store.sessions.current(), store.sessions);
    const cursor = store.journal.lastSeq();
    const worker = sessions.create(
      { ...plan, ...placeOf(context, repo, plan.profile, parent) },
      caller,
      newInput(caller, runtime.inputKind, first, false),
    );
    if (parent) {
      const where = worker.origin ? ' It has its own thread beside this one.' : '';
      const said = `Started worker \`${worker.id}\` (${runtime.name}).${where}`;
      store.journal.append(parent.id, { kind: 'notice', level: 'info', text: said }, caller);
    }
    return { text: '', data: { ...summaryOf(store, worker), cursor } };
  },
});

function jobOf(
  context: Context,
  { command, agent, prompt }: z.output<typeof input>,
): { runtime: Runtime; text: string } {
  const shell = [...context.runtimes.values()].find(({ inputKind }) => inputKind === 'commands');
  const runtime = agent === undefined ? shell : runtimeNamed(context, agent);
  const [text, other] = runtime?.inputKind === 'commands' ? [command, prompt] : [prompt, command];
  if (runtime && text !== undefined && other === undefined) return { runtime, text };
  throw new HeroError('invalid_input', 'Give either `command`, or `agent` and `prompt`.');
}

/** Beside its parent; else where a session that the local user started would be. */
function placeOf(
  context: Context,
  repo: RepoSettings,
  profile: Session['profile'],
  parent: Session | undefined,
): Pick<NewSession, 'owner' | 'origin' | 'parentId' | 'startedBy'> {
  const origin = parent?.origin && { place: parent.origin.place };
  if (parent) return { owner: parent.owner, origin, parentId: parent.id };
  const { caller } = context;
  const local = { ...caller, actor: { ...caller.actor, id: LOCAL_USER } };
  return { ...placementOf({ ...context, caller: local }, repo, profile, true), startedBy: caller.actor.id };
}

/**
 * A worker's first input, which takes it to its folder. It is launched in the workspace itself: a sandbox drawn
 * around a folder such as `.git/hooks` would open it, and an agent would load settings that its parent wrote there.
 */
async function firstInput(
  workspace: string,
  folder: string | undefined,
  inputKind: Session['inputKind'],
  text: string,
): Promise<string> {
  const inner = folder === undefined ? '' : await innerPath(workspace, folder);
  if (inner === '') return text;
  if (inputKind === 'prose') return `Work in the folder ${JSON.stringify(inner)}.\n\n${text}`;
  return `cd ${shellWord(`./${inner}`)} && ${/[;&|#\n]/.test(text) ? `{\n${text}\n}` : text}`;
}

async function innerPath(workspace: string, folder: string): Promise<string> {
  const real = await realpath(resolve(workspace, folder)).catch(() => undefined);
  const inner = real && relative(workspace, real);
  // One answer for all three, so that it says nothing about what lies outside.
  if (!real || inner === undefined || inner.split(sep)[0] === '..' || !(await stat(real)).isDirectory()) {
    throw new HeroError('not_allowed', `\`cwd\` must be a folder that exists inside \`${workspace}\`.`);
  }
  return inner;
}
