import { type ConversationEvent, fold, type Turn, type TurnEnding } from '../../../api/conversation.js';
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
  mentionOf,
  PAGE_CHARS,
  placeOf,
  plainAside,
  quote,
  section,
  summary,
  withMention,
} from '../render/blocks.js';
import { renderCard } from '../render/card.js';
import {
  duration,
  NOTICE_BLOCK_CHARS,
  noticeControls,
  quietLine,
  renderChanges,
  renderNotice,
  renderProgress,
  renderStep,
} from '../render/notice.js';
import { attachmentOf, renderOpenRequest, renderSettledRequest } from '../render/request.js';
import { CARD, type Outbox, URGENCY } from '../send/outbox.js';
import {
  breakOutput,
  endAnswers,
  endOutput,
  onAnswer,
  onAnswerDraft,
  onOutput,
  onPruned,
  onTerminalDraft,
  screenKey,
} from './output.js';
import { progressKey, Thread, type ThreadState, type TurnView } from './thread.js';

/** A quick turn is back to `idle` within this time, and then costs no edit of the card. */
const CARD_GRACE_MS = 700;
/** After this long without a hand in a turn, the owner has probably looked away. */
const LONG_TURN_MS = 60_000;
/** Each key press makes a dialog a new request. The owner is called for the first only. */
const SAME_DIALOG_MS = 30_000;
/** A turn that answers within this time gets no progress line. */
const GRACE_MS = 700;

const LEVEL_ICONS = { info: '', warning: '⚠️ ', error: '❌ ' };

/** The other reasons pass by themselves, soon. */
const HOLD_WORDS: Partial<Record<HoldReason, string>> = {
  paused: 'This session is paused, so your message is held. `!resume` delivers it.',
  request:
    'Your message is held until the open request is answered. A reply does not answer it: use its buttons.',
};

const SHOWN_KINDS = EVENT_KINDS.filter(
  (kind) => !AUDIT_ONLY_KINDS.includes(kind) && kind !== 'command.refused',
);

/** Turns each session's conversation into the parts of its thread. */
export function threadWriter(
  { db, tables, log }: Omit<SlackContext, 'signal'>,
  outbox: Outbox,
): JournalHandler {
  const states = new DocumentTable<Record<SessionId, ThreadState>>(db, 'slack_thread_states');
  const saved = new WeakSet<Session>();

  function change(session: Session, traceId: string | undefined, work: (thread: Thread) => void): void {
    const stored = session.origin && states.get(session.id);
    if (!session.origin || (!stored && session.state === 'archived')) return;
    try {
      db.transaction(() => {
        const state = stored ?? { serial: 0, lastOutputSeq: 0, conversation: {} };
        const thread = new Thread(session, state, outbox, traceId);
        if (!stored) showCard(thread);
        work(thread);
        states.set(session.id, state);
      });
    } catch (error) {
      if (codeOf(error)?.startsWith('SQLITE_')) throw error;
      // One entry that cannot be shown must not stop every thread for good.
      log.error({ err: error, sessionId: session.id }, 'Cannot show an entry in Slack');
    }
  }

  return {
    name: 'slack-delivery',
    kinds: SHOWN_KINDS,
    onEntry(entry, session) {
      const { event, traceId } = entry;
      if (!saved.has(session)) tables.sessions.save(session);
      saved.add(session);
      if (event.kind === 'command' && event.verb !== 'key') return;
      change(session, traceId, (thread) => {
        for (const each of fold(thread.state.conversation, entry)) applyEvent(thread, entry, each);
      });
      if (event.kind !== 'session.state' || event.to !== 'archived') return;
      outbox.seal(session.id, CARD);
      states.delete(session.id);
    },
    onDraft: (draft, session) => change(session, undefined, (thread) => applyDraft(thread, draft)),
  };
}

function applyEvent(thread: Thread, entry: Entry, event: ConversationEvent): void {
  const { state, session } = thread;
  switch (event.kind) {
    case 'session.state':
      if (event.to === 'closed') breakOutput(thread);
      showCard(thread);
      break;
    case 'session.changed':
      showCard(thread);
      break;
    case 'session.ended':
      breakOutput(thread);
      showCard(thread);
      thread.say(renderNotice({ text: `This session has ended. Audit chain head: \`${event.chainHead}\`` }));
      break;
    case 'turn.started':
      breakOutput(thread);
      state.turn = { id: event.turnId, attendedAt: entry.at, streaming: {}, finishedMessages: [] };
      break;
    case 'turn.ended':
      endTurn(thread, entry.at, event);
      break;
    case 'command':
      // What keys bring about belongs below them, where the user is looking.
      breakOutput(thread);
      break;
    case 'prompt.typed':
      breakOutput(thread);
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
  const card = renderCard(thread.session);
  if (routine) thread.show(CARD, card, CARD_GRACE_MS, URGENCY.decoration);
  else thread.show(CARD, card, 0, URGENCY.final);
}

function onNotice(thread: Thread, event: EventOf<'notice'>): void {
  const { level, text, block = '', key, mention = level === 'error' } = event;
  const long = block.length > NOTICE_BLOCK_CHARS;
  const notice = renderNotice({ text: LEVEL_ICONS[level] + text, block: long ? '' : block });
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
    thread.seal(screenKey(view));
    endAnswers(thread, view);
    endSteps(thread, turn, view, at - turn.startedAt);
    if (inputKind === 'commands') endOutput(thread, view, ending.outcome !== 'done', remark);
    else if (remark && ending.outcome !== 'failed') thread.say(quietLine(remark));
  }

  const wasUnattended = view && at - view.attendedAt >= LONG_TURN_MS;
  if (ending.outcome === 'failed') {
    const text = ending.error ?? 'The turn failed. `!screen` shows the terminal; reply to try again.';
    thread.say(withMention(owner, renderNotice({ text: `❌ ${text}` })));
  } else if (turn && ending.outcome === 'done' && wasUnattended && mentionOf(owner)) {
    // Its own message, because a mention that an edit adds notifies nobody.
    const text = `${mentionOf(owner)}Finished after ${duration(at - turn.startedAt)}.`;
    thread.say({ text, blocks: [section(text)] });
  }
  thread.state.turn = undefined;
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
  const from = isUnquoted ? ` (input from ${placeOf(entry.actor)})` : '';
  switch (event.kind) {
    case 'input.queued':
      if (event.summary) thread.say(quietLine(event.summary));
      else if (!source && session.inputKind === 'prose') quoteInput(thread, originOf(entry), event.text);
      break;
    case 'input.held': {
      const words = HOLD_WORDS[event.why];
      if (!words || state.held === event.why) return;
      state.held = event.why;
      say(words);
      break;
    }
    case 'input.dispatched':
      state.held = undefined;
      breakOutput(thread);
      if (state.turn) state.turn.attendedAt = entry.at;
      break;
    case 'input.accepted':
      if (source) {
        const to = { channel: `${source.channel}`, ts: `${source.ts}` };
        thread.add({ type: 'reaction', to, name: ACCEPTED_REACTION }, URGENCY.decoration);
      }
      if (!event.program || state.turn?.toldOfProgram) return;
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
  return actor.via === 'slack' ? 'Sent with a Slack command' : `Sent from ${placeOf(actor)}`;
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
  thread.hideProgressIfUnsent();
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
  state.held = undefined;
  if (event.request.type === 'dialog') state.dialogClosedAt = at;
}

const stepKey = (stepId: string): string => `step:${stepId}`;

function onStep(thread: Thread, step: EventOf<'step'>): void {
  const { stepId, status } = step;
  const { turn, conversation } = thread.state;
  const progress = conversation.turn?.progress;
  if (!turn || !progress) return;
  const { verbose } = thread.session;
  if (!verbose) thread.show(progressKey(turn), renderProgress(progress), GRACE_MS);
  if (!verbose && !thread.isOpen(stepKey(stepId))) return;
  if (status === 'running') thread.show(stepKey(stepId), renderStep(step), GRACE_MS);
  else thread.finish(stepKey(stepId), renderStep(step));
  turn.spoke = true;
}

function endSteps(thread: Thread, turn: Turn, view: TurnView, tookMs: number): void {
  for (const [stepId, title] of Object.entries(turn.runningSteps)) {
    if (thread.isOpen(stepKey(stepId)))
      thread.finish(stepKey(stepId), quietLine(`${title} (did not finish)`));
  }
  if (!turn.progress) return;
  const key = progressKey(view);
  if (view.spoke && !thread.mayBeShown(key)) thread.hideProgressIfUnsent();
  else thread.finish(key, renderProgress(turn.progress, tookMs, Object.keys(turn.runningSteps).length));
}
