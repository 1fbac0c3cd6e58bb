// An MCP server's form. Unlike a permission's dialog, it shows at the terminal only after its hook has ended.

import { z } from 'zod';
import type { Answer } from '../../domain/request.js';
import { type Elicitation, formFor, linkFor, resultFor } from '../kit/elicitation.js';
import type { RuntimeContext } from '../kit/runtime.js';
import type { Change, OpenRequest } from './checkpoint.js';
import type { Arrival, Entry } from './inbox.js';

const storedSchema = z.object({
  server: z.string(),
  message: z.string(),
  schema: z.unknown().optional(),
  url: z.string().optional(),
});

/** Whether this is a form that no card can show, or whose only reader sits at the terminal. */
export async function isFormForTerminal(
  { arrival, changedHook }: Entry,
  { session, panes }: RuntimeContext,
): Promise<boolean> {
  if (arrival?.hook.hook_event_name !== 'Elicitation') return changedHook === 'Elicitation';
  if (!formFor(elicitationOf(arrival.hook))) return true;
  return !session.origin && (await panes.survey()).some(({ attached }) => attached > 0);
}

export function openForm({ state, emit }: Change, { id, at, hook, hookPid }: Arrival<'Elicitation'>): void {
  const elicitation = elicitationOf(hook);
  const request = formFor(elicitation);
  if (!request) return;

  // The payload names no call. If only one can be meant, the form ends with it, as when its server gives up.
  const prefix = `mcp__${elicitation.server.replace(/[^\w-]/g, '_')}__`;
  const calls = state.tools.filter(({ name }) => name.startsWith(prefix));
  const call = calls.length === 1 ? calls[0] : undefined;
  const about = { toolId: call?.id, agentId: call?.agentId ?? hook.agent_id };
  state.requests.push({ id, type: 'form', at, hookPid, ...about, input: { ...elicitation }, grants: [] });
  for (const link of linkFor(elicitation)) emit(link);
  emit({ kind: 'request.opened', requestId: id, request });
}

export function formResultOf({ input }: OpenRequest, answer: Answer): object {
  return resultFor(storedSchema.parse(input), answer);
}

function elicitationOf(hook: Arrival<'Elicitation'>['hook']): Elicitation {
  return {
    server: hook.mcp_server_name,
    message: hook.message,
    schema: hook.requested_schema,
    url: hook.url,
  };
}
