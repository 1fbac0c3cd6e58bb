import { BRIDGE_TOOLS } from '../bridge/tools.js';
import { screenshot } from '../preview/screenshot.js';
import { continueLater } from '../schedules/usage-limit.js';
import { reschedule, schedule, schedules, unschedule } from '../schedules/verbs.js';
import { handingOver } from '../shipping/conflict.js';
import { discard, discarding } from '../shipping/discard.js';
import { fix } from '../shipping/fix.js';
import { merge, mergingPull } from '../shipping/merge.js';
import { mergingBranch } from '../shipping/merge-branch.js';
import { opening, pr } from '../shipping/pull-request.js';
import { choosingRemote, push, pushing } from '../shipping/push.js';
import { undo, undoing } from '../shipping/undo.js';
import { usage } from '../usage/ledger.js';
import { clear, commands, compact, execute, model, plan, run, verbose } from './agent.js';
import type { Verb } from './command.js';
import { diff, get } from './files-out.js';
import { help } from './help.js';
import { inspect } from './inspect.js';
import { end, interrupt, invite, kick, pause, resume, stop, title } from './lifecycle.js';
import { fleet, machines } from './machines.js';
import { profile } from './profile.js';
import type { ProposalKind } from './proposals.js';
import { changes } from './review.js';
import { answer, send, sendFiles } from './send.js';
import { sessions } from './sessions.js';
import { draftReply, investigate, start } from './start.js';
import { doctor, status, supervise } from './status.js';
import { download, key, screen, terminal, type } from './terminal.js';

/** Help lists the verbs under these headings, in this order. */
const GROUPS: Record<string, Verb[]> = {
  Anywhere: [start, sessions, machines, fleet, doctor, usage, supervise, help],
  Look: [status, screen, inspect, diff, get, screenshot],
  Steer: [interrupt, send, key, type, undo],
  Agent: [plan, execute, commands, run, model, clear, compact, verbose],
  Later: [schedule, schedules, unschedule, reschedule],
  Ship: [push, pr, fix, merge, discard],
  Session: [title, profile, invite, kick, pause, resume, stop, end],
};

/** Buttons and programs use these. */
const HIDDEN = [
  sendFiles,
  answer,
  terminal,
  download,
  changes,
  draftReply,
  investigate,
  continueLater,
  ...BRIDGE_TOOLS,
];

export const VERBS: readonly Verb[] = [
  ...Object.entries(GROUPS).flatMap(([group, verbs]) => verbs.map((verb) => ({ ...verb, group }))),
  ...HIDDEN,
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
