// Turns what this channel's sessions do into answers for other people, and notes for the user.
import type { Entry, EventOf } from '../../domain/events.js';
import type { Delivery } from '../../domain/personal.js';
import type { SessionId } from '../../domain/session.js';
import { founderOf } from '../../domain/session.js';
import type { PersonalContext } from './context.js';
import { excerpt, inOwnWords, NOTE_CHARS, note, requestNote, whoWrote } from './notes.js';
import type { PersonalThread } from './tables.js';
import { fail } from './turns.js';
import { fenced } from './wording.js';

const CURSOR = 'personal-journal';
const KINDS = ['turn.ended', 'request.opened', 'input.refused', 'input.uncertain', 'session.state', 'notice'];

export async function readJournal(context: PersonalContext): Promise<void> {
  const { store, threads } = context;
  const stored = store.cursors.get(CURSOR);
  const last = store.journal.lastSeq();
  if (stored === last) return;

  const after = typeof stored === 'number' ? stored : last;
  for await (const entry of store.journal.scan({ after, before: last + 1, kinds: KINDS })) {
    const { sessionId } = entry;
    if (!sessionId) continue;
    const own = threads.threadOf(sessionId);
    const thread =
      own ?? (entry.event.kind === 'request.opened' ? familyThread(context, sessionId) : undefined);
    if (!thread) continue;
    store.transaction(() => {
      if (!own) note(context, `From worker \`${sessionId}\`:`, thread);
      if (thread.scope === 'self') tellOwner(context, { ...entry, sessionId }, thread);
      else followDelivery(context, { ...entry, sessionId });
      store.cursors.set(CURSOR, entry.seq);
    });
  }
  store.cursors.set(CURSOR, last);
}

/** A worker has no thread here, so it asks in that of the owner's session above it. */
function familyThread({ store, threads }: PersonalContext, id: SessionId): PersonalThread | undefined {
  const session = store.sessions.get(id);
  const thread = session && threads.threadOf(founderOf(session, store.sessions));
  return thread?.scope === 'self' ? thread : undefined;
}

type SessionEntry = Entry & { sessionId: SessionId };

function tellOwner(context: PersonalContext, entry: SessionEntry, thread: PersonalThread): void {
  const { event } = entry;
  const tell = (text?: string): void => {
    if (text) note(context, text, thread);
  };
  if (event.kind === 'turn.ended') tell(outcomeOf(context, entry, event));
  else if (event.kind === 'request.opened') tell(askedIn(context, entry, event));
  else if (event.kind === 'notice') tell(inOwnWords(event.text, event.block));
  else if (event.kind === 'input.refused' || event.kind === 'input.uncertain') tell(event.why);
  else if (event.kind === 'session.state' && ['error', 'closed', 'paused'].includes(event.to)) {
    tell(event.reason ?? `The session is ${event.to}.`);
  }
}

function followDelivery(context: PersonalContext, entry: SessionEntry): void {
  const { event, sessionId, trail } = entry;
  const delivery = context.deliveries.inStatus('running').find((each) => each.sessionId === sessionId);
  if (event.kind === 'request.opened') {
    const asked = askedIn(context, entry, event);
    const about = delivery ? `To answer ${whoWrote(delivery)}, session` : 'Session';
    if (asked) note(context, `${about} \`${sessionId}\` asks you:\n${asked}`);
  }
  if (!delivery || !hasBegun(context, delivery, entry, 'input.queued')) return;

  if (event.kind === 'turn.ended') takeAnswer(context, delivery, entry, event);
  else if ((event.kind === 'input.refused' || event.kind === 'input.uncertain') && trail === delivery.trail) {
    fail(context, delivery, event.why);
  } else if (event.kind === 'session.state' && (event.to === 'error' || event.to === 'closed')) {
    fail(context, delivery, event.reason ?? 'Its session was stopped.');
  }
}

function takeAnswer(
  context: PersonalContext,
  delivery: Delivery,
  entry: SessionEntry,
  end: EventOf<'turn.ended'>,
): void {
  // What the owner has asked the session meanwhile is not for the sender.
  if (entry.trail !== delivery.trail) {
    if (hasBegun(context, delivery, entry, 'input.accepted'))
      fail(context, delivery, 'You took over the turn.');
    return;
  }
  const answer = end.outcome === 'done' && lastMessage(context, entry, end.turnId)?.trim();
  if (answer)
    context.deliveries.update(delivery.trail, { status: 'answered', answer: context.store.redact(answer) });
  else if (end.outcome === 'done') fail(context, delivery, 'The agent gave no answer.');
  else fail(context, delivery, end.error ?? `The turn was ${end.outcome}.`);
}

function hasBegun({ store }: PersonalContext, { trail }: Delivery, { seq }: Entry, kind: string): boolean {
  return store.journal.read({ trail, kinds: [kind], before: seq, limit: 1 }).length > 0;
}

function askedIn(
  context: PersonalContext,
  { sessionId }: SessionEntry,
  opened: EventOf<'request.opened'>,
): string | undefined {
  const { requestId, request } = opened;
  if (context.store.requests.get(sessionId, requestId)?.status !== 'open') return undefined;
  return requestNote(request, sessionId, () =>
    context.codes.issue({ type: 'request', sessionId, requestId }),
  );
}

/** Of a turn that failed, only the dashboard has the details. */
function outcomeOf(
  context: PersonalContext,
  entry: SessionEntry,
  end: EventOf<'turn.ended'>,
): string | undefined {
  if (end.outcome === 'failed' || end.outcome === 'lost') {
    const why = end.error ?? 'The turn was lost.';
    const delivery = entry.trail ? context.deliveries.get(entry.trail) : undefined;
    if (delivery) fail(context, delivery, why);
    return undefined;
  }
  if (end.outcome === 'interrupted') return 'Interrupted.';
  const message = lastMessage(context, entry, end.turnId);
  if (message) return excerpt(message);
  const output = lastOutput(context, entry, end.turnId);
  return (
    [output && fenced(output), end.exitCode && `Exit code ${end.exitCode}.`].filter(Boolean).join('\n') ||
    'Done.'
  );
}

/** Only a message that no tool call follows is an answer. The others are remarks on the way. */
function lastMessage(
  { store }: PersonalContext,
  { sessionId, seq }: SessionEntry,
  turnId: string,
): string | undefined {
  const last = store.journal
    .read({ sessionId, before: seq, kinds: ['message', 'step'], newestFirst: true, limit: 50 })
    .map(({ event }) => event)
    .find((event) => event.kind === 'message' || (event.kind === 'step' && event.status === 'running'));
  return last?.kind === 'message' && last.turnId === turnId ? last.markdown : undefined;
}

function lastOutput({ store }: PersonalContext, { sessionId, seq }: SessionEntry, turnId: string): string {
  let text = '';
  for (let before = seq; text.length <= NOTE_CHARS; ) {
    const [entry] = store.journal.read({ sessionId, before, kinds: ['output'], newestFirst: true, limit: 1 });
    if (entry?.event.kind !== 'output' || entry.event.turnId !== turnId) return text;
    text = entry.event.text + text;
    before = entry.seq;
  }
  return `… (the dashboard has all of it)\n${text.slice(-NOTE_CHARS)}`;
}
