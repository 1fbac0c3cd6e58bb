import { createHash } from 'node:crypto';
import type { Draft, EventOf } from '../../domain/events.js';
import type { PathRules } from '../../host/sandbox/path-rules.js';
import { remember } from '../kit/checkpoint.js';
import { type ClosedHow, warning } from '../kit/runtime.js';
import {
  type Change,
  type Checkpoint,
  type ConversationStart,
  conversationOf,
  type Message,
  type OpenRequest,
  RECENT,
  type Tool,
  type Turn,
} from './checkpoint.js';
import { grantSchema } from './grants.js';
import type { Arrival } from './inbox.js';
import { emitRead, takeOpeners } from './prompt-queue.js';
import { requestOf, stepOutput, stepTitle } from './tool-calls.js';

export type Ending = Pick<EventOf<'turn.ended'>, 'outcome' | 'error'>;

/** How the turn of that prompt ended, if it has. */
export function endOf(state: Checkpoint, promptId: string | undefined) {
  return state.endedPrompts.findLast((prompt) => prompt.id === promptId);
}

/**
 * The turn that a hook belongs to. Queued prompts and background work start one with no hook of its own.
 * `inputId` is the input that this hook submits.
 */
export function enterTurn(change: Change, { id, at, hook }: Arrival, inputId?: number): Turn {
  const { state } = change;
  const isNewPrompt = hook.prompt_id !== state.turn?.promptId && !endOf(state, hook.prompt_id);
  if (state.turn && hook.prompt_id && isNewPrompt) {
    // An interrupt fires no hook, so the next prompt may be the first sign of it. But prompts that leave the
    // queue together have an id each, and share one turn.
    if (state.turn.underway) endWithoutStop(change);
    else state.turn.promptId = hook.prompt_id;
  }

  if (!state.turn) for (const opener of takeOpeners(state)) emitRead(change, opener.inputId);
  emitRead(change, inputId);
  if (!state.turn) {
    state.queuedAt = undefined;
    state.turn = { id, promptId: hook.prompt_id, startedAt: at, unfinished: [] };
    change.emit({ kind: 'turn.started', turnId: id });
  }
  if (hook.hook_event_name !== 'UserPromptSubmit') state.turn.underway = true;
  return state.turn;
}

/** A turn that has had its Stop is done, whatever ends the wait for its pieces. */
export function endTurn(change: Change, otherwise: Ending): void {
  const { state } = change;
  const { turn } = state;
  if (!turn) return;

  const ending: Ending = turn.stop ? { outcome: 'done' } : otherwise;
  if (turn.stop) emitFromStop(change, turn, turn.stop);
  for (const message of turn.unfinished) emitMessage(change, turn, message.id, textSoFar(message));
  // An Escape in a dialog refuses it. Any other end of the turn leaves it unanswered.
  dropToolsOf(change, undefined, ending.outcome === 'interrupted' ? 'terminal' : 'withdrawn');
  change.emit({ kind: 'turn.ended', turnId: turn.id, ...ending });
  if (turn.promptId)
    remember(state.endedPrompts, { id: turn.promptId, stopped: ending.outcome === 'done' }, RECENT);
  state.turn = undefined;
}

/** Only an interrupt ends a turn with no hook, unless hooks are missing. The transcript then reports an interrupt. */
export function endWithoutStop(change: Change): void {
  endTurn(change, { outcome: change.state.turn?.hasGap ? 'done' : 'interrupted' });
}

/** Pieces of a message arrive in any order, and even after the Stop that carries the whole. */
export function addPiece(change: Change, arrival: Arrival<'MessageDisplay'>): void {
  const { state } = change;
  const { message_id: id, prompt_id: promptId, index, final, delta } = arrival.hook;
  if (state.emittedMessages.includes(id)) return;

  // New words after a Stop are real: a Stop hook of the user's can make the model go on.
  const ended = endOf(state, promptId);
  const isLate = ended && (!ended.stopped || state.lastAnswer.includes(delta.trim()));
  if (isLate && state.turn?.promptId !== promptId) return;

  const turn = enterTurn(change, arrival);
  let message = turn.unfinished.find((known) => known.id === id);
  if (!message) {
    message = { id, pieces: [] };
    turn.unfinished.push(message);
  }
  message.pieces = [...message.pieces.filter((piece) => piece.index !== index), { index, text: delta }];
  message.pieces.sort((one, other) => one.index - other.index);
  if (final) message.count = index + 1;
  if (message.pieces.length === message.count) emitMessage(change, turn, id, textSoFar(message));
  endIfAnswered(change, turn);
}

/** Stop carries only a message's last text block, so the turn ends when the message's pieces are all here. */
export function stopTurn(change: Change, arrival: Arrival<'Stop'>): void {
  const answer = arrival.hook.last_assistant_message?.trim() ?? '';
  if (!answer && !change.state.turn) return;

  // A second Stop shows that the first will get no more pieces.
  if (change.state.turn?.stop) endTurn(change, { outcome: 'done' });
  const turn = enterTurn(change, arrival);
  turn.stop = { id: arrival.id, at: arrival.at, answer };
  endIfAnswered(change, turn);
}

function endIfAnswered(change: Change, turn: Turn): void {
  if (!turn.stop || turn.unfinished.length > 0) return;
  if ((turn.lastSaid ?? '').endsWith(turn.stop.answer)) endTurn(change, { outcome: 'done' });
}

/** Makes do with Stop's own copy of whatever pieces are still missing. */
function emitFromStop(change: Change, turn: Turn, { id, answer }: NonNullable<Turn['stop']>): void {
  const isWhole = turn.unfinished.length === 0 && turn.lastSaid?.endsWith(answer);
  change.state.lastAnswer = isWhole ? '' : answer;

  const overtaken = turn.unfinished.findLast(({ pieces }) =>
    pieces.every((piece) => answer.includes(piece.text.trim())),
  );
  const newest = turn.unfinished.at(-1);
  const joined = newest && !overtaken ? joinAtOverlap(textSoFar(newest), answer) : undefined;
  if (newest && joined) newest.pieces = [{ index: 0, text: joined }];
  else if (overtaken || !turn.lastSaid?.endsWith(answer)) {
    for (const earlier of turn.unfinished) {
      if (earlier !== overtaken) emitMessage(change, turn, earlier.id, textSoFar(earlier));
    }
    emitMessage(change, turn, overtaken?.id ?? id, answer);
  }
}

/** The pieces may have reached into the message's last block. */
function joinAtOverlap(start: string, lastBlock: string): string | undefined {
  const text = start.trimEnd();
  for (let at = text.indexOf('\n') + 1; at > 0; at = text.indexOf('\n', at) + 1) {
    if (lastBlock.startsWith(text.slice(at))) return text.slice(0, at) + lastBlock;
  }
  return undefined;
}

export function draftOf({ turn }: Checkpoint): Draft | undefined {
  const message = turn?.unfinished.at(-1);
  const text = message && textSoFar(message);
  return turn && message && text
    ? { type: 'message', turnId: turn.id, messageId: message.id, text }
    : undefined;
}

function emitMessage(change: Change, turn: Turn, messageId: string, text: string): void {
  turn.unfinished = turn.unfinished.filter((message) => message.id !== messageId);
  remember(change.state.emittedMessages, messageId, RECENT);

  const markdown = text.trimEnd();
  if (!markdown) return;
  turn.lastSaid = markdown;
  change.emit({ kind: 'message', turnId: turn.id, messageId, markdown });
}

/** Up to the first missing piece. */
function textSoFar({ pieces }: Message): string {
  return pieces
    .filter((piece, place) => piece.index === place)
    .map((piece) => piece.text)
    .join('');
}

/** For a conversation that began in the gap, as with `/clear`. */
export function followConversation({ state }: Change, found: ConversationStart): void {
  if (state.conversation?.id === found.id) return;
  if (state.conversation) state.forkOf = state.wasMirrored = undefined;
  state.conversation = conversationOf(found);
}

export function forgetConversation({ state, emit }: Change): void {
  if (state.conversation?.prompted || state.forkOf)
    emit(warning('Claude Code no longer has the earlier conversation, so it starts a new one.'));
  state.conversation = undefined;
  state.forkOf = state.wasMirrored = undefined;
}

export function startTool(change: Change, { hook, at }: Arrival<'PreToolUse'>, cwd: string): void {
  const tool: Tool = {
    id: hook.tool_use_id,
    name: hook.tool_name,
    title: stepTitle(hook.tool_name, hook.tool_input, cwd),
    inputDigest: digestOf(hook.tool_input),
    agentId: hook.agent_id,
    startedAt: at,
  };
  change.state.tools.push(tool);
  // A subagent may outlive the turn, which would leave its step running for ever. It is reported when it ends.
  if (!tool.agentId) emitStep(change, tool, 'running');
}

export function endTool(change: Change, id: string, status: 'done' | 'failed', response?: unknown): void {
  const tool = change.state.tools.find((known) => known.id === id);
  if (!tool) return;

  // It ran, or was refused, so its dialog was answered.
  closeRequests(change, 'terminal', (request) => request.toolId === id);
  change.state.tools = change.state.tools.filter((known) => known !== tool);
  emitStep(change, tool, status, stepOutput(response, tool.name));
}

/** Ends what a subagent, or with no id the main agent, left unfinished. */
export function dropToolsOf(change: Change, agentId: string | undefined, how: ClosedHow = 'withdrawn'): void {
  closeRequests(change, how, (request) => request.agentId === agentId);
  for (const tool of change.state.tools) {
    if (tool.agentId === agentId) endTool(change, tool.id, 'failed');
  }
}

export function openRequest(
  change: Change,
  arrival: Arrival<'PermissionRequest'>,
  cwd: string,
  sandbox?: PathRules,
): void {
  const { id, at, hook, hookPid } = arrival;
  // Parsing drops each suggestion's `destination`, often a settings file.
  const grants = (hook.permission_suggestions ?? []).flatMap(
    (each) => grantSchema.safeParse(each).data ?? [],
  );
  const request = requestOf(arrival, grants, cwd, sandbox);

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
  change.emit({ kind: 'request.opened', requestId: id, request });
}

export function closeRequests(
  change: Change,
  how: ClosedHow,
  matches: (request: OpenRequest) => boolean,
): void {
  for (const request of change.state.requests.filter(matches)) {
    change.state.requests = change.state.requests.filter((open) => open !== request);
    change.emit({ kind: 'request.closed', requestId: request.id, how });
  }
}

export function closeDialog({ state, emit }: Change, how: ClosedHow): void {
  if (state.dialog) emit({ kind: 'request.closed', requestId: state.dialog.id, how });
  state.dialog = undefined;
}

function emitStep({ state, emit }: Change, tool: Tool, status: EventOf<'step'>['status'], output?: string) {
  if (!state.turn) return;
  emit({ kind: 'step', turnId: state.turn.id, stepId: tool.id, title: tool.title, status, output });
}

function digestOf(input: unknown): string {
  return createHash('sha256').update(JSON.stringify(input)).digest('base64url');
}
