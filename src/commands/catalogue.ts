import { BRIDGE_TOOLS } from './bridge/tools.js';
import type { Command } from './command.js';
import { allow, choose, confirmSend, deny } from './personal/by-code.js';
import { draftReply } from './personal/draft-reply.js';
import { personalSettings } from './personal/settings.js';
import { answer } from './verbs/answer.js';
import { clear } from './verbs/clear.js';
import { compact } from './verbs/compact.js';
import { dashboard } from './verbs/dashboard.js';
import { diff } from './verbs/diff.js';
import { doctor } from './verbs/doctor.js';
import { end } from './verbs/end.js';
import { execute } from './verbs/execute.js';
import { follow } from './verbs/follow.js';
import { get } from './verbs/get.js';
import { invite, kick } from './verbs/guests.js';
import { help } from './verbs/help.js';
import { inspect } from './verbs/inspect.js';
import { interrupt } from './verbs/interrupt.js';
import { key } from './verbs/key.js';
import { model } from './verbs/model.js';
import { pause } from './verbs/pause.js';
import { plan } from './verbs/plan.js';
import { download, terminal } from './verbs/raw-views.js';
import { resume } from './verbs/resume.js';
import { screen } from './verbs/screen.js';
import { send, sendFiles } from './verbs/send.js';
import { sessions } from './verbs/sessions.js';
import { start } from './verbs/start.js';
import { status } from './verbs/status.js';
import { stop } from './verbs/stop.js';
import { supervise } from './verbs/supervise.js';
import { verbose } from './verbs/verbose.js';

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
