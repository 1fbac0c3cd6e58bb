import type { Logger } from 'pino';
import { codeOf } from '../../../domain/errors.js';
import type { Entry } from '../../../domain/events.js';
import type { SessionId } from '../../../domain/session.js';
import type { Store } from '../../../engine/store.js';
import { CARD, type Outbox } from '../send/outbox.js';
import { applyDraft, applyEntry, showCard } from './apply.js';
import { newThreadState, Thread, type ThreadState } from './thread.js';

const CURSOR = 'slack-delivery';
const PAGE = 50;
/** A page of large entries gives way to the event loop after this long. */
const SLICE_MS = 10;
const DRAFT_INTERVAL_MS = 200;
const RETRY_MS = 1000;

const UNSHOWN = new Set(['slack.sent', 'slack.received', 'command.refused', 'daemon']);

/** Turns the journal and the drafts into parts. The cursor is committed with them, so no entry counts twice. */
export class JournalReader {
  private readonly changedDrafts = new Set<SessionId>();
  /** Sessions whose draft was shown a moment ago. */
  private readonly resting = new Map<SessionId, NodeJS.Timeout>();
  private unsubscribe: (() => void)[] = [];
  private next?: NodeJS.Timeout;

  constructor(
    private readonly store: Store,
    private readonly outbox: Outbox,
    private readonly log: Logger,
  ) {}

  start(): void {
    this.unsubscribe = [
      this.store.journal.subscribe(() => this.read()),
      this.store.drafts.subscribe((sessionId) => {
        this.changedDrafts.add(sessionId);
        if (!this.resting.has(sessionId)) this.read();
      }),
    ];
    for (const { id } of this.store.sessions.current()) this.changedDrafts.add(id);
    this.read();
  }

  stop(): void {
    for (const unsubscribe of this.unsubscribe) unsubscribe();
    for (const timer of [this.next, ...this.resting.values()]) clearTimeout(timer);
    this.resting.clear();
  }

  /** Reads one page now, and the rest soon. */
  read(): void {
    clearTimeout(this.next);
    try {
      const more = this.store.transaction(() => this.readPage());
      if (more) this.next = setTimeout(() => this.read());
    } catch (error) {
      this.log.error({ err: error }, 'Cannot store what Slack should show');
      this.next = setTimeout(() => this.read(), RETRY_MS);
    }
  }

  private readPage(): boolean {
    const { journal, cursors } = this.store;
    const entries = journal.read({ after: Number(cursors.get(CURSOR) ?? 0), limit: PAGE });
    const deadline = performance.now() + SLICE_MS;
    for (const entry of entries) {
      this.apply(entry);
      const isLate = performance.now() > deadline;
      if (isLate || entry === entries.at(-1)) cursors.set(CURSOR, entry.seq);
      if (isLate) return true;
    }
    if (entries.length === PAGE) return true;
    for (const sessionId of this.changedDrafts) if (!this.resting.has(sessionId)) this.showDraft(sessionId);
    return false;
  }

  private apply(entry: Entry): void {
    const { sessionId, event, trail } = entry;
    if (!sessionId || UNSHOWN.has(event.kind)) return;
    if (event.kind === 'command' && event.verb !== 'key') return;
    this.change(sessionId, trail, (thread) => applyEntry(thread, entry, this.store.journal));
    if (event.kind === 'output') {
      // Output takes the draft off the thread. What is left of it must be back before the next edit.
      this.changedDrafts.add(sessionId);
      clearTimeout(this.resting.get(sessionId));
      this.resting.delete(sessionId);
    }
    if (event.kind === 'session.state' && event.to === 'archived') {
      this.outbox.seal(sessionId, CARD);
      this.store.cursors.remove(stateName(sessionId));
    }
  }

  private showDraft(sessionId: SessionId): void {
    this.changedDrafts.delete(sessionId);
    const draft = this.store.drafts.get(sessionId);
    if (!draft) return;
    this.change(sessionId, undefined, (thread) => applyDraft(thread, draft));
    const wake = (): void => {
      this.resting.delete(sessionId);
      if (this.changedDrafts.has(sessionId)) this.read();
    };
    this.resting.set(sessionId, setTimeout(wake, DRAFT_INTERVAL_MS));
  }

  private change(sessionId: SessionId, trail: string | undefined, work: (thread: Thread) => void): void {
    const session = this.store.sessions.get(sessionId);
    if (!session?.channel) return;
    const stored = this.store.cursors.get(stateName(sessionId)) as ThreadState | undefined;
    if (!stored && session.state === 'archived') return;
    try {
      this.store.transaction(() => {
        const thread = new Thread(session, stored ?? newThreadState(), this.outbox, trail);
        if (!stored) showCard(thread);
        work(thread);
        this.store.cursors.set(stateName(sessionId), thread.state);
      });
    } catch (error) {
      if (codeOf(error)?.startsWith('SQLITE_')) throw error;
      // One entry that cannot be shown must not stop every thread for good.
      this.log.error({ err: error, sessionId }, 'Cannot show an entry in Slack');
    }
  }
}

function stateName(sessionId: SessionId): string {
  return `slack-thread:${sessionId}`;
}
