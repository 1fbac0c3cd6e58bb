import type { Logger } from 'pino';
import type { Entry } from '../domain/events.js';
import type { Request } from '../domain/request.js';
import { type Piece, piecesOf, SearchIndex } from '../store/search-index.js';
import type { Store } from '../store/store.js';

const CURSOR = 'search';
/** Long after the reply that woke it has gone out. */
const WAKE_DELAY_MS = 1000;
/** While it is behind, it works for one slice and then rests. */
const SLICE_MS = 5;
const REST_MS = 25;
const RETRY_MS = 30_000;
/** How far one step looks for an entry with text. */
const STRIDE_ENTRIES = 500;
const KINDS = ['output', 'prompt.typed', 'notice', 'message', 'step', 'request.opened', 'input.accepted'];

/** The last journal entry that the search index has read. */
export function indexedThrough(store: Store): number {
  return Number(store.cursors.get(CURSOR) ?? 0);
}

/** The journal's reader that keeps the search index up to date. */
export class Indexer {
  private readonly index: SearchIndex;
  private timer?: NodeJS.Timeout;
  private unsubscribe?: () => void;
  /** The entry in hand, and what of it is left to add. */
  private seq: number;
  private pieces: Piece[] = [];

  constructor(
    private readonly store: Store,
    private readonly log: Logger,
  ) {
    this.index = new SearchIndex(store.sql);
    this.seq = indexedThrough(store);
  }

  start(): void {
    this.unsubscribe = this.store.journal.subscribe(() => this.schedule(WAKE_DELAY_MS));
    this.schedule(WAKE_DELAY_MS);
  }

  stop(): void {
    this.unsubscribe?.();
    clearTimeout(this.timer);
  }

  /** Works for a few milliseconds. Returns whether more is left. */
  slice(): boolean {
    const { sql, cursors } = this.store;
    const deadline = performance.now() + SLICE_MS;
    // A merge frees pages that hold words, which would stay readable after their text is removed.
    sql.pragma('secure_delete = ON');
    try {
      return sql.transaction(() => {
        let more = true;
        while (more && performance.now() < deadline) more = this.index.removeNext() || this.addNext();
        cursors.set(CURSOR, this.pieces.length > 0 ? this.seq - 1 : this.seq);
        return more;
      });
    } finally {
      sql.pragma('secure_delete = FAST');
    }
  }

  private schedule(delayMs: number): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      const stored = this.pieces.length > 0 ? this.seq - 1 : this.seq;
      try {
        if (this.slice()) this.schedule(REST_MS);
      } catch (error) {
        this.log.warn({ err: error }, 'The search index could not be brought up to date');
        this.seq = stored;
        this.pieces = [];
        this.schedule(RETRY_MS);
      }
    }, delayMs).unref();
  }

  private addNext(): boolean {
    const piece = this.pieces.shift();
    if (piece) {
      this.index.add(piece);
      return true;
    }
    const { journal } = this.store;
    const through = Math.min(journal.lastSeq(), this.seq + STRIDE_ENTRIES);
    if (through <= this.seq) return false;
    const next = this.index.nextEntry(this.seq, through, KINDS);
    const entries = next ? journal.read({ after: next - 1, limit: 1 }) : [];
    this.pieces = entries.flatMap((entry) => this.piecesIn(entry));
    this.seq = next ?? through;
    return true;
  }

  private piecesIn({ seq, trail, event }: Entry): Piece[] {
    switch (event.kind) {
      case 'output':
      case 'prompt.typed':
      case 'notice':
        return piecesOf(seq, event.text);
      case 'message':
        return piecesOf(seq, event.markdown);
      case 'step':
        return event.status === 'running' ? [] : piecesOf(seq, `${event.title}\n${event.output ?? ''}`);
      case 'request.opened':
        return piecesOf(seq, textOf(event.request));
      case 'input.accepted': {
        // Not when it is queued: until it is delivered, it may yet turn out to be a password and be erased.
        const [queued] = trail ? this.store.journal.read({ trail, kinds: ['input.queued'], limit: 1 }) : [];
        return queued?.event.kind === 'input.queued' ? piecesOf(queued.seq, queued.event.text) : [];
      }
      default:
        return [];
    }
  }
}

function textOf(request: Request): string {
  if (request.type === 'approval') return `${request.title}\n${request.detail}`;
  if (request.type === 'question') return request.questions.map(({ text }) => text).join('\n');
  return request.type === 'plan' ? request.markdown : '';
}
