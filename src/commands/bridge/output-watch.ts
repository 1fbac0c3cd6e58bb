import type { EventOf, HeroEvent } from '../../domain/events.js';

const KEPT_CHARACTERS = 4000;

/** Follows one session's events, in constant memory: what it said last, and how its newest input fared. */
export class OutputWatch {
  /** The end of the output; once the text is found, the part around it. */
  output = '';
  found = false;
  ended?: EventOf<'turn.ended'>;
  /** Why the newest input did not arrive, or may not have. */
  undelivered?: string;

  /** `wanted` is at most half of what is kept, so it is found across the border of two events too. */
  constructor(private readonly wanted?: string) {}

  take(event: HeroEvent): void {
    switch (event.kind) {
      case 'output':
        this.add(event.text);
        break;
      case 'message':
        this.add(`${event.markdown}\n`);
        break;
      case 'input.queued':
      case 'input.dispatched':
      case 'turn.started':
        this.ended = undefined;
        this.undelivered = undefined;
        break;
      case 'input.refused':
      case 'input.uncertain':
        this.undelivered = event.why;
        break;
      case 'turn.ended':
        this.ended = event;
        break;
    }
  }

  /** Whether the text is in what has been said, followed by an unfinished line or message. */
  wouldFind(draft: string): boolean {
    return this.found || (this.wanted !== undefined && (this.output + draft).includes(this.wanted));
  }

  add(text: string): void {
    if (this.found) return;
    const all = this.output + text;
    const at = this.wanted === undefined ? -1 : all.indexOf(this.wanted);
    this.found = at >= 0;
    this.output = (this.found ? all.slice(0, at + KEPT_CHARACTERS / 2) : all).slice(-KEPT_CHARACTERS);
  }
}
