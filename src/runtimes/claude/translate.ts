import stripAnsi from 'strip-ansi';
import type { PathRules } from '../../host/sandbox/path-rules.js';
import { errorInWords } from '../kit/plain-words.js';
import type { Change } from './checkpoint.js';
import { openForm } from './forms.js';
import type { Arrival } from './inbox.js';
import { isMachinePrompt } from './prompt-author.js';
import {
  type Dequeue,
  followsDequeue,
  noteDequeuesBefore,
  promptDigest,
  takeOpeners,
  unwrapPastes,
} from './prompt-queue.js';
import { setModel } from './transcript.js';
import {
  addPiece,
  closeRequests,
  dropToolsOf,
  endOf,
  endTool,
  endTurn,
  endWithoutStop,
  enterTurn,
  followConversation,
  openRequest,
  startTool,
  stopTurn,
} from './turns.js';

const SAID_LENGTH = 500;

const LOGIN =
  "Claude Code's login has expired, or its API key was refused. On Hero's machine, run `claude` and `/login`, or fix the key. Then `!stop` this session and send your message again. If sessions keep losing the login that they share, give Hero a token from `claude setup-token` as `CLAUDE_CODE_OAUTH_TOKEN`.";
const USAGE_LIMIT =
  "The account's usage limit is reached. Send your message again when it resets, or try another model with `!model`.";
const BILLING = 'The account is out of credit. Add some, then send your message again.';
const RATE_LIMIT = "The model's rate limit was hit. Wait a minute, then send your message again.";
const OVERLOAD =
  'The model is overloaded, or cannot be reached. Send your message again in a moment, or try another model with `!model`.';
const TOO_LONG =
  'The conversation is too long for the model. Use `!compact` or `!clear`, then send your message again.';
const NO_MODEL = 'That model does not exist, or this account cannot use it. Choose another with `!model`.';
const OTHER =
  'The request to the model failed. Send your message again; if it keeps failing, `!clear` starts afresh.';

/** Applies what one hook means. It changes nothing but `change`. */
export function translate(
  change: Change,
  arrival: Arrival,
  cwd: string,
  dequeues: Dequeue[] = [],
  sandbox?: PathRules,
): void {
  const { hook } = arrival;
  const { state } = change;
  const isMain = !hook.agent_id;
  if (followsDequeue(state, hook)) noteDequeuesBefore(change, arrival, dequeues);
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
      openRequest(change, { ...arrival, hook }, cwd, sandbox);
      break;

    case 'Elicitation':
      openForm(change, { ...arrival, hook });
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

function startSession(change: Change, { hook, claudePid, at }: Arrival<'SessionStart'>): void {
  const { state } = change;
  state.pid = claudePid;
  if (state.phase === 'launched') state.phase = 'started';
  if (hook.model) setModel(change, hook.model);
  if (state.formerPid === claudePid) state.formerPid = undefined;
  if (state.conversation?.id === hook.session_id) return;

  closeRequests(change, 'withdrawn', (request) => !request.agentId);
  endWithoutStop(change);
  followConversation(change, { id: hook.session_id, transcript: hook.transcript_path, since: at });
  state.hasGap = undefined;
}

function takePrompt(change: Change, arrival: Arrival<'UserPromptSubmit'>): void {
  const { state } = change;
  const text = unwrapPastes(arrival.hook.prompt);
  const digest = promptDigest(text);
  // The transcript is written a moment later. If a kill comes first, the thread must hear that it is lost.
  if (state.conversation) state.conversation.prompted = true;

  const alike = state.sent.filter((sent) => sent.digest === digest && sent.status !== 'arrived');
  const own = alike.findLast((sent) => sent.status === 'unknown') ?? alike[0];
  const isLate = own?.status === 'queued';
  if (own) own.status = 'arrived';
  else if (arrival.author === 'schedule') change.emit({ kind: 'prompt.typed', text, scheduled: true });
  else if (arrival.author !== 'program' && !isMachinePrompt(text))
    change.emit({ kind: 'prompt.typed', text });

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
  enterTurn(change, arrival, own?.inputId).prompt = { at: arrival.at, digest };
}

function failTurn(change: Change, arrival: Arrival<'StopFailure'>): void {
  const { hook } = arrival;
  const { state, emit } = change;
  const error = explainFailure(hook.error, hook.last_assistant_message ?? '');

  // Claude Code does not wait for this hook, so the next turn may have begun.
  if (state.turn && state.turn.promptId !== hook.prompt_id && endOf(state, hook.prompt_id)) {
    emit({ kind: 'notice', level: 'error', text: error });
    return;
  }
  if (state.turn?.stop) endTurn(change, { outcome: 'done' });
  enterTurn(change, arrival);
  endTurn(change, { outcome: 'failed', error });
}

/** What went wrong and the way out, then Claude Code's own words, which may say when a limit resets. */
function explainFailure(code: string | undefined, said: string): string {
  const words = errorInWords(stripAnsi(said)).trim().slice(0, SAID_LENGTH);
  return words ? `${adviceFor(code, words)}\nClaude Code said: ${words}` : adviceFor(code, words);
}

function adviceFor(code: string | undefined, words: string): string {
  if (code === 'authentication_failed' || code === 'oauth_org_not_allowed') return LOGIN;
  if (code === 'billing_error') return BILLING;
  // A subscription's limit has the same code as a passing one.
  if (/(?<!not your )usage limit|(hit|reached) your .{0,30}limit|out of .{0,20}usage/i.test(words))
    return USAGE_LIMIT;
  if (code === 'rate_limit') return RATE_LIMIT;
  if (code === 'server_error' || code === 'overloaded') return OVERLOAD;
  if (code === 'model_not_found') return NO_MODEL;
  return /prompt is too long/i.test(words) ? TOO_LONG : OTHER;
}
