import { dashboard } from '../../front-ends/dashboard/verbs.js';
import {
  allow,
  choose,
  confirmSend,
  deny,
  draftReply,
  personalSettings,
} from '../../front-ends/personal/verbs.js';
import { BRIDGE_TOOLS } from '../bridge/tools.js';
import { clear, compact, execute, model, plan, verbose } from './agent.js';
import type { Command } from './command.js';
import { diff, get } from './files-out.js';
import { follow } from './follow.js';
import { invite, kick } from './guests.js';
import { inspect } from './inspect.js';
import { end, interrupt, pause, resume, stop } from './lifecycle.js';
import { answer, send, sendFiles } from './send.js';
import { start } from './start.js';
import { doctor, help, sessions, status, supervise } from './status.js';
import { download, key, screen, terminal } from './terminal.js';

/** Every verb, in the order in which help lists them. */
export const COMMANDS: readonly Command[] = [
  start,
  sessions,
  doctor,
  dashboard,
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
  key,
  send,
  model,
  clear,
  compact,
  plan,
  execute,
  diff,
  get,
  verbose,
  invite,
  kick,
  sendFiles,
  answer,
  follow,
  terminal,
  download,
  allow,
  deny,
  choose,
  confirmSend,
  draftReply,
  personalSettings,
  ...BRIDGE_TOOLS,
];
