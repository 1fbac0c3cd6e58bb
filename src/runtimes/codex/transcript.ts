import stripAnsi from 'strip-ansi';
import { z } from 'zod';
import { remember } from '../kit/checkpoint.js';
import { errorInWords } from '../kit/plain-words.js';
import { type TurnOutcome, warning } from '../kit/runtime.js';
import { type Change, type CodexRecorder, closeRequests, NO_TURN, type State } from './checkpoint.js';
import { CLIENT_PREFIX, markDelivered, settleUnread } from './outbox.js';
import { type Item, seemsCutOff, type Turn, type TurnError, textOf } from './protocol.js';
import { refusedHostOf, stepOf, unwrapCommand } from './steps.js';

/** How many of a turn's item ids the checkpoint keeps. All before them count as reported. */
const EMITTED_ITEMS_KEPT = 200;

const RATE_LIMIT = 'Codex is being rate limited. Wait a minute, then reply to go on.';
const USAGE_LIMIT =
  'Codex has reached its usage limit. Reply once it resets, raise the limit, or switch with `!model`.';
const OVERLOAD = 'The model is overloaded. Reply in a few minutes to try again, or switch with `!model`.';
const LOGIN =
  "Codex's login has expired, or its API key is wrong. Run `codex login` on Hero's machine or fix the key, " +
  'then `!stop` and reply to go on.';
const UNREACHABLE =
  "Codex cannot reach its model. Check the network on Hero's machine, then reply to try again.";

/** By Codex's name for the error, or by the HTTP status that it passes on. */
const EXPLANATIONS = new Map<string | number, string>([
  ['rateLimitExceeded', RATE_LIMIT],
  [429, RATE_LIMIT],
  ['usageLimitExceeded', USAGE_LIMIT],
  ['apiKeySpendLimitExceeded', USAGE_LIMIT],
  ['projectSpendLimitExceeded', USAGE_LIMIT],
  ['organizationSpendLimitExceeded', USAGE_LIMIT],
  ['serverOverloaded', OVERLOAD],
  ['internalServerError', OVERLOAD],
  [503, OVERLOAD],
  [529, OVERLOAD],
  ['unauthorized', LOGIN],
  [401, LOGIN],
  ['contextWindowExceeded', 'The conversation no longer fits the model. Use `!compact` or `!clear`.'],
  ['modelNotFound', 'Codex cannot use this model. Choose another with `!model`.'],
  ['httpConnectionFailed', UNREACHABLE],
  ['responseStreamConnectionFailed', UNREACHABLE],
  ['responseStreamDisconnected', UNREACHABLE],
]);

const causeSchema = z.union([
  z.string(),
  z
    .record(z.string(), z.object({ httpStatusCode: z.number().nullish() }))
    .transform((info) => Object.values(info)[0]?.httpStatusCode ?? Object.keys(info)[0]),
]);

type OpenTurn = NonNullable<State['turn']>;

/** Reports a thread's turns. Live events and history both come through here, and overlap without harm. */
export class Transcript {
  /** Turns reported to their end from history, whose live events may still be on their way. */
  private readonly replayed = new Set<string>();
  private unfinished: { messageId: string; text: string } | undefined;
  private retryReportedIn: string | undefined;
  /** The turn that Hero has asked Codex to interrupt. */
  interrupting: string | undefined;

  constructor(private readonly recorder: CodexRecorder) {}

  /** Reports what is new in a turn from history. */
  replay(turn: Turn): void {
    const [first] = turn.items;
    this.turnStarted(turn.id, (first?.type === 'userMessage' && first.clientId) || undefined);
    for (const item of this.notEmitted(turn)) {
      if (item.status === 'inProgress') this.itemStarted(turn.id, item);
      else this.itemCompleted(turn.id, item);
    }
    if (turn.status === 'inProgress') return;

    this.turnEnded(turn, seemsCutOff(turn));
    this.replayed.add(turn.id);
  }

  /** For a turn that the session has already given up as lost: what is left of it becomes a turn of its own. */
  replayRest(turn: Turn): void {
    const rest = this.notEmitted(turn).filter((item) => item.type !== 'userMessage');
    this.recorder.update((change) => {
      const { state, emit } = change;
      if (!state.turn) return;
      state.turn.running = {};
      if (rest.length > 0) {
        state.turn.emittedAs = `${turn.id}-${state.launch}`;
        emit({ kind: 'turn.started', turnId: state.turn.emittedAs });
        return;
      }
      for (const item of turn.items)
        if (item.type === 'userMessage' && isOwn(item.clientId)) markDelivered(state, item.clientId);
      forgetTurn(change, turn.id, 'lost');
    });
    if (rest.length > 0) this.replay(turn);
  }

  /** Goes on from the end of the history, for a checkpoint that no longer says what has been reported. */
  skipTo(turns: Turn[]): void {
    const shown = this.recorder.context.session.turnId;
    const last = turns.at(-1);
    const open = last?.status === 'inProgress' || last?.id === shown ? last : undefined;
    this.recorder.update(({ state, emit }) => {
      if (shown && shown !== open?.id) emit({ kind: 'turn.ended', turnId: shown, outcome: 'lost' });
      state.lastTurnId = turns.at(open ? -2 : -1)?.id ?? NO_TURN;
      if (!open) return;
      const emitted = open.items.slice(-EMITTED_ITEMS_KEPT).map(({ id }) => id);
      state.turn = { id: open.id, emittedAs: open.id, emitted, running: {} };
      if (open.id !== shown) emit({ kind: 'turn.started', turnId: open.id });
    });
  }

  /** `firstClientId` is that of the message with which the history shows the turn to begin. */
  turnStarted(id: string, firstClientId?: string): void {
    const { turn, lastTurnId } = this.recorder.state;
    if (turn?.id === id || lastTurnId === id || this.replayed.has(id)) return;
    if (turn) this.turnEnded({ id: turn.id, status: 'interrupted', items: [] });

    this.recorder.update((change) => {
      const { state, emit } = change;
      // Replies are held while a plan is open, so only one that was left over, or the terminal, can begin a turn.
      const how = state.outbox.length > 0 ? 'withdrawn' : 'terminal';
      closeRequests(change, how, ({ source }) => source === 'plan');
      const opener = state.outbox.find(({ taken }) => taken?.turnId === id && taken.first);
      const openedBy = firstClientId ?? opener?.clientId;
      state.turn = { id, emittedAs: id, emitted: [], running: {}, openedBy };
      emitRead(change, openedBy);
      emit({ kind: 'turn.started', turnId: id });
    });
  }

  itemStarted(turnId: string, item: Item): void {
    const open = this.recorder.state.turn;
    if (open?.id !== turnId || open.emitted.includes(item.id) || item.id in open.running) return;
    if (item.type === 'agentMessage' && !open.isReview) {
      this.keepDraft();
      this.unfinished = { messageId: item.id, text: item.text };
    }

    const title = stepOf(item, this.recorder.context.session.cwd)?.title;
    if (title === undefined) return;
    this.inTurn((turn, change) => {
      emitTypedCommand(change, item);
      turn.running[item.id] = title;
      change.emit({ kind: 'step', turnId: turn.emittedAs, stepId: item.id, title, status: 'running' });
    });
  }

  /** A message whose start was missed shows no draft, since its first words are gone. */
  delta(itemId: string, text: string): void {
    const { turn } = this.recorder.state;
    if (!turn || this.unfinished?.messageId !== itemId) return;
    this.unfinished.text += text;
    // A draft must not overtake what comes before it.
    if (this.recorder.hasBacklog) return;
    this.recorder.context.draft({ type: 'message', turnId: turn.emittedAs, ...this.unfinished });
  }

  itemCompleted(turnId: string, item: Item): void {
    const open = this.recorder.state.turn;
    if (open?.id !== turnId || open.emitted.includes(item.id)) return;

    this.inTurn((turn, change) => {
      remember(turn.emitted, item.id, EMITTED_ITEMS_KEPT);
      if (item.type === 'enteredReviewMode' && !turn.isReview) enterReview(change, turn);
      // A review's prompt is Codex's own, and its message repeats its result.
      if (item.type === 'userMessage' && !turn.isReview) emitPrompt(change, turn, item);
      if (item.type === 'agentMessage' && !turn.isReview) emitMessage(change, turn, item.id, item.text);
      if (item.type === 'exitedReviewMode') emitMessage(change, turn, item.id, item.review);
      if (item.type === 'plan') turn.plan = item.text;
      if (item.type === 'contextCompaction') turn.compacted = true;

      const step = stepOf(item, this.recorder.context.session.cwd);
      if (!step) return;
      if (!(item.id in turn.running)) emitTypedCommand(change, item);
      delete turn.running[item.id];
      const status = (item.status ?? 'completed') === 'completed' ? 'done' : 'failed';
      change.emit({ kind: 'step', turnId: turn.emittedAs, stepId: item.id, status, ...step });
      const host = refusedHostOf(item);
      if (host) change.emit({ kind: 'host.refused', host });
      if (item.type === 'imageGeneration' && item.savedPath)
        change.emit({ kind: 'image', path: item.savedPath });
    });
    if (this.unfinished?.messageId === item.id) this.dropDraft();
  }

  /** Codex may retry for minutes, which would look like a hang. */
  retrying(turnId: string, error: TurnError): void {
    if (this.retryReportedIn === turnId) return;
    const text = `Codex has trouble reaching its model and is trying again (${errorInWords(error.message)}). \`!interrupt\` gives up.`;
    this.recorder.emit(warning(text));
    this.retryReportedIn = turnId;
  }

  turnEnded(ended: Turn, isLost = false): void {
    if (this.recorder.state.turn?.id !== ended.id) return;
    const { status } = ended;
    const outcome = isLost ? 'lost' : status === 'interrupted' || status === 'failed' ? status : 'done';
    this.keepDraft();

    this.inTurn((turn, change) => {
      const { state, emit } = change;
      const turnId = turn.emittedAs;
      closeRequests(change, 'withdrawn', (request) => request.turnId === turn.id);
      // A turn that is done may leave a command running in the background, whose end is not known.
      if (outcome !== 'done') {
        for (const request of state.requests) if (request.source === 'screen') request.withdrawn = true;
        for (const [stepId, title] of Object.entries(turn.running)) {
          emit({ kind: 'step', turnId, stepId, title, status: 'failed' });
        }
      }

      const error = outcome === 'failed' ? { error: explainFailure(ended.error) } : {};
      emit({ kind: 'turn.ended', turnId, outcome, ...error });
      forgetTurn(change, turn.id, outcome);

      if (turn.plan) {
        const requestId = `${state.launch}-plan-${turn.id}`;
        state.requests.push({ id: requestId, source: 'plan' });
        emit({ kind: 'request.opened', requestId, request: { type: 'plan', markdown: turn.plan } });
      }
    });
  }

  /** Reports the words of a message that Codex will never finish. */
  private keepDraft(): void {
    const draft = this.unfinished;
    if (!draft) return;
    this.inTurn((turn, change) => emitMessage(change, turn, draft.messageId, draft.text));
    this.dropDraft();
  }

  dropDraft(): void {
    if (this.unfinished) this.recorder.context.draft(undefined);
    this.unfinished = undefined;
  }

  private notEmitted({ id, items }: Turn): Item[] {
    const { turn } = this.recorder.state;
    const emitted = new Set(turn?.id === id ? turn.emitted : []);
    const from = emitted.size < EMITTED_ITEMS_KEPT ? 0 : items.findIndex((item) => emitted.has(item.id));
    return items.filter((item, at) => !emitted.has(item.id) && (at >= from || turn?.running[item.id]));
  }

  private inTurn(edit: (turn: OpenTurn, change: Change) => void): void {
    this.recorder.update((change) => change.state.turn && edit(change.state.turn, change));
  }
}

function forgetTurn(change: Change, id: string, outcome: TurnOutcome): void {
  const { state } = change;
  const isEmpty = state.turn?.emitted.length === 0;
  if (state.compaction?.status === 'requested' && (state.turn?.compacted || (isEmpty && outcome !== 'done')))
    state.compaction = { status: state.turn?.compacted ? 'done' : outcome, turnId: id };
  state.turn = undefined;
  state.lastTurnId = id;
  settleUnread(change, { id, outcome, isEmpty });
}

function emitMessage({ emit }: Change, turn: OpenTurn, messageId: string, markdown: string): void {
  if (markdown.trim()) emit({ kind: 'message', turnId: turn.emittedAs, messageId, markdown });
}

function enterReview(change: Change, turn: OpenTurn): void {
  const { state, emit } = change;
  turn.isReview = true;
  if (state.reviewFor) markDelivered(state, state.reviewFor);
  else emit({ kind: 'prompt.typed', text: '/review' });
  emitRead(change, state.reviewFor);
  state.reviewFor = undefined;
}

function emitPrompt(
  change: Change,
  turn: OpenTurn,
  { clientId, content }: Extract<Item, { type: 'userMessage' }>,
): void {
  if (isOwn(clientId)) markDelivered(change.state, clientId);
  else change.emit({ kind: 'prompt.typed', text: textOf(content) });
  if (clientId !== turn.openedBy) emitRead(change, clientId);
}

function isOwn(clientId: string | null | undefined): clientId is string {
  return clientId?.startsWith(CLIENT_PREFIX) ?? false;
}

/** Hero's other messages, such as the reason for a denial, are not inputs. */
function emitRead({ emit }: Change, clientId: string | null | undefined): void {
  const id = isOwn(clientId) ? clientId.slice(CLIENT_PREFIX.length) : '';
  if (/^\d+$/.test(id)) emit({ kind: 'input.read', id: Number(id) });
}

function emitTypedCommand({ emit }: Change, item: Item): void {
  if (item.type === 'commandExecution' && item.source === 'userShell')
    emit({ kind: 'prompt.typed', text: `!${unwrapCommand(item.command)}` });
}

/** What happened and the way out, then Codex's own words, which may say when a limit resets. */
function explainFailure(error: TurnError | null | undefined): string {
  const cause = causeSchema.safeParse(error?.codexErrorInfo).data;
  const explanation = EXPLANATIONS.get(cause ?? '') ?? 'Codex could not finish. Reply to try again.';
  return error ? `${explanation}\nCodex said: ${errorInWords(stripAnsi(error.message))}` : explanation;
}
