import type { Draft } from '../domain/events.js';
import type { SessionId } from '../domain/session.js';
import type { Redact } from './redact-strings.js';

/** Each session's current draft, redacted. Kept in memory: after a restart the runtimes tell them again. */
export class Drafts {
  private readonly drafts = new Map<SessionId, Draft>();
  private readonly listeners = new Set<(sessionId: SessionId) => void>();

  constructor(private readonly redact: Redact) {}

  get(sessionId: SessionId): Draft | undefined {
    return this.drafts.get(sessionId);
  }

  set(sessionId: SessionId, draft: Draft | undefined): void {
    if (draft) this.drafts.set(sessionId, { ...draft, text: this.redact(draft.text, true) });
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
}
