import stripAnsi from 'strip-ansi';
import { z } from 'zod';
import type { EventOf } from '../../domain/events.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { closeRequests, type Ledger, NO_TURN, remember, type State, type Tell } from './checkpoint.js';
import { CLIENT_PREFIX, markDelivered, settleUnread } from './outbox.js';
import { type Item, seemsCutOff, type Turn, type TurnError } from './protocol.js';
import { stepOf, unwrapCommand } from './steps.js';

/** How many of a turn's item ids the checkpoint keeps. All before them count as told. */
const TOLD_ITEMS = 200;

type OpenTurn = NonNullable<State['turn']>;
type Outcome = EventOf<'turn.ended'>['outcome'];

/** Tells a thread's turns. Live events and history both come through here, and overlap without harm. */
export class Transcript {
  /** Turns told to their end from history, whose live events may still be on their way. */
  private readonly replayed = new Set<string>();
  private unfinished: { messageId: string; text: string } | undefined;
  private retryToldIn: string | undefined;
  /** The turn that Hero has asked Codex to interrupt. */
  interrupting: string | undefined;

  constructor(
    private readonly context: Pick<RuntimeContext, 'draft' | 'session'>,
    private readonly ledger: Ledger,
  ) {}

  /** Tells what is new in a turn from history. */
  replay(turn: Turn): void {
    const [first] = turn.items;
    this.turnStarted(turn.id, (first?.type === 'userMessage' && first.clientId) || undefined);
    for (const item of this.untold(turn)) {
      if (item.status === 'inProgress') this.itemStarted(turn.id, item);
      else this.itemCompleted(turn.id, item);
    }
    if (turn.status === 'inProgress') return;

    this.turnEnded(turn, seemsCutOff(turn) ? 'lost' : undefined);
    this.replayed.add(turn.id);
  }

  /** For a turn that the session has already given up as lost: what is left of it becomes a turn of its own. */
  replayRest(turn: Turn): void {
    const rest = this.untold(turn).filter((item) => item.type !== 'userMessage');
    this.ledger.update((state, tell) => {
      if (!state.turn) return;
      state.turn.running = {};
      if (rest.length > 0) {
        state.turn.toldAs = `${turn.id}-${state.launch}`;
        tell({ kind: 'turn.started', turnId: state.turn.toldAs });
        return;
      }
      for (const item of turn.items) if (item.type === 'userMessage') tellPrompt(state, () => {}, item);
      forgetTurn(state, tell, turn.id, 'lost');
    });
    if (rest.length > 0) this.replay(turn);
  }

  /** Goes on from the end of the history, for a checkpoint that no longer says what has been told. */
  skipTo(turns: Turn[]): void {
    const shown = this.context.session.turnId;
    const last = turns.at(-1);
    const open = last?.status === 'inProgress' || last?.id === shown ? last : undefined;
    this.ledger.update((state, tell) => {
      if (shown && shown !== open?.id) tell({ kind: 'turn.ended', turnId: shown, outcome: 'lost' });
      state.lastTurnId = turns.at(open ? -2 : -1)?.id ?? NO_TURN;
      if (!open) return;
      const told = open.items.slice(-TOLD_ITEMS).map(({ id }) => id);
      state.turn = { id: open.id, toldAs: open.id, told, running: {} };
      if (open.id !== shown) tell({ kind: 'turn.started', turnId: open.id });
    });
  }

  /** `firstClientId` is that of the message with which the history shows the turn to begin. */
  turnStarted(id: string, firstClientId?: string): void {
    const { turn, lastTurnId } = this.ledger.state;
    if (turn?.id === id || lastTurnId === id || this.replayed.has(id)) return;
    if (turn) this.turnEnded({ id: turn.id, status: 'interrupted', items: [] });

    this.ledger.update((state, tell) => {
      // Replies are held while a plan is open, so only one that was left over, or the terminal, can begin a turn.
      const how = state.outbox.length > 0 ? 'withdrawn' : 'terminal';
      closeRequests(state, tell, how, ({ source }) => source === 'plan');
      const opener = state.outbox.find(({ taken }) => taken?.turnId === id && taken.first);
      const openedBy = firstClientId ?? opener?.clientId;
      state.turn = { id, toldAs: id, told: [], running: {}, openedBy };
      tellRead(tell, openedBy);
      tell({ kind: 'turn.started', turnId: id });
    });
  }

  itemStarted(turnId: string, item: Item): void {
    const open = this.ledger.state.turn;
    if (open?.id !== turnId || open.told.includes(item.id) || item.id in open.running) return;
    if (item.type === 'agentMessage') {
      this.keepDraft();
      this.unfinished = { messageId: item.id, text: item.text };
    }

    const step = stepOf(item, this.context.session.cwd);
    if (!step) return;
    this.inTurn((turn, _state, tell) => {
      tellTypedCommand(tell, item);
      turn.running[item.id] = step.title;
      tell({ kind: 'step', turnId: turn.toldAs, stepId: item.id, title: step.title, status: 'running' });
    });
  }

  /** A message whose start was missed shows no draft, since its first words are gone. */
  delta(itemId: string, text: string): void {
    const { turn } = this.ledger.state;
    if (!turn || this.unfinished?.messageId !== itemId) return;
    this.unfinished.text += text;
    // A draft must not overtake what comes before it.
    if (this.ledger.hasBacklog) return;
    this.context.draft({ type: 'message', turnId: turn.toldAs, ...this.unfinished });
  }

  itemCompleted(turnId: string, item: Item): void {
    const open = this.ledger.state.turn;
    if (open?.id !== turnId || open.told.includes(item.id)) return;

    this.inTurn((turn, state, tell) => {
      remember(turn.told, item.id, TOLD_ITEMS);
      if (item.type === 'userMessage') {
        tellPrompt(state, tell, item);
        if (item.clientId !== turn.openedBy) tellRead(tell, item.clientId);
      }
      if (item.type === 'agentMessage') tellMessage(turn, tell, item.id, item.text);
      if (item.type === 'exitedReviewMode') tellMessage(turn, tell, item.id, item.review);
      if (item.type === 'plan') turn.plan = item.text;
      if (item.type === 'contextCompaction') turn.compacted = true;

      const step = stepOf(item, this.context.session.cwd);
      if (!step) return;
      if (!(item.id in turn.running)) tellTypedCommand(tell, item);
      delete turn.running[item.id];
      const status = (item.status ?? 'completed') === 'completed' ? 'done' : 'failed';
      tell({ kind: 'step', turnId: turn.toldAs, stepId: item.id, status, ...step });
    });
    if (this.unfinished?.messageId === item.id) this.dropDraft();
  }

  /** Codex may retry for minutes, which would look like a hang. */
  retrying(turnId: string, error: TurnError): void {
    if (this.retryToldIn === turnId) return;
    const text = `Codex has trouble reaching its model and is trying again (${error.message}). \`!interrupt\` gives up.`;
    this.ledger.update((_state, tell) => tell({ kind: 'notice', level: 'warning', text }));
    this.retryToldIn = turnId;
  }

  turnEnded(ended: Turn, outcome: Outcome = outcomeOf(ended)): void {
    if (this.ledger.state.turn?.id !== ended.id) return;
    this.keepDraft();

    this.inTurn((turn, state, tell) => {
      const turnId = turn.toldAs;
      closeRequests(state, tell, 'withdrawn', (request) => request.turnId === turn.id);
      // A turn that is done may leave a command running in the background, whose end is not known.
      if (outcome !== 'done') {
        for (const request of state.requests) if (request.source === 'screen') request.withdrawn = true;
        for (const [stepId, title] of Object.entries(turn.running)) {
          tell({ kind: 'step', turnId, stepId, title, status: 'failed' });
        }
      }

      const error = outcome === 'failed' ? { error: explainFailure(ended.error) } : {};
      tell({ kind: 'turn.ended', turnId, outcome, ...error });
      forgetTurn(state, tell, turn.id, outcome);

      if (turn.plan) {
        const requestId = `${state.launch}-plan-${turn.id}`;
        state.requests.push({ id: requestId, source: 'plan' });
        tell({ kind: 'request.opened', requestId, request: { type: 'plan', markdown: turn.plan } });
      }
    });
  }

  /** Tells the words of a message that Codex will never finish. */
  private keepDraft(): void {
    const draft = this.unfinished;
    if (!draft) return;
    this.inTurn((turn, _state, tell) => tellMessage(turn, tell, draft.messageId, draft.text));
    this.dropDraft();
  }

  dropDraft(): void {
    if (this.unfinished) this.context.draft(undefined);
    this.unfinished = undefined;
  }

  private untold({ id, items }: Turn): Item[] {
    const { turn } = this.ledger.state;
    const told = new Set(turn?.id === id ? turn.told : []);
    const from = told.size < TOLD_ITEMS ? 0 : items.findIndex((item) => told.has(item.id));
    return items.filter((item, at) => !told.has(item.id) && (at >= from || turn?.running[item.id]));
  }

  private inTurn(change: (turn: OpenTurn, state: State, tell: Tell) => void): void {
    this.ledger.update((state, tell) => state.turn && change(state.turn, state, tell));
  }
}

function outcomeOf({ status }: Turn): Outcome {
  return status === 'interrupted' || status === 'failed' ? status : 'done';
}

function forgetTurn(state: State, tell: Tell, id: string, outcome: Outcome): void {
  const isEmpty = state.turn?.told.length === 0;
  if (state.compaction?.status === 'requested' && (state.turn?.compacted || (isEmpty && outcome !== 'done')))
    state.compaction = { status: state.turn?.compacted ? 'done' : outcome, turnId: id };
  state.turn = undefined;
  state.lastTurnId = id;
  settleUnread(state, tell, { id, outcome, isEmpty });
}

function tellMessage(turn: OpenTurn, tell: Tell, messageId: string, markdown: string): void {
  if (markdown.trim()) tell({ kind: 'message', turnId: turn.toldAs, messageId, markdown });
}

function tellPrompt(state: State, tell: Tell, item: Extract<Item, { type: 'userMessage' }>): void {
  if (item.clientId?.startsWith(CLIENT_PREFIX)) markDelivered(state, item.clientId);
  else
    tell({
      kind: 'prompt.typed',
      text: item.content.map((part) => part.text ?? `[${part.type}]`).join('\n'),
    });
}

/** Hero's other messages, such as the reason for a denial, are not inputs. */
function tellRead(tell: Tell, clientId: string | null | undefined): void {
  const id = new RegExp(`^${CLIENT_PREFIX}(\\d+)$`).exec(clientId ?? '')?.[1];
  if (id) tell({ kind: 'input.read', id: Number(id) });
}

function tellTypedCommand(tell: Tell, item: Item): void {
  if (item.type === 'commandExecution' && item.source === 'userShell') {
    tell({ kind: 'prompt.typed', text: `!${unwrapCommand(item.command)}` });
  }
}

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

/** What happened and the way out, then Codex's own words, which may say when a limit resets. */
export function explainFailure(error: TurnError | null | undefined): string {
  const cause = causeSchema.safeParse(error?.codexErrorInfo).data;
  const explanation = EXPLANATIONS.get(cause ?? '') ?? 'Codex could not finish. Reply to try again.';
  return error ? `${explanation}\nCodex said: ${stripAnsi(error.message)}` : explanation;
}
