import type { Draft, Entry, EventOf } from '../../domain/events.js';
import type { Journal } from '../../store/journal.js';
import { PAGE_CHARS } from '../render/blocks.js';
import { renderCard } from '../render/card.js';
import { renderChanges } from '../render/changes.js';
import { NOTICE_BLOCK_CHARS, renderNotice } from '../render/notice.js';
import { calling } from '../render/people.js';
import { CARD, URGENCY } from '../send/parts.js';
import { onAnswer, onAnswerDraft } from './answers.js';
import { onInput, quoteDelivered, quoteInput } from './inputs.js';
import { breakOutput, onOutput, onPruned, onTerminalDraft } from './output.js';
import { onRequest } from './requests.js';
import { onStep } from './steps.js';
import type { Thread } from './thread.js';
import { endTurn, onTurnStarted } from './turns.js';

/** A quick turn is back to `idle` within this time, and then costs no edit of the card. */
const CARD_GRACE_MS = 700;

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
