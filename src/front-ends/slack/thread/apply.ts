import {
  type ConversationEvent,
  fold,
  type LinkedEntry,
  type Turn,
  type TurnEnding,
} from '../../../api/conversation.js';
import type { JournalHandler } from '../../../api/journal-reader.js';
import { codeOf } from '../../../domain/errors.js';
import {
  AUDIT_ONLY_KINDS,
  type Draft,
  type Entry,
  EVENT_KINDS,
  type EventOf,
  type HoldReason,
  type InputEvent,
} from '../../../domain/events.js';
import type { Session, SessionId } from '../../../domain/session.js';
import { headOf, oneLine } from '../../../domain/text.js';
import { DocumentTable } from '../../../store/database.js';
import type { SlackContext } from '../context.js';
import { ACCEPTED_REACTION } from '../metadata.js';
import {
  frontEndName,
  mentionOf,
  PAGE_CHARS,
  plainAside,
  quote,
  summary,
  withMention,
} from '../render/blocks.js';
import { renderCard } from '../render/card.js';
import {
  NOTICE_BLOCK_CHARS,
  noticeControls,
  quietLine,
  renderChanges,
  renderNotice,
  renderStep,
} from '../render/notice.js';
import { attachmentOf, renderOpenRequest, renderSettledRequest } from '../render/request.js';
import { CARD, type Outbox, URGENCY } from '../send/outbox.js';
import { AT_TERMINAL, callAtEnd, callForReply } from './mentions.js';
import {
  breakAtInput,
  breakOutput,
  closeScreen,
  endAnswers,
  endOutput,
  onAnswer,
  onAnswerDraft,
  onOutput,
  onPruned,
  onTerminalDraft,
} from './output.js';
import { endProgress, programIn, updateProgress } from './progress.js';
import { Thread, type ThreadState } from './thread.js';

/** A quick turn is back to `idle` within this time, and then costs no edit of the card. */
const CARD_GRACE_MS = 700;
/** Each key press makes a dialog a new request. The owner is called for the first only. */
const SAME_DIALOG_MS = 30_000;
/** A step that ends within this time is posted once, finished. */
const STEP_GRACE_MS = 700;
/** Time for the journal to show that a turn has ended meanwhile. */
const RESUME_MS = 1000;
const RETRY_MS = 10_000;
const FAILED_STEPS = 20;

const LEVEL_ICONS = { info: '', warning: '⚠️ ', error: '❌ ' };

/** The other reasons pass by themselves, soon. */
const HOLD_WORDS: Partial<Record<HoldReason, string>> = {
  paused: 'This session is paused, so your message is held. `!resume` delivers it.',
  request:
    'Your message is held until the open request is answered. A reply does not answer it: use its buttons.',
};
const AS_REASON = 'A denial gives the agent your message as the reason.';

const SHOWN_KINDS = EVENT_KINDS.filter(
  (kind) => !AUDIT_ONLY_KINDS.includes(kind) && kind !== 'command.refused',
);

/** Turns each session's conversation into the parts of its thread. */
export class ThreadWriter implements JournalHandler {
  readonly name = 'slack-delivery';
  readonly kinds = SHOWN_KINDS;
  private readonly states: DocumentTable<Record<SessionId, ThreadState>>;
  private readonly saved = new WeakSet<Session>();
  /** For each running turn, the next time at which its progress line changes by itself. */
  private readonly timers = new Map<SessionId, NodeJS.Timeout>();

  constructor(
    private readonly context: SlackContext,
    private readonly outbox: Outbox,
  ) {
    this.states = new DocumentTable(context.db, 'slack_thread_states');
    context.signal.addEventListener('abort', () => {
      for (const timer of this.timers.values()) clearTimeout(timer);
    });
  }

  /** Sets the clocks going for the turns that an earlier daemon left running. */
  resume(): void {
    for (const { id, turnId } of this.context.tables.sessions.open())
      if (turnId) this.tickAt(id, Date.now() + RESUME_MS);
  }

  onEntry(entry: LinkedEntry, session: Session): void {
    const { event, traceId } = entry;
    if (!this.saved.has(session)) this.context.tables.sessions.save(session);
    this.saved.add(session);
    if (event.kind === 'command' && !isTypedKey(event)) return;
    this.change(session, traceId, (thread) => {
      for (const each of fold(thread.state.conversation, entry)) applyEvent(thread, entry, each);
    });
    if (event.kind !== 'session.state' || event.to !== 'archived') return;
    this.outbox.seal(session.id, CARD);
    this.states.delete(session.id);
  }

  onDraft(draft: Draft, session: Session): void {
    this.change(session, undefined, (thread) => applyDraft(thread, draft));
  }

  private change(session: Session, traceId: string | undefined, work: (thread: Thread) => void): void {
    const { db, log } = this.context;
    const stored = session.origin && this.states.get(session.id);
    if (!session.origin || (!stored && session.state === 'archived')) return;
    try {
      db.transaction(() => {
        const state = stored ?? { serial: 0, lastOutputSeq: 0, conversation: {} };
        const thread = new Thread(session, state, this.outbox, traceId);
        if (!stored) showCard(thread);
        work(thread);
        this.tickAt(session.id, updateProgress(thread, Date.now()));
        this.states.set(session.id, state);
      });
    } catch (error) {
      if (codeOf(error)?.startsWith('SQLITE_')) throw error;
      // One entry that cannot be shown must not stop every thread for good.
      log.error({ err: error, sessionId: session.id }, 'Cannot show an entry in Slack');
    }
  }

  private tickAt(id: SessionId, time: number | undefined): void {
    const { tables, log, signal } = this.context;
    clearTimeout(this.timers.get(id));
    this.timers.delete(id);
    if (time === undefined || signal.aborted) return;
    const tick = (): void => {
      try {
        const session = tables.sessions.get(id);
        if (session) this.change(session, undefined, () => {});
      } catch (err) {
        log.debug({ err, sessionId: id }, 'Cannot store a progress line');
        this.tickAt(id, Date.now() + RETRY_MS);
      }
    };
    this.timers.set(id, setTimeout(tick, time - Date.now()));
  }
}

/** A key that a screen's own button has pressed changes that screen where it is. */
function isTypedKey({ verb, input }: EventOf<'command'>): boolean {
  return verb === 'key' && !(typeof input === 'object' && input !== null && 'turn' in input);
}

function applyEvent(thread: Thread, entry: LinkedEntry, event: ConversationEvent): void {
  const { state, session } = thread;
  switch (event.kind) {
    case 'session.state':
      if (event.to === 'closed') breakOutput(thread);
      showCard(thread);
      break;
    case 'session.changed':
    case 'session.titled':
      showCard(thread);
      break;
    case 'session.ended':
      breakOutput(thread);
      state.chainHead = event.chainHead;
      showCard(thread);
      thread.say(renderNotice({ text: 'This session has ended. `/hero start` opens a new one.' }));
      break;
    case 'turn.started':
      breakOutput(thread);
      state.turn = { id: event.turnId, attendedAt: entry.at, streaming: {}, finishedMessages: [] };
      Object.assign(state.turn, entry.queued ? startOf(thread, entry.queued) : state.typed);
      state.typed = undefined;
      break;
    case 'reply.awaited':
      callForReply(thread, entry.at, event.question);
      break;
    case 'turn.ended':
      endTurn(thread, entry.at, event);
      break;
    case 'command':
      // What keys bring about belongs below them, where the user is looking.
      breakAtInput(thread);
      break;
    case 'prompt.typed':
      breakOutput(thread);
      if (!event.scheduled) state.typed = { startedBy: AT_TERMINAL, program: programOf(thread, event.text) };
      quoteInput(thread, event.scheduled ? 'Scheduled by the agent' : 'Typed at the terminal', event.text);
      break;
    case 'output':
    case 'output.skipped':
      onOutput(thread, entry, event);
      break;
    case 'journal.pruned':
      onPruned(thread, event);
      break;
    case 'message':
      onAnswer(thread, event);
      break;
    case 'step':
      onStep(thread, event);
      break;
    case 'files.changed':
      thread.say(renderChanges(session.id, event));
      break;
    case 'file':
      thread.attach(event.name, event.title, { snapshot: event.snapshot });
      break;
    case 'notice':
      onNotice(thread, event);
      break;
    case 'input.delivered': {
      // Not when it is queued: what is sent to a shell may turn out to be the answer to a password prompt.
      const { source, text } = event.queued.event;
      if (!source && session.inputKind === 'commands') quoteInput(thread, originOf(event.queued), text);
      break;
    }
    case 'request.opened':
      onRequestOpened(thread, entry.at, event);
      break;
    case 'request.settled':
      onRequestSettled(thread, entry, event);
      break;
    default:
      if ('inputId' in event) onInput(thread, entry, event);
  }
}

function startOf(thread: Thread, { actor, event }: Entry<EventOf<'input.queued'>>): ThreadState['typed'] {
  return { startedBy: actor.via === 'slack' ? actor.id : undefined, program: programOf(thread, event.text) };
}

function programOf({ session }: Thread, text: string): string | undefined {
  return session.inputKind === 'commands' ? programIn(text) : undefined;
}

/** The journal must be applied first: a draft of any turn but the current one is stale. */
function applyDraft(thread: Thread, draft: Draft): void {
  const { turn } = thread.state;
  if (!turn || draft.turnId !== turn.id) return;
  if (draft.type === 'message') onAnswerDraft(thread, turn, draft);
  else onTerminalDraft(thread, turn, draft);
}

function showCard(thread: Thread): void {
  const { state } = thread.session;
  const routine = (state === 'running' || state === 'idle') && thread.mayBeShown(CARD);
  const card = renderCard(thread.session, thread.state.chainHead);
  if (routine) thread.show(CARD, card, CARD_GRACE_MS, URGENCY.decoration);
  else thread.show(CARD, card, 0, URGENCY.final);
}

function onNotice(thread: Thread, event: EventOf<'notice'>): void {
  const { level, text, block = '', key, people, mention = level === 'error' } = event;
  const long = block.length > NOTICE_BLOCK_CHARS;
  const notice = renderNotice({ text: LEVEL_ICONS[level] + text, block: long ? '' : block, people });
  notice.blocks.push(...noticeControls(thread.session.id, event));
  if (key) thread.show(`notice:${key}`, notice);
  else if (text || !long) thread.say(mention ? withMention(thread.session.owner, notice) : notice);
  if (text.length > PAGE_CHARS) thread.attach('notice.txt', 'The whole notice', text);
  if (long) thread.attach(block.startsWith('diff ') ? 'changes.diff' : 'details.txt', 'Details', block);
}

function endTurn(thread: Thread, at: number, { turn, ...ending }: TurnEnding & { turn?: Turn }): void {
  const { turn: view } = thread.state;
  const { owner, inputKind } = thread.session;
  const remark = remarkOn(ending);
  if (turn && view) {
    closeScreen(thread, view);
    endAnswers(thread, view);
    endSteps(thread, turn);
    endProgress(thread, turn, view, at - turn.startedAt);
    // From here on there is no progress line to keep at the bottom.
    thread.state.turn = undefined;
    if (inputKind === 'commands') endOutput(thread, view, ending.outcome !== 'done', remark);
    else if (remark && ending.outcome !== 'failed') thread.say(quietLine(remark));
    callAtEnd(thread, view, at, at - turn.startedAt, ending);
  }
  thread.state.turn = undefined;
  if (ending.outcome !== 'failed') return;
  const text = ending.error ?? 'The turn failed. `!screen` shows the terminal; reply to try again.';
  thread.say(withMention(owner, renderNotice({ text: `❌ ${text}` })));
}

function remarkOn({ outcome, exitCode }: TurnEnding): string | undefined {
  if (outcome === 'interrupted') return exitCode ? `Interrupted (exit code ${exitCode})` : 'Interrupted';
  if (outcome === 'lost') return 'Cut short: the program went away';
  if (exitCode) return `✗ exit code ${exitCode}`;
  return outcome === 'failed' ? '✗ Failed' : undefined;
}

function onInput(thread: Thread, entry: Entry, event: InputEvent): void {
  const { state, session } = thread;
  const say = (text: string): void =>
    thread.say(renderNotice({ text }), 'secret' in event ? event.secret : undefined);
  const source = 'source' in event ? event.source : undefined;
  // For an input that is never quoted, where it came from, so that the thread makes sense.
  const isUnquoted =
    !source && session.inputKind === 'commands' && state.conversation.lastDelivered !== event.inputId;
  const from = isUnquoted ? ` (input from ${frontEndName(entry.actor)})` : '';
  switch (event.kind) {
    case 'input.queued':
      if (source) thread.coverProgress();
      if (event.summary) thread.say(quietLine(event.summary));
      else if (!source && session.inputKind === 'prose') quoteInput(thread, originOf(entry), event.text);
      break;
    case 'input.held': {
      const words = HOLD_WORDS[event.why];
      if (!words || state.held === event.why) return;
      state.held = event.why;
      say(event.isReason ? `${words} ${AS_REASON}` : words);
      break;
    }
    case 'input.dispatched':
      state.held = undefined;
      breakAtInput(thread);
      if (state.turn) state.turn.attendedAt = entry.at;
      break;
    case 'input.accepted':
      if (source) {
        const to = { channel: `${source.channel}`, ts: `${source.ts}` };
        thread.add({ type: 'reaction', to, name: ACCEPTED_REACTION }, URGENCY.decoration);
      }
      if (!event.program || state.turn?.toldOfProgram || state.turn?.screens || state.turn?.askedAt) return;
      if (state.turn) state.turn.toldOfProgram = true;
      thread.say(
        quietLine(`Sent to ${oneLine(event.program, 100)}, which is still running. !interrupt stops it.`),
      );
      break;
    case 'input.refused':
      state.held = undefined;
      say(`⚠️ ${event.action ? 'Not done' : 'Not delivered'}${from}. ${event.why}`);
      break;
    case 'input.uncertain':
      say(`⚠️ Delivery is uncertain${from}, and Hero will not send it twice. ${event.why}`);
      break;
  }
}

function originOf({ actor }: Entry): string {
  return actor.via === 'slack' ? 'Sent with a Slack command' : `Sent from ${frontEndName(actor)}`;
}

/** Input that the thread would otherwise not show. */
function quoteInput(thread: Thread, origin: string, text: string): void {
  const long = text.length > PAGE_CHARS;
  const label = plainAside(long ? `${origin} (the whole is in the file below)` : origin);
  thread.say({ text: summary(`${origin}: ${text}`), blocks: [label, quote(headOf(text, PAGE_CHARS))] });
  if (long) thread.attach('input.txt', origin, text);
}

function onRequestOpened(
  thread: Thread,
  at: number,
  { request, requestId }: EventOf<'request.opened'>,
): void {
  const { state, session } = thread;
  breakOutput(thread);
  if (state.turn && request.type !== 'proposal')
    state.turn.waitsFor = [...(state.turn.waitsFor ?? []), requestId];
  const file = attachmentOf(request);
  if (file) thread.attach(file.name, file.name, file.text);
  const continued = request.type === 'dialog' && at - (state.dialogClosedAt ?? 0) < SAME_DIALOG_MS;
  const to = { session: session.id, request: requestId };
  const card = renderOpenRequest(request, to, continued ? '' : mentionOf(session.owner));
  thread.show(`request:${requestId}`, card, 0, URGENCY.request);
}

function onRequestSettled(
  thread: Thread,
  { at }: Entry,
  event: Extract<ConversationEvent, { kind: 'request.settled' }>,
): void {
  const { state } = thread;
  const key = `request:${event.requestId}`;
  const card = renderSettledRequest(event.request, event);
  if (state.turn) state.turn.attendedAt = at;
  if (!event.how) {
    thread.show(key, card, 0, URGENCY.request);
    return;
  }
  thread.finish(key, card);
  if (state.turn) {
    state.turn.waitsFor = state.turn.waitsFor?.filter((id) => id !== event.requestId);
    thread.coverProgress();
  }
  state.held = undefined;
  if (event.request.type === 'dialog') state.dialogClosedAt = at;
}

const stepKey = (stepId: string): string => `step:${stepId}`;

function onStep(thread: Thread, step: EventOf<'step'>): void {
  const { stepId, status } = step;
  const { turn, conversation } = thread.state;
  const progress = conversation.turn?.progress;
  if (!turn || !progress) return;
  turn.clockAt = undefined;
  if (status !== 'running') {
    const others = (turn.failedSteps ?? []).filter((title) => title !== progress.latest);
    turn.failedSteps = status === 'failed' ? [...others, progress.latest].slice(-FAILED_STEPS) : others;
  }

  if (!thread.session.verbose && !thread.isOpen(stepKey(stepId))) return;
  if (status === 'running') thread.show(stepKey(stepId), renderStep(step), STEP_GRACE_MS);
  else thread.finish(stepKey(stepId), renderStep(step));
  turn.spoke = true;
}

function endSteps(thread: Thread, turn: Turn): void {
  for (const [stepId, title] of Object.entries(turn.runningSteps)) {
    if (thread.isOpen(stepKey(stepId)))
      thread.finish(stepKey(stepId), quietLine(`${title} (did not finish)`));
  }
}
