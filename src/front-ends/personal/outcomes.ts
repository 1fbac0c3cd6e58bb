// Turns what this channel's sessions do into answers for other people, and notes for the user.

import { type ConversationEvent, fold, type LinkedEntry, type TurnEnding } from '../../api/conversation.js';
import { JournalReader } from '../../api/journal-reader.js';
import { type Entry, type EventOf, kindsNamed } from '../../domain/events.js';
import type { Session, SessionId } from '../../domain/session.js';
import { tailOf } from '../../domain/text.js';
import type { PersonalContext } from './context.js';
import { excerpt, inOwnWords, NOTE_CHARS, note, requestNote, whoWrote } from './notes.js';
import type { PersonalThread } from './tables.js';
import { fail } from './turns.js';
import { fenced } from './wording.js';

const CURSOR = 'personal-journal';
const KINDS = [
  'turn',
  'input',
  'request.opened',
  'session.state',
  'notice',
  'output',
  'message',
  'step',
].flatMap(kindsNamed);

/** An event of one of this channel's sessions. */
interface ThreadEvent {
  entry: LinkedEntry;
  event: ConversationEvent;
  sessionId: SessionId;
  thread: PersonalThread;
}

/** The first one ever starts at the journal's end. */
export async function readerOf(context: PersonalContext): Promise<JournalReader> {
  const { engine, db, threads } = context;
  if (db.cursors.get(CURSOR) === undefined) db.cursors.set(CURSOR, (await engine.read('figures')).lastSeq);
  const parents = new Map((await engine.read('sessions', {})).map(({ id, parentId }) => [id, parentId]));
  const rootOf = (id: SessionId): SessionId => {
    const parent = parents.get(id);
    return parent ? rootOf(parent) : id;
  };

  function onEntry(entry: LinkedEntry, { id: sessionId, parentId }: Session): void {
    if (parentId) parents.set(sessionId, parentId);
    noteProgress(context, entry, sessionId);
    const thread = threads.threadOf(rootOf(sessionId));
    if (!thread) return;
    if (parentId) {
      // A worker has no thread here, so it asks in that of the owner's session above it.
      const { event } = entry;
      if (thread.scope !== 'self' || event.kind !== 'request.opened') return;
      note(context, `From worker \`${sessionId}\`:`, thread);
      notifyOwner(context, { entry, event, sessionId, thread });
      return;
    }
    thread.conversation ??= {};
    for (const event of fold(thread.conversation, entry)) {
      // Only a turn that the journal ends has an outcome to pass on.
      if (event.kind === 'turn.ended' && entry.event.kind !== 'turn.ended') continue;
      (thread.scope === 'self' ? notifyOwner : followDelivery)(context, { entry, event, sessionId, thread });
      thread.said = saidAfter(thread.said, event);
    }
    threads.save(sessionId, thread);
  }
  return new JournalReader(engine, db, { name: CURSOR, kinds: KINDS, onEntry });
}

/** This also finds a delivery whose turn was started just before a crash. */
function noteProgress(
  { deliveries, threads }: PersonalContext,
  { event, traceId }: Entry,
  sessionId: SessionId,
): void {
  if (!traceId || (event.kind !== 'input.queued' && event.kind !== 'input.accepted')) return;
  const delivery = deliveries.get(traceId);
  if (!delivery || delivery.scope === 'self' || !['waiting', 'running'].includes(delivery.status)) return;
  threads.bind(sessionId, delivery);
  deliveries.update(traceId, {
    status: 'running',
    sessionId,
    seen: event.kind === 'input.queued' ? 'queued' : 'accepted',
  });
}

/** Only a message that no tool call follows is an answer. The others are remarks on the way. */
function saidAfter(said: PersonalThread['said'], event: ConversationEvent): PersonalThread['said'] {
  if (event.kind === 'message') return { message: event.markdown };
  if (event.kind === 'output' && event.turnId)
    return { output: tailOf((said?.output ?? '') + event.text, NOTE_CHARS + 2) };
  if (event.kind === 'turn.started' || event.kind === 'turn.ended') return undefined;
  return event.kind === 'step' && event.status === 'running' ? undefined : said;
}

function notifyOwner(context: PersonalContext, threadEvent: ThreadEvent): void {
  const { event, thread } = threadEvent;
  const say = (text?: string): void => {
    if (text) note(context, text, thread);
  };
  if (event.kind === 'turn.ended') say(outcomeOf(context, threadEvent, event));
  else if (event.kind === 'request.opened') say(askedIn(context, threadEvent, event));
  else if (event.kind === 'notice')
    say([inOwnWords(event.text, event.block), event.link?.url].filter(Boolean).join('\n'));
  else if (event.kind === 'input.refused' || event.kind === 'input.uncertain') say(event.why);
  else if (event.kind === 'session.state' && ['error', 'closed', 'paused'].includes(event.to)) {
    say(event.reason ?? `The session is ${event.to}.`);
  }
}

function followDelivery(context: PersonalContext, threadEvent: ThreadEvent): void {
  const { entry, event, sessionId, thread } = threadEvent;
  const { deliveries, redact } = context;
  const delivery = deliveries.inStatus('running').find((each) => each.sessionId === sessionId);
  if (event.kind === 'request.opened') {
    const asked = askedIn(context, threadEvent, event);
    const about = delivery ? `To answer ${whoWrote(delivery)}, session` : 'Session';
    if (asked) note(context, `${about} \`${sessionId}\` asks you:\n${asked}`);
  }
  if (!delivery?.seen) return;
  const isOwn = entry.traceId === delivery.traceId;
  if (event.kind === 'turn.ended' && isOwn) {
    const answer = event.outcome === 'done' && thread.said?.message?.trim();
    if (answer) deliveries.update(delivery.traceId, { status: 'answered', answer: redact(answer) });
    else if (event.outcome === 'done') fail(context, delivery, 'The agent gave no answer.');
    else fail(context, delivery, event.error ?? `The turn was ${event.outcome}.`);
  } else if (event.kind === 'turn.ended' && delivery.seen === 'accepted') {
    // What the owner has asked the session meanwhile is not for the sender.
    fail(context, delivery, 'You took over the turn.');
  } else if ((event.kind === 'input.refused' || event.kind === 'input.uncertain') && isOwn) {
    fail(context, delivery, event.why);
  } else if (event.kind === 'session.state' && (event.to === 'error' || event.to === 'closed')) {
    fail(context, delivery, event.reason ?? 'Its session was stopped.');
  }
}

function askedIn(
  { codes }: PersonalContext,
  { entry, sessionId }: ThreadEvent,
  { requestId, request }: EventOf<'request.opened'>,
): string | undefined {
  if (entry.isSettled) return undefined;
  return requestNote(request, sessionId, () => codes.issue({ type: 'request', sessionId, requestId }));
}

/** Of a turn that failed, only the dashboard has the details. */
function outcomeOf(
  context: PersonalContext,
  { entry, thread }: ThreadEvent,
  end: TurnEnding,
): string | undefined {
  if (end.outcome === 'failed' || end.outcome === 'lost') {
    const delivery = entry.traceId ? context.deliveries.get(entry.traceId) : undefined;
    if (delivery) fail(context, delivery, end.error ?? 'The turn was lost.');
    return undefined;
  }
  if (end.outcome === 'interrupted') return 'Interrupted.';
  const { message, output = '' } = thread.said ?? {};
  if (message) return excerpt(message);
  const shown =
    output.length > NOTE_CHARS ? `… (the dashboard has all of it)\n${tailOf(output, NOTE_CHARS)}` : output;
  return (
    [shown && fenced(shown), end.exitCode && `Exit code ${end.exitCode}.`].filter(Boolean).join('\n') ||
    'Done.'
  );
}
