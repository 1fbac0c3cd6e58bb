import type { Draft, Entry, EventOf, HoldReason, InputEvent, RequestEvent } from '../../../domain/events.js';
import { headOf, oneLine } from '../../../domain/text.js';
import type { Journal } from '../../../engine/journal/journal.js';
import { ACCEPTED_REACTION } from '../metadata.js';
import {
  calling,
  callOf,
  PAGE_CHARS,
  placeOf,
  plainAside,
  quote,
  section,
  summary,
} from '../render/blocks.js';
import { renderCard } from '../render/card.js';
import {
  duration,
  NOTICE_BLOCK_CHARS,
  quietLine,
  renderChanges,
  renderNotice,
  renderProgress,
  renderStep,
  stepTitle,
} from '../render/notice.js';
import { attachmentOf, renderOpenRequest, renderSettledRequest } from '../render/request.js';
import { CARD, URGENCY } from '../send/outbox.js';
import { endAnswers, onAnswer, onAnswerDraft } from './answers.js';
import { breakOutput, endOutput, onOutput, onPruned, onTerminalDraft, screenKey } from './output.js';
import type { Thread, Turn } from './thread.js';

/** A quick turn is back to `idle` within this time, and then costs no edit of the card. */
const CARD_GRACE_MS = 700;
/** After this long without a hand in a turn, the owner has probably looked away. */
const LONG_TURN_MS = 60_000;
/** Each key press makes a dialog a new request. The owner is called for the first only. */
const SAME_DIALOG_MS = 30_000;
/** A turn that answers within this time gets no progress line. */
const GRACE_MS = 700;

const LEVEL_ICONS = { info: '', warning: '⚠️ ', error: '❌ ' };

/** Brings what the thread should show up to date with one entry. */
export function applyEntry(thread: Thread, entry: Entry, journal: Journal): void {
  const { event } = entry;
  const { turn } = thread.state;
  switch (event.kind) {
    case 'session.state':
      if (event.to === 'closed') closeThread(thread, entry.at);
      showCard(thread);
      break;
    case 'session.changed':
      showCard(thread);
      break;
    case 'session.ended':
      closeThread(thread, entry.at);
      showCard(thread);
      thread.say(renderNotice({ text: `This session has ended. Audit chain head: \`${event.chainHead}\`` }));
      break;
    case 'turn.started':
      onTurnStarted(thread, entry, event.turnId);
      quoteDelivered(thread, journal);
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
      quoteInput(thread, 'Typed at the terminal', event.text);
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
      if (turn) onStep(thread, turn, event);
      break;
    case 'files.changed':
      thread.say(renderChanges(thread.session.id, event.summary));
      break;
    case 'file':
      thread.attach(event.name, event.title, { snapshot: event.snapshot });
      break;
    case 'notice':
      onNotice(thread, event);
      break;
    case 'input.queued':
    case 'input.held':
    case 'input.dispatched':
    case 'input.accepted':
    case 'input.refused':
    case 'input.uncertain':
      onInput(thread, entry, event, journal);
      break;
    case 'request.opened':
    case 'request.answered':
    case 'request.closed':
      onRequest(thread, entry, event, journal);
  }
}

/** The journal must be applied first: a draft of any turn but the current one is stale. */
export function applyDraft(thread: Thread, draft: Draft): void {
  const { turn } = thread.state;
  if (!turn || draft.turnId !== turn.id) return;
  if (draft.type === 'message') onAnswerDraft(thread, turn, draft);
  else onTerminalDraft(thread, turn, draft);
}

export function showCard(thread: Thread): void {
  const { state } = thread.session;
  const routine = (state === 'running' || state === 'idle') && thread.mayBeShown(CARD);
  const card = renderCard(thread.session);
  if (routine) thread.show(CARD, card, CARD_GRACE_MS, URGENCY.decoration);
  else thread.show(CARD, card, 0, URGENCY.final);
}

function closeThread(thread: Thread, at: number): void {
  endTurn(thread, at, { outcome: 'interrupted' });
  breakOutput(thread);
}

function onNotice(thread: Thread, { level, text, block = '' }: EventOf<'notice'>): void {
  const long = block.length > NOTICE_BLOCK_CHARS;
  const notice = renderNotice({ text: LEVEL_ICONS[level] + text, block: long ? '' : block });
  if (text || !long) thread.say(level === 'error' ? calling(thread.session.owner, notice) : notice);
  if (text.length > PAGE_CHARS) thread.attach('notice.txt', 'The whole notice', text);
  if (long) thread.attach(block.startsWith('diff ') ? 'changes.diff' : 'details.txt', 'Details', block);
}

type Ending = Omit<EventOf<'turn.ended'>, 'kind' | 'turnId'>;

export function onTurnStarted(thread: Thread, { at, trail }: Entry, turnId: string): void {
  const { state } = thread;
  endTurn(thread, at, { outcome: 'done' });
  breakOutput(thread);
  state.turn = {
    id: turnId,
    startedAt: at,
    attendedAt: at,
    trail: trail ?? state.nextTrail,
    runningSteps: {},
    streaming: {},
    finishedMessages: [],
  };
  state.nextTrail = undefined;
}

export function endTurn(thread: Thread, at: number, ending: Ending): void {
  const { turn } = thread.state;
  const { owner, reads } = thread.session;
  const remark = remarkOn(ending);
  if (turn) {
    thread.seal(screenKey(turn));
    endAnswers(thread, turn);
    endSteps(thread, turn, at - turn.startedAt);
    if (reads === 'commands') endOutput(thread, turn, ending.outcome !== 'done', remark);
    else if (remark && ending.outcome !== 'failed') thread.say(quietLine(remark));
  }

  if (ending.outcome === 'failed') {
    const text = ending.error ?? 'The turn failed. `!screen` shows the terminal; reply to try again.';
    thread.say(calling(owner, renderNotice({ text: `❌ ${text}` })));
  } else if (turn && ending.outcome === 'done' && at - turn.attendedAt >= LONG_TURN_MS && callOf(owner)) {
    // Its own message, because a mention that an edit adds notifies nobody.
    const text = `${callOf(owner)}Finished after ${duration(at - turn.startedAt)}.`;
    thread.say({ text, blocks: [section(text)] });
  }
  thread.state.turn = undefined;
}

function remarkOn({ outcome, exitCode }: Ending): string | undefined {
  if (outcome === 'interrupted') return exitCode ? `Interrupted (exit code ${exitCode})` : 'Interrupted';
  if (outcome === 'lost') return 'Cut short: the program went away';
  if (exitCode) return `✗ exit code ${exitCode}`;
  return outcome === 'failed' ? '✗ Failed' : undefined;
}

/** The other reasons pass by themselves, soon. */
const HOLD_WORDS: Partial<Record<HoldReason, string>> = {
  paused: 'This session is paused, so your message is held. `!resume` delivers it.',
  request:
    'Your message is held until the open request is answered. A reply does not answer it: use its buttons.',
};

export function onInput(thread: Thread, entry: Entry, event: InputEvent, journal: Journal): void {
  const { state } = thread;
  const tell = (text: string): void =>
    thread.say(renderNotice({ text }), 'secret' in event ? event.secret : undefined);
  if (event.kind !== 'input.held' && event.inputId === state.lastWaiting) state.lastWaiting = undefined;
  switch (event.kind) {
    case 'input.queued':
      state.lastWaiting = event.inputId;
      if (event.source) return;
      // What is sent to a shell may turn out to be the answer to a password prompt.
      if (thread.session.reads === 'commands')
        state.unquoted = { ...state.unquoted, [event.inputId]: entry.seq };
      else quoteInput(thread, originOf(entry), event.text);
      return;
    case 'input.held': {
      if (state.dispatched === event.inputId) state.dispatched = undefined;
      const words = HOLD_WORDS[event.why];
      if (!words || state.held === event.why) return;
      state.held = event.why;
      tell(words);
      return;
    }
    case 'input.dispatched':
      state.held = undefined;
      state.nextTrail = entry.trail;
      state.dispatched = event.inputId;
      breakOutput(thread);
      if (state.turn) state.turn.attendedAt = entry.at;
      return;
    case 'input.accepted':
      quoteDelivered(thread, journal);
      if (event.source)
        thread.add({ type: 'reaction', to: event.source, name: ACCEPTED_REACTION }, URGENCY.decoration);
      if (event.program) tellOfProgram(thread, event.program, entry.trail);
      return;
    case 'input.refused':
      state.held = undefined;
      tell(
        `⚠️ ${event.action ? 'Not done' : 'Not delivered'}${unquotedOrigin(thread, entry, event)}. ${event.why}`,
      );
      return;
    case 'input.uncertain':
      tell(
        `⚠️ Delivery is uncertain${unquotedOrigin(thread, entry, event)}, and Hero will not send it twice. ${event.why}`,
      );
  }
}

/** Quotes the input that was dispatched last, if that was put off. Call it when the shell is known to have taken it. */
export function quoteDelivered(thread: Thread, journal: Journal): void {
  const { unquoted = {}, dispatched = 0 } = thread.state;
  const seq = unquoted[dispatched];
  if (seq === undefined) return;
  delete unquoted[dispatched];
  const [queued] = journal.read({ after: seq - 1, before: seq + 1 });
  if (queued?.event.kind === 'input.queued') quoteInput(thread, originOf(queued), queued.event.text);
}

/** For an input that is never quoted, where it came from, so that the thread makes sense. */
function unquotedOrigin({ state }: Thread, { actor }: Entry, { inputId }: InputEvent): string {
  if (state.unquoted?.[inputId] === undefined) return '';
  delete state.unquoted[inputId];
  return ` (input from ${placeOf(actor)})`;
}

function originOf({ actor }: Entry): string {
  return actor.via === 'slack' ? 'Sent with a Slack command' : `Sent from ${placeOf(actor)}`;
}

function tellOfProgram(thread: Thread, program: string, trail?: string): void {
  const { turn } = thread.state;
  if (turn) turn.trail = trail ?? turn.trail;
  if (turn?.toldOfProgram) return;
  if (turn) turn.toldOfProgram = true;
  thread.say(quietLine(`Sent to ${oneLine(program, 100)}, which is still running. !interrupt stops it.`));
}

/** Input that the thread would otherwise not show. */
export function quoteInput(thread: Thread, origin: string, text: string): void {
  const long = text.length > PAGE_CHARS;
  const label = plainAside(long ? `${origin} (the whole is in the file below)` : origin);
  thread.say({ text: summary(`${origin}: ${text}`), blocks: [label, quote(headOf(text, PAGE_CHARS))] });
  if (long) thread.attach('input.txt', origin, text);
}

export function onRequest(thread: Thread, entry: Entry, event: RequestEvent, journal: Journal): void {
  const { state, session } = thread;
  const key = `request:${event.requestId}`;
  if (event.kind === 'request.opened') {
    const { request, requestId } = event;
    state.requests[requestId] = { seq: entry.seq };
    breakOutput(thread);
    hideProgressIfUnsent(thread);
    const file = attachmentOf(request);
    if (file) thread.attach(file.name, file.name, file.text);
    const continued = request.type === 'dialog' && entry.at - (state.dialogClosedAt ?? 0) < SAME_DIALOG_MS;
    const to = { session: session.id, request: requestId };
    thread.show(
      key,
      renderOpenRequest(request, to, continued ? '' : callOf(session.owner)),
      0,
      URGENCY.request,
    );
    return;
  }

  const open = state.requests[event.requestId];
  const opened = open && journal.read({ after: open.seq - 1, before: open.seq + 1 })[0]?.event;
  if (!open || opened?.kind !== 'request.opened') return;
  if (state.turn) state.turn.attendedAt = entry.at;
  if (event.kind === 'request.answered') {
    open.given = { answer: event.answer, by: entry.actor };
    thread.show(key, renderSettledRequest(opened.request, open), 0, URGENCY.request);
    return;
  }
  thread.finish(key, renderSettledRequest(opened.request, { given: open.given, how: event.how }));
  delete state.requests[event.requestId];
  state.held = undefined;
  if (opened.request.type === 'dialog') state.dialogClosedAt = entry.at;
}

const progressKey = (turn: Turn): string => `progress:${turn.id}`;
const stepKey = (stepId: string): string => `step:${stepId}`;

export function onStep(thread: Thread, turn: Turn, step: EventOf<'step'>): void {
  const { stepId, status } = step;
  const known = Object.hasOwn(turn.runningSteps, stepId);
  turn.progress = {
    steps: (turn.progress?.steps ?? 0) + (known ? 0 : 1),
    failed: (turn.progress?.failed ?? 0) + (status === 'failed' ? 1 : 0),
    latest: stepTitle(step.title),
  };
  if (status === 'running') turn.runningSteps[stepId] = turn.progress.latest;
  else delete turn.runningSteps[stepId];

  const { verbose } = thread.session;
  if (!verbose) thread.show(progressKey(turn), renderProgress(turn.progress), GRACE_MS);
  if (!verbose && !thread.isOpen(stepKey(stepId))) return;
  if (status === 'running') thread.show(stepKey(stepId), renderStep(step), GRACE_MS);
  else thread.finish(stepKey(stepId), renderStep(step));
  turn.spoke = true;
}

/** A progress line must not hold up what is worth more. The next step brings it back, below. */
export function hideProgressIfUnsent(thread: Thread): void {
  if (thread.state.turn) thread.dropIfUnsent(progressKey(thread.state.turn));
}

export function endSteps(thread: Thread, turn: Turn, tookMs: number): void {
  for (const [stepId, title] of Object.entries(turn.runningSteps)) {
    if (thread.isOpen(stepKey(stepId)))
      thread.finish(stepKey(stepId), quietLine(`${title} (did not finish)`));
  }
  if (!turn.progress) return;
  if (turn.spoke && !thread.mayBeShown(progressKey(turn))) hideProgressIfUnsent(thread);
  else
    thread.finish(
      progressKey(turn),
      renderProgress(turn.progress, tookMs, Object.keys(turn.runningSteps).length),
    );
}
