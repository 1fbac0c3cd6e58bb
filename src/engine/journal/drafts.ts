import type { Draft } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
import type { Redactor } from '../../policy/redaction.js';

/** The end of a draft that is redacted again as it grows. More text can change no secret that lies before it. */
const OPEN_CHARS = 8192;
/** Readers hear of one session's draft at most this often. */
const ANNOUNCE_MS = 200;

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
  /** Counts announcements. It starts from the clock, so that it is higher than that of any earlier daemon. */
  version = Date.now();
  private readonly versions = new Map<SessionId, number>();
  /** The sessions that were announced a moment ago, and whether they have changed since. */
  private readonly resting = new Map<SessionId, boolean>();

  constructor(
    private readonly redact: Redactor,
    private readonly onAnnounce: () => void = () => {},
  ) {}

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
    if (this.resting.has(sessionId)) this.resting.set(sessionId, true);
    else this.announceAndRest(sessionId);
  }

  /** Announces a draft at once. New output takes it off a thread, and what is left of it must come right back. */
  touch(sessionId: SessionId): void {
    this.versions.set(sessionId, ++this.version);
    this.onAnnounce();
  }

  changedAfter(version: number): SessionId[] {
    if (version >= this.version) return [];
    return [...this.versions].filter(([, at]) => at > version).map(([sessionId]) => sessionId);
  }

  private announceAndRest(sessionId: SessionId): void {
    this.touch(sessionId);
    this.resting.set(sessionId, false);
    setTimeout(() => {
      if (this.resting.get(sessionId)) this.announceAndRest(sessionId);
      else this.resting.delete(sessionId);
    }, ANNOUNCE_MS).unref();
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
