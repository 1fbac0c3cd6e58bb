import { createHash } from 'node:crypto';
import type { EventOf } from '../../domain/events.js';
import type { Change, OpenRequest, Tool } from './checkpoint.js';
import { grantsOf } from './grants.js';
import type { Arrival, HookOf } from './hooks.js';
import { requestOf } from './requests.js';
import { stepOutput, stepTitle } from './steps.js';

export function startTool(change: Change, { hook, at }: Arrival<HookOf<'PreToolUse'>>, cwd: string): void {
  const tool: Tool = {
    id: hook.tool_use_id,
    name: hook.tool_name,
    title: stepTitle(hook.tool_name, hook.tool_input, cwd),
    inputDigest: digestOf(hook.tool_input),
    agentId: hook.agent_id,
    startedAt: at,
  };
  change.state.tools.push(tool);
  // A subagent may outlive the turn, which would leave its step running for ever. It is told when it ends.
  if (!tool.agentId) tellStep(change, tool, 'running');
}

export function endTool(change: Change, id: string, status: 'done' | 'failed', response?: unknown): void {
  const tool = change.state.tools.find((known) => known.id === id);
  if (!tool) return;

  // It ran, or was refused, so its dialog was answered.
  closeRequests(change, 'terminal', (request) => request.toolId === id);
  change.state.tools = change.state.tools.filter((known) => known !== tool);
  tellStep(change, tool, status, stepOutput(response));
}

/** Ends what a subagent, or with no id the main agent, left unfinished. */
export function dropToolsOf(change: Change, agentId: string | undefined, how: How = 'withdrawn'): void {
  closeRequests(change, how, (request) => request.agentId === agentId);
  for (const tool of change.state.tools) {
    if (tool.agentId === agentId) endTool(change, tool.id, 'failed');
  }
}

export function openRequest(
  change: Change,
  arrival: Arrival<HookOf<'PermissionRequest'>>,
  cwd: string,
): void {
  const { id, at, hook, hookPid } = arrival;
  const grants = grantsOf(hook.permission_suggestions ?? []);
  const request = requestOf(arrival, grants, cwd);

  // The payload has no tool_use_id, and a hook of the user's may have changed the input.
  const candidates = change.state.tools.filter(
    (tool) => tool.agentId === hook.agent_id && tool.name === hook.tool_name && !tool.asked,
  );
  const digest = digestOf(hook.tool_input);
  const tool = candidates.find((known) => known.inputDigest === digest) ?? candidates.at(-1);
  if (tool) tool.asked = true;

  closeDialog(change, 'withdrawn');
  change.state.requests.push({
    id,
    type: request.type,
    at,
    hookPid,
    agentId: hook.agent_id,
    toolId: tool?.id,
    input: request.type === 'approval' ? undefined : hook.tool_input,
    grants,
  });
  change.events.push({ kind: 'request.opened', requestId: id, request });
}

export type How = EventOf<'request.closed'>['how'];

export function closeRequests(change: Change, how: How, matches: (request: OpenRequest) => boolean): void {
  for (const request of change.state.requests.filter(matches)) {
    change.state.requests = change.state.requests.filter((open) => open !== request);
    change.events.push({ kind: 'request.closed', requestId: request.id, how });
  }
}

export function closeDialog({ state, events }: Change, how: How): void {
  if (state.dialog) events.push({ kind: 'request.closed', requestId: state.dialog.id, how });
  state.dialog = undefined;
}

function tellStep({ state, events }: Change, tool: Tool, status: EventOf<'step'>['status'], output?: string) {
  if (!state.turn) return;
  events.push({ kind: 'step', turnId: state.turn.id, stepId: tool.id, title: tool.title, status, output });
}

function digestOf(input: unknown): string {
  return createHash('sha256').update(JSON.stringify(input)).digest('base64url');
}
