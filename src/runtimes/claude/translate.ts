import { type Change, type Checkpoint, changeOf } from './checkpoint.js';
import { explainFailure } from './failures.js';
import { followConversation } from './gaps.js';
import type { Arrival, HookOf } from './hooks.js';
import type { Dequeue } from './prompt-queue.js';
import { followsDequeue, noteDequeuesBefore, takeOpeners } from './prompt-queue.js';
import { promptDigest, unwrapPastes } from './prose.js';
import { closeRequests, dropToolsOf, endTool, openRequest, startTool } from './tools.js';
import { addPiece, endOf, endTurn, endWithoutStop, enterTurn, stopTurn } from './turns.js';
import { setModel } from './usage.js';

/** Claude Code submits these itself, when background work ends or another agent writes. */
const MACHINE_PROMPT = /^\s*<(task-notification|teammate-message|cross-session-message|channel)[\s>]/;

/** What one hook means. Pure: the same checkpoint and arrival always give the same result. */
export function translate(
  checkpoint: Checkpoint,
  arrival: Arrival,
  cwd: string,
  dequeues: Dequeue[] = [],
): Change {
  return changeOf(checkpoint, (change) => {
    if (followsDequeue(checkpoint, arrival.hook)) noteDequeuesBefore(change, arrival.at, dequeues);
    apply(change, arrival, cwd);
  });
}

function apply(change: Change, arrival: Arrival, cwd: string): void {
  const { hook } = arrival;
  const { state } = change;
  const isMain = !hook.agent_id;
  if (isMain && hook.permission_mode) state.planning = hook.permission_mode === 'plan';

  switch (hook.hook_event_name) {
    case 'SessionStart':
      if (isMain) startSession(change, { ...arrival, hook });
      break;

    case 'UserPromptSubmit':
      if (isMain) takePrompt(change, { ...arrival, hook });
      break;

    case 'MessageDisplay':
      if (isMain) addPiece(change, { ...arrival, hook });
      break;

    case 'PreToolUse':
      if (isMain) enterTurn(change, arrival);
      startTool(change, { ...arrival, hook }, cwd);
      break;

    case 'PermissionRequest':
      if (isMain && state.hasGap) enterTurn(change, arrival);
      openRequest(change, { ...arrival, hook }, cwd);
      break;

    case 'PostToolUse':
      endTool(change, hook.tool_use_id, 'done', hook.tool_response);
      break;

    case 'PostToolUseFailure':
      endTool(change, hook.tool_use_id, 'failed', hook.error);
      break;

    case 'PostToolBatch':
      // A denied call ends with no hook of its own.
      for (const call of hook.tool_calls) endTool(change, call.tool_use_id, 'failed', call.tool_response);
      if (isMain && state.turn) {
        // The model is called again, and queued prompts go with the results.
        state.turn.lastSaid = undefined;
        state.turn.sendsResults = true;
        state.queuedAt = undefined;
      }
      break;

    case 'Stop':
      if (isMain) stopTurn(change, { ...arrival, hook });
      break;

    case 'StopFailure':
      if (isMain) failTurn(change, { ...arrival, hook });
      else dropToolsOf(change, hook.agent_id);
      break;

    case 'SubagentStop':
      if (!isMain) dropToolsOf(change, hook.agent_id);
      break;

    case 'PostCompact':
      if (isMain) state.compactions += 1;
      break;
  }
}

function startSession(change: Change, { hook, claudePid }: Arrival<HookOf<'SessionStart'>>): void {
  const { state } = change;
  state.pid = claudePid;
  if (state.phase === 'launched') state.phase = 'started';
  if (hook.model) setModel(change, hook.model);
  if (state.formerPid === claudePid) state.formerPid = undefined;
  if (state.conversation?.id === hook.session_id) return;

  closeRequests(change, 'withdrawn', (request) => !request.agentId);
  endWithoutStop(change);
  followConversation(change, { id: hook.session_id, transcript: hook.transcript_path });
  state.hasGap = undefined;
}

function takePrompt(change: Change, arrival: Arrival<HookOf<'UserPromptSubmit'>>): void {
  const { state } = change;
  const text = unwrapPastes(arrival.hook.prompt);
  const digest = promptDigest(text);
  // The transcript is written a moment later. If a kill comes first, the thread must hear that it is lost.
  if (state.conversation) state.conversation.prompted = true;

  const alike = state.sent.filter((sent) => sent.digest === digest && sent.fate !== 'arrived');
  const own = alike.findLast((sent) => sent.fate === 'unknown') ?? alike[0];
  const isLate = own?.fate === 'queued';
  if (own) own.fate = 'arrived';
  else if (!MACHINE_PROMPT.test(text)) change.events.push({ kind: 'prompt.typed', text });

  // A queued prompt carries the id of the turn that it waits behind. Its own turn begins with its first words.
  const promptId = arrival.hook.prompt_id;
  const isBehindOpener = promptId !== undefined && state.queue.some((queued) => queued.promptId === promptId);
  if (isBehindOpener) enterTurn(change, arrival);

  if (endOf(state, promptId) || (state.turn && state.turn.promptId === promptId)) {
    state.queuedAt = arrival.at;
    state.queue.push({ digest, at: arrival.at, inputId: own?.inputId, misses: 0 });
    return;
  }
  // Only a prompt whose hook was put off shares its turn. Other openers were interrupted before their first words.
  if (!isLate) takeOpeners(state);
  enterTurn(change, arrival, own?.inputId);
}

function failTurn(change: Change, arrival: Arrival<HookOf<'StopFailure'>>): void {
  const { hook } = arrival;
  const error = explainFailure(hook.error, hook.last_assistant_message ?? '');

  // Claude Code does not wait for this hook, so the next turn may have begun.
  if (
    change.state.turn &&
    change.state.turn.promptId !== hook.prompt_id &&
    endOf(change.state, hook.prompt_id)
  ) {
    change.events.push({ kind: 'notice', level: 'error', text: error });
    return;
  }
  if (change.state.turn?.stop) endTurn(change, { outcome: 'done' });
  enterTurn(change, arrival);
  endTurn(change, { outcome: 'failed', error });
}
