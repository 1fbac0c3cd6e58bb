// The one fold from journal entries to a conversation. Every view renders what it gives.

import type { Actor } from '../domain/actor.js';
import type { Entry, EventOf, HeroEvent } from '../domain/events.js';
import type { Answer, Request } from '../domain/request.js';
import { oneLine } from '../domain/text.js';

const TITLE_CHARACTERS = 200;

/** An entry with what it refers to, so that its reader need not remember that. Removed text has no link. */
export interface LinkedEntry extends Entry {
  /** The entry that queued the input which it tells of, or which its turn answers. */
  queued?: Entry<EventOf<'input.queued'>>;
  /** The request that it answers or closes. */
  asked?: { request: Request; given?: { answer: Answer; by: Actor } };
  /** Whether the request that it opens has been settled since. */
  isSettled?: boolean;
}

/** What the fold remembers from one entry to the next. It is small and plain, so a reader can store it. */
export interface Conversation {
  turn?: Turn;
  /** Until then, the reader may have begun in the middle of a turn. */
  hasSeenTurnEnd?: boolean;
  /** The id of the newest input, until it is dispatched or refused. */
  lastWaiting?: number;
  /** Inputs go one at a time, so the last id is enough to tell a repeat. */
  lastSent?: number;
  lastDelivered?: number;
}

export interface Turn {
  id: string;
  startedAt: number;
  /** The ids of the inputs that it answers, and the trace of the newest. */
  inputs: number[];
  traceId?: string;
  /** Missing until its first step. `latest` is that step's title. */
  progress?: { steps: number; failed: number; latest: string };
  /** Titles by step id. */
  runningSteps: Record<string, string>;
}

export type TurnEnding = Omit<EventOf<'turn.ended'>, 'kind' | 'turnId'>;

/** An entry's own event, or one that follows from it. */
export type ConversationEvent =
  | Exclude<HeroEvent, { kind: 'turn.ended' | 'request.answered' | 'request.closed' }>
  /** The input has left the queue for the first time. This is where it stands in the conversation. */
  | { kind: 'input.sent'; queued: Entry<EventOf<'input.queued'>> }
  /** The runtime is known to have it, so it was no password. */
  | { kind: 'input.delivered'; queued: Entry<EventOf<'input.queued'>> }
  /** Every turn gets one, also when its session closes first. `turn` is missing if the reader saw none of it. */
  | ({ kind: 'turn.ended'; turn?: Turn } & TurnEnding)
  | ({ kind: 'request.settled'; requestId: string; request: Request } & RequestOutcome);

export interface RequestOutcome {
  given?: { answer: Answer; by: Actor };
  /** Missing while the answer is on its way to the request's owner. */
  how?: EventOf<'request.closed'>['how'];
}

/** Brings `conversation` up to date with the next entry of its session, and says what has happened. */
export function fold(conversation: Conversation, entry: LinkedEntry): ConversationEvent[] {
  const { event, queued, asked } = entry;
  if ('inputId' in event && event.kind !== 'input.held' && event.inputId === conversation.lastWaiting)
    conversation.lastWaiting = undefined;
  switch (event.kind) {
    case 'input.queued':
      conversation.lastWaiting = event.inputId;
      return [event];
    case 'input.dispatched': {
      const isFirst = conversation.lastSent !== event.inputId;
      conversation.lastSent = event.inputId;
      return isFirst && queued ? [{ kind: 'input.sent', queued }, event] : [event];
    }
    case 'input.accepted':
      return [...delivered(conversation, entry), event];
    case 'input.joined': {
      const turn = turnOf(conversation, entry, event.turnId);
      turn.inputs.push(event.inputId);
      turn.traceId = entry.traceId;
      return [event, ...delivered(conversation, entry)];
    }
    case 'turn.started': {
      const ended = endOpenTurn(conversation, 'done');
      turnOf(conversation, entry, event.turnId).inputs.push(...(event.inputs ?? []));
      return [...ended, event, ...delivered(conversation, entry)];
    }
    case 'step':
      // A step can end after its turn has.
      if (conversation.turn || !conversation.hasSeenTurnEnd)
        countStep(turnOf(conversation, entry, event.turnId), event);
      return [event];
    case 'turn.ended': {
      const { turn } = conversation;
      conversation.turn = undefined;
      conversation.hasSeenTurnEnd = true;
      return [{ ...event, turn }];
    }
    case 'session.state':
      return event.to === 'closed' ? [...endOpenTurn(conversation, 'interrupted'), event] : [event];
    case 'session.ended':
      return [...endOpenTurn(conversation, 'interrupted'), event];
    case 'request.answered':
    case 'request.closed': {
      const how = 'how' in event ? event.how : undefined;
      return asked ? [{ kind: 'request.settled', requestId: event.requestId, ...asked, how }] : [];
    }
    default:
      return [event];
  }
}

function turnOf(conversation: Conversation, { at, traceId }: Entry, id: string): Turn {
  conversation.turn ??= { id, startedAt: at, inputs: [], traceId, runningSteps: {} };
  return conversation.turn;
}

function endOpenTurn(conversation: Conversation, outcome: TurnEnding['outcome']): ConversationEvent[] {
  const { turn } = conversation;
  conversation.turn = undefined;
  return turn ? [{ kind: 'turn.ended', turn, outcome }] : [];
}

function delivered(conversation: Conversation, { queued }: LinkedEntry): ConversationEvent[] {
  if (!queued || queued.event.inputId <= (conversation.lastDelivered ?? 0)) return [];
  conversation.lastDelivered = queued.event.inputId;
  return [{ kind: 'input.delivered', queued }];
}

function countStep(turn: Turn, { stepId, status, title }: EventOf<'step'>): void {
  const { steps = 0, failed = 0 } = turn.progress ?? {};
  turn.progress = {
    steps: steps + (Object.hasOwn(turn.runningSteps, stepId) ? 0 : 1),
    failed: failed + (status === 'failed' ? 1 : 0),
    latest: stepTitle(title),
  };
  if (status === 'running') turn.runningSteps[stepId] = turn.progress.latest;
  else delete turn.runningSteps[stepId];
}

export function stepTitle(title: string): string {
  return oneLine(title, TITLE_CHARACTERS);
}

/** What the program itself has said in this event, as plain text. */
export function saidIn(event: ConversationEvent): string {
  if (event.kind === 'output') return event.text;
  return event.kind === 'message' ? `${event.markdown}\n` : '';
}
