import { BRIDGE_TOOLS } from '../bridge/tools.js';
import { screenshot } from '../preview/screenshot.js';
import { handingOver } from '../shipping/conflict.js';
import { discard, discarding } from '../shipping/discard.js';
import { fix } from '../shipping/fix.js';
import { merge, mergingPull } from '../shipping/merge.js';
import { mergingBranch } from '../shipping/merge-branch.js';
import { opening, pr } from '../shipping/pull-request.js';
import { choosingRemote, push, pushing } from '../shipping/push.js';
import { undo, undoing } from '../shipping/undo.js';
import { clear, commands, compact, execute, model, plan, run, verbose } from './agent.js';
import type { Verb } from './command.js';
import { diff, get } from './files-out.js';
import { inspect } from './inspect.js';
import { end, interrupt, invite, kick, pause, resume, stop } from './lifecycle.js';
import { profile } from './profile.js';
import type { ProposalKind } from './proposals.js';
import { answer, send, sendFiles } from './send.js';
import { draftReply, start } from './start.js';
import { doctor, help, sessions, status, supervise } from './status.js';
import { download, key, screen, terminal } from './terminal.js';

/** Every verb, in the order in which help lists them. */
export const VERBS: readonly Verb[] = [
  start,
  sessions,
  doctor,
  supervise,
  help,
  status,
  pause,
  resume,
  stop,
  end,
  inspect,
  interrupt,
  screen,
  screenshot,
  key,
  send,
  profile,
  model,
  clear,
  compact,
  plan,
  execute,
  commands,
  run,
  diff,
  undo,
  push,
  pr,
  fix,
  merge,
  discard,
  get,
  verbose,
  invite,
  kick,
  sendFiles,
  answer,
  terminal,
  download,
  draftReply,
  ...BRIDGE_TOOLS,
];

/** Every kind of card that a verb may open. */
export const PROPOSALS: readonly ProposalKind[] = [
  pushing,
  choosingRemote,
  opening,
  mergingPull,
  mergingBranch,
  handingOver,
  discarding,
  undoing,
];
