import { spoolEnd } from '../../capture/spool.js';
import { HeroError } from '../../domain/errors.js';
import { confine } from '../../sandbox/terminal/confine.js';
import { MAIN_ROLE } from '../../tmux/panes.js';
import type { Runtime, RuntimeContext } from '../runtime.js';
import { type Checkpoint, freshCheckpoint, parseCheckpoint, type ShellState } from './checkpoint.js';
import { ShellDriver } from './driver.js';
import { Recorder } from './recorder.js';
import { findShell, installInitFiles, shellCommand, shellDir } from './shell-command.js';

const NO_SHELL = 'Neither bash nor zsh was found.';
const NO_SHELL_FIX = 'Install bash, or set SHELL to the path of bash or zsh.';

export const shellRuntime: Runtime = {
  name: 'shell',
  reads: 'commands',

  async check(env) {
    const shell = await findShell(env);
    if (!shell) return { level: 'problem', subject: 'shell', detail: NO_SHELL, fix: NO_SHELL_FIX };
    return { level: 'ok', subject: 'shell', detail: shell };
  },

  async launch(context) {
    const shell = await findShell(context.env);
    if (!shell) throw new HeroError('missing_program', `${NO_SHELL} ${NO_SHELL_FIX}`);

    const earlier = parseCheckpoint(context.checkpoint);
    const earlierState = earlier && (await tellUnread(context, earlier));
    const checkpoint = freshCheckpoint(await spoolEnd(context.panes.spoolDir), earlierState);
    context.report([], structuredClone(checkpoint));

    await installInitFiles(shellDir(context));
    const { walls, dir } = context;
    const command = shellCommand(context, shell, checkpoint.state.nonce);
    const spec = walls ? await confine(command, walls, dir, [shellDir(context)]) : command;
    const pane = await context.panes.open(MAIN_ROLE, spec);
    return new ShellDriver(context, pane, checkpoint);
  },

  async adopt(context) {
    const checkpoint = parseCheckpoint(context.checkpoint);
    const pane = await context.panes.find(MAIN_ROLE);
    if (!checkpoint || !pane) throw new HeroError('unavailable', 'The shell of this session is gone.');
    return new ShellDriver(context, pane, checkpoint);
  },

  async tellLastWords(context) {
    const checkpoint = parseCheckpoint(context.checkpoint);
    if (!checkpoint?.state.turn) return;
    checkpoint.state.turn.interrupted = true;
    await tellUnread(context, checkpoint);
  },
};

/** Reports what the last launch left in the spool, and returns the state in which it ended. */
async function tellUnread(context: RuntimeContext, checkpoint: Checkpoint): Promise<ShellState> {
  const { state } = checkpoint;
  if (state.phase === 'starting') return state;

  // A turn that the session manager has already given up on cannot be named again.
  const knownTurn = context.session.turnId;
  if (state.turn?.id !== knownTurn) state.turn = undefined;

  const { tracker, follower } = new Recorder(context, context.panes.spoolDir, checkpoint);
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
