import type { Entry, RequestEvent } from '../../domain/events.js';
import type { Journal } from '../../store/journal.js';
import { callOf } from '../render/people.js';
import { attachmentOf, renderOpenRequest, renderSettledRequest } from '../render/request.js';
import { URGENCY } from '../send/parts.js';
import { breakOutput } from './output.js';
import { hideProgressIfUnsent } from './steps.js';
import type { Thread } from './thread.js';

/** Each key press makes a dialog a new request. The owner is called for the first only. */
const SAME_DIALOG_MS = 30_000;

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
