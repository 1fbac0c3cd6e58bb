import type { Entry, HoldReason, InputEvent } from '../../domain/events.js';
import { headOf, oneLine } from '../../domain/text.js';
import { PAGE_CHARS, plainAside, quote, summary } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { placeOf } from '../render/people.js';
import { quietLine } from '../render/steps.js';
import { URGENCY } from '../send/parts.js';
import { breakOutput } from './output.js';
import type { Thread } from './thread.js';

const ACCEPTED_REACTION = 'eyes';

/** The other reasons pass by themselves, soon. */
const HOLD_WORDS: Partial<Record<HoldReason, string>> = {
  paused: 'This session is paused, so your message is held. `!resume` delivers it.',
  request:
    'Your message is held until the open request is answered. A reply does not answer it: use its buttons.',
};

export function onInput(thread: Thread, entry: Entry, event: InputEvent): void {
  const { state } = thread;
  const tell = (text: string): void => thread.say(renderNotice({ text }));
  if (event.kind !== 'input.held' && event.inputId === state.lastWaiting) state.lastWaiting = undefined;
  switch (event.kind) {
    case 'input.queued':
      state.lastWaiting = event.inputId;
      if (!event.source) quoteInput(thread, originOf(entry), event.text);
      return;
    case 'input.held': {
      const words = HOLD_WORDS[event.why];
      if (!words || state.held === event.why) return;
      state.held = event.why;
      tell(words);
      return;
    }
    case 'input.dispatched':
      state.held = undefined;
      state.nextTrail = entry.trail;
      breakOutput(thread);
      if (state.turn) state.turn.attendedAt = entry.at;
      return;
    case 'input.accepted':
      if (event.source)
        thread.add({ type: 'reaction', to: event.source, name: ACCEPTED_REACTION }, URGENCY.decoration);
      if (event.program) tellOfProgram(thread, event.program, entry.trail);
      return;
    case 'input.refused':
      state.held = undefined;
      tell(`⚠️ ${event.action ? 'Not done' : 'Not delivered'}. ${event.why}`);
      return;
    case 'input.uncertain':
      tell(`⚠️ Delivery is uncertain, and Hero will not send it twice. ${event.why}`);
  }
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
