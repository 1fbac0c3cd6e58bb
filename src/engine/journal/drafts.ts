import type { Draft } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
import type { Redact } from '../../store/redact-strings.js';

/** The end of a draft that is redacted again as it grows. More text can change no secret that lies before it. */
const OPEN_CHARS = 8192;

/** The latest form of a draft, and what is known of its redaction. */
interface Held {
  draft: Draft;
  /** The text that was last redacted, and the result. */
  read: string;
  shown: string;
  /** How much of each of those two will stay the same if the text grows. */
  settled: { read: number; shown: number };
}

const UNREAD = { read: '', shown: '', settled: { read: 0, shown: 0 } };

/**
 * Each session's current draft. Kept in memory: after a restart the runtimes tell them again. A draft changes with
 * each delta, so it is redacted only when it is read, and then only where it is new.
 */
export class Drafts {
  private readonly drafts = new Map<SessionId, Held>();
  private readonly listeners = new Set<(sessionId: SessionId) => void>();

  constructor(private readonly redact: Redact) {}

  /** Redacted. */
  get(sessionId: SessionId): Draft | undefined {
    const held = this.drafts.get(sessionId);
    if (!held) return undefined;
    if (held.read !== held.draft.text) this.redactRest(held);
    return { ...held.draft, text: held.shown };
  }

  set(sessionId: SessionId, draft: Draft | undefined): void {
    if (draft) this.drafts.set(sessionId, { ...(this.drafts.get(sessionId) ?? UNREAD), draft });
    else if (!this.drafts.delete(sessionId)) return;
    setImmediate(() => {
      for (const listener of this.listeners) listener(sessionId);
    });
  }

  /** Calls back soon after a draft changes. The listener must not throw. */
  subscribe(listener: (sessionId: SessionId) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private redactRest(held: Held): void {
    const { text } = held.draft;
    const grew = text.slice(0, held.read.length) === held.read;
    const settled = grew ? held.settled : UNREAD.settled;
    const shown = held.shown.slice(0, settled.shown) + this.redact(text.slice(settled.read), true);
    Object.assign(held, { read: text, shown, settled });
    if (text.length - settled.read < 2 * OPEN_CHARS) return;

    // No secret spans the cut if the end reads the same without what comes before it. An end that is mostly
    // hidden proves nothing, since one secret may run through all of it.
    const end = this.redact(text.slice(-OPEN_CHARS), true);
    if (end.length > OPEN_CHARS / 8 && shown.endsWith(end))
      held.settled = { read: text.length - OPEN_CHARS, shown: shown.length - end.length };
  }
}
