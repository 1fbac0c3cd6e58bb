import type { Command } from '../command.js';
import { capturePane } from './capture-pane.js';
import { listSessions } from './list-sessions.js';
import { notify } from './notify.js';
import { sendKeys } from './send-keys.js';
import { startSession } from './start-session.js';
import { stopSession } from './stop-session.js';
import { waitForOutput } from './wait-for-output.js';
import { workspaceStatus } from './workspace-status.js';

/** The only verbs that the bridge reaches. Each is the MCP tool of its name, and answers with `data`. */
export const BRIDGE_TOOLS: readonly Command[] = [
  workspaceStatus,
  listSessions,
  capturePane,
  sendKeys,
  startSession,
  waitForOutput,
  stopSession,
  notify,
];
