import { appendFile, copyFile, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import which from 'which';
import { HeroError } from '../../domain/errors.js';
import { spoolEnd } from '../../host/capture/spool.js';
import { confine } from '../../host/sandbox/terminal/confine.js';
import { toolchainScript } from '../../host/sandbox/toolchains.js';
import { MAIN_ROLE, type PaneSpec } from '../../host/tmux/panes.js';
import { shellWord } from '../../host/tmux/quoting.js';
import { CheckpointCodec, DAMAGED, salvage } from '../kit/checkpoint.js';
import { type Runtime, type RuntimeContext, type RuntimeEvent, warning } from '../kit/runtime.js';
import { type Checkpoint, FORMAT, freshCheckpoint, type ShellState, shellDir } from './checkpoint.js';
import { ShellDriver, SpoolRecorder } from './driver.js';

const NO_SHELL = 'Neither bash nor zsh was found.';
const NO_SHELL_FIX = 'Install bash, or set SHELL to the path of bash or zsh.';

const SHELL_KEPT = `${DAMAGED} The shell goes on, but its last output may be missing from this thread. \`!screen\` shows it.`;
const SHELL_REPLACED = `${DAMAGED} A fresh shell starts. The last one's variables and current folder are lost, and its last output may be missing from this thread.`;

/** Many start-up files run tmux unless `$TMUX` is set. This names a socket that cannot exist. */
const NO_TMUX = '/dev/null/tmux,0,0';

/** Each file in `init/`, and the name under which the shell looks for it. */
const INIT_FILES = {
  'shared.sh': 'shared.sh',
  'bashrc.sh': 'bashrc',
  'zshenv.sh': '.zshenv',
  'zshrc.sh': '.zshrc',
};

export const shellRuntime: Runtime = {
  name: 'shell',
  inputKind: 'commands',

  async check(env) {
    const shell = await findShell(env);
    if (!shell) return { level: 'problem', subject: 'shell', detail: NO_SHELL, fix: NO_SHELL_FIX };
    return { level: 'ok', subject: 'shell', detail: shell };
  },

  launch,

  async adopt(context) {
    const pane = await context.panes.find(MAIN_ROLE);
    if (!pane) throw new HeroError('unavailable', 'The shell of this session is gone.');
    const checkpoint = checkpointOf(context);
    if (checkpoint) return new ShellDriver(context, pane, checkpoint);

    const salvaged = await salvagedCheckpoint(context);
    if (!salvaged) return launch(context);
    const driver = new ShellDriver(context, pane, salvaged, [warning(SHELL_KEPT)]);
    await driver.captureRestarted().catch((err) => context.log.warn({ err }, 'could not find the prompt'));
    return driver;
  },

  async flushOutput(context) {
    const checkpoint = checkpointOf(context);
    if (!checkpoint?.state.turn) return;
    checkpoint.state.turn.interrupted = true;
    await emitUnread(context, checkpoint);
  },
};

async function launch(context: RuntimeContext): Promise<ShellDriver> {
  const shell = await findShell(context.env);
  if (!shell) throw new HeroError('missing_program', `${NO_SHELL} ${NO_SHELL_FIX}`);

  const earlier = checkpointOf(context);
  const earlierState = earlier && (await emitUnread(context, earlier));
  const checkpoint = freshCheckpoint(await spoolEnd(context.panes.spoolDir), earlierState);
  const events: RuntimeEvent[] = [];
  if (!earlier && context.checkpoint !== undefined) {
    const { turnId } = context.session;
    if (turnId) events.push({ kind: 'turn.ended', turnId, outcome: 'lost' });
    events.push(warning(SHELL_REPLACED));
  }
  context.report(events, new CheckpointCodec(FORMAT, context.dir).encode(checkpoint));

  await installInitFiles(shellDir(context), context.policy);
  await writeFile(nonceFile(context), checkpoint.state.nonce, { mode: 0o600 });
  const { policy, dir } = context;
  const command = shellCommand(context, shell, checkpoint.state.nonce);
  const spec = policy ? await confine(command, policy, dir, { alsoReadable: [shellDir(context)] }) : command;
  const pane = await context.panes.open(MAIN_ROLE, spec);
  return new ShellDriver(context, pane, checkpoint);
}

function checkpointOf({ checkpoint, dir }: RuntimeContext): Checkpoint | undefined {
  return new CheckpointCodec(FORMAT, dir).decode(checkpoint);
}

/** Follows a live shell from now on, if its marks can be recognised. It counts as busy until it draws a prompt. */
async function salvagedCheckpoint(context: RuntimeContext): Promise<Checkpoint | undefined> {
  const nonce = await readFile(nonceFile(context), 'utf8').catch(
    () => salvage(context.checkpoint, /"nonce":"(\w+)"/)[0],
  );
  if (!nonce || !/^\w+$/.test(nonce)) return undefined;

  const { offset, state } = freshCheckpoint(await spoolEnd(context.panes.spoolDir));
  const { turnId } = context.session;
  const turn = turnId ? { id: turnId, interrupted: false } : undefined;
  return { offset, state: { ...state, nonce, phase: 'running', turn } };
}

/** Reports what the last launch left in the spool, and returns the state in which it ended. */
async function emitUnread(context: RuntimeContext, checkpoint: Checkpoint): Promise<ShellState> {
  const { state } = checkpoint;
  if (state.phase === 'starting') return state;

  // A turn that the session manager has already given up on cannot be named again.
  const knownTurn = context.session.turnId;
  if (state.turn?.id !== knownTurn) state.turn = undefined;

  const { tracker, follower } = new SpoolRecorder(context, checkpoint);
  try {
    if (state.turn?.interrupted) await follower.dropBacklog();
    await follower.catchUp();
    tracker.flush();
    // The session manager had not heard of this turn when the shell died.
    if (state.turn && state.turn.id !== knownTurn) {
      tracker.batch.add({ kind: 'turn.ended', turnId: state.turn.id, outcome: 'lost' });
    }
    state.turn = undefined;
    follower.store();
  } finally {
    await follower.stop();
  }
  return state;
}

/** The user's own shell if that is bash or zsh, and else bash. */
async function findShell(env: Record<string, string>): Promise<string | undefined> {
  const find = (name: string) => which(name, { path: env.PATH, nothrow: true });
  const own = env.SHELL && /^(bash|zsh)$/.test(basename(env.SHELL)) ? await find(env.SHELL) : null;
  return own ?? (await find('bash')) ?? undefined;
}

/** The nonce of the last launch, for when the checkpoint is lost. */
function nonceFile(context: RuntimeContext): string {
  return join(shellDir(context), 'nonce');
}

async function installInitFiles(dir: string, policy: RuntimeContext['policy']): Promise<void> {
  await rm(dir, { recursive: true, force: true });
  await mkdir(dir, { mode: 0o700 });
  for (const [source, name] of Object.entries(INIT_FILES)) {
    await copyFile(new URL(`init/${source}`, import.meta.url), join(dir, name));
  }
  // An unconfined shell may use the user's own tmux.
  const last = policy ? `. ${shellWord(toolchainScript(policy.folders.support))}` : 'unset TMUX';
  await appendFile(join(dir, 'shared.sh'), `${last}\n`);
}

function shellCommand(context: RuntimeContext, shell: string, nonce: string): PaneSpec {
  const dir = shellDir(context);
  const { cwd } = context.session;
  const env = { ...context.env, TMUX: NO_TMUX, HERO_SHELL_DIR: dir, HERO_SHELL_NONCE: nonce };

  if (basename(shell) === 'zsh') {
    return {
      argv: [shell, '-i'],
      cwd,
      env: { ...env, ZDOTDIR: dir, HERO_SHELL_ZDOTDIR: context.env.ZDOTDIR ?? '' },
    };
  }
  // A confined shell cannot write in `dir`, where a link could send one of Hero's own writes elsewhere.
  const history = join(context.policy?.folders.scratch ?? dir, '.history');
  return {
    argv: [shell, '--rcfile', join(dir, 'bashrc'), '-i'],
    cwd,
    env: { ...env, HERO_SHELL_HISTORY: history },
  };
}
