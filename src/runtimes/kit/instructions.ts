import type { RuntimeContext } from './runtime.js';

const SEND_FILE =
  'To send them a file from the workspace, call the `notify` tool of the `hero` MCP server with `file`.';
const NAME_FILE =
  'To give them a file from the workspace, name its path. They fetch it by sending `!get <path>`.';

/** What an agent is told about its reader, beside the user's own instructions. Nothing if it has no thread. */
export function instructionsFor(
  { origin }: RuntimeContext['session'],
  hasBridge: boolean,
): string | undefined {
  if (!origin) return undefined;
  return [
    'While Hero runs this session, the user reads it in a Slack thread, often on a phone.',
    'They see your messages, but not your terminal or what your tools print.',
    'Put the result or your question first, and keep it short. Avoid wide tables and long listings.',
    hasBridge ? SEND_FILE : NAME_FILE,
  ].join('\n');
}
