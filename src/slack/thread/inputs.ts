import type { Entry, HoldReason, InputEvent } from '../../domain/events.js';
import { headOf, oneLine } from '../../domain/text.js';
import type { Journal } from '../../store/journal.js';
import { ACCEPTED_REACTION } from '../metadata.js';
import { PAGE_CHARS, plainAside, quote, summary } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { placeOf } from '../render/people.js';
import { quietLine } from '../render/steps.js';
import { URGENCY } from '../send/parts.js';
import { breakOutput } from './output.js';
import type { Thread } from './thread.js';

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
