import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Match } from '../../api/engine.js';
import type { Entry } from '../../domain/events.js';
import type { Request } from '../../domain/request.js';
import type { SessionId } from '../../domain/session.js';
import type { Database } from '../../store/database.js';
import type { Store } from '../store.js';

/** The migration's trigger knows this number too. */
const PIECES_PER_ENTRY = 64;
/** Small enough that adding or removing one piece takes milliseconds. */
const PIECE_CHARACTERS = 8192;
/** More than an entry of output can have. */
const MOST_LINES = 300_000;
const MAX_WORDS = 12;
const PAGE_HITS = 500;
const MOST_PAGES = 100;
/** A shorter beginning matches too much of the index to be quick. */
const SHORTEST_PREFIX = 3;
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

interface Piece {
  seq: number;
  number: number;
  text: string;
}

/** The full-text index of transcripts. It holds only what the journal holds, and so only redacted text. */
export class SearchIndex {
  constructor(private readonly db: Database) {}

  /** Does nothing if the piece is there already, or if its entry has lost its text meanwhile. */
  add({ seq, number, text }: Piece): void {
    const id = BigInt(seq * PIECES_PER_ENTRY + number);
    const wanted = `SELECT 1 FROM journal WHERE seq = ? AND body IS NOT NULL
                    AND NOT EXISTS (SELECT 1 FROM search_content WHERE id = ?)`;
    // Asked apart, because FTS5 writes a whole new segment for each `INSERT ... SELECT`.
    if (this.db.get(wanted, seq, id)) this.db.run('INSERT INTO search (rowid, text) VALUES (?, ?)', id, text);
  }

  /** The first entry in `(after, through]` that is of one of these kinds and still has its text. */
  nextEntry(after: number, through: number, kinds: string[]): number | undefined {
    const sql = `SELECT seq FROM journal NOT INDEXED
                 WHERE seq > ? AND seq <= ? AND kind IN (${kinds.map(() => '?').join()}) AND body IS NOT NULL
                 ORDER BY seq LIMIT 1`;
    return this.db.get<{ seq: number }>(sql, after, through, ...kinds)?.seq;
  }

  /** Removes one piece of an entry that lost its text. False when none is left. */
  removeNext(): boolean {
    const seq = this.db.get<{ seq: number }>('SELECT seq FROM search_removals LIMIT 1')?.seq;
    if (seq === undefined) return false;
    const piece = this.db.get<{ id: number }>(
      'SELECT id FROM search_content WHERE id >= ? AND id < ? LIMIT 1',
      seq * PIECES_PER_ENTRY,
      (seq + 1) * PIECES_PER_ENTRY,
    );
    if (piece) this.db.run('DELETE FROM search WHERE rowid = ?', BigInt(piece.id));
    else this.db.run('DELETE FROM search_removals WHERE seq = ?', seq);
    return true;
  }

  /** Newest first. `typed` is any text: none of it is read as FTS5 syntax. */
  find(typed: string, limit: number, before = Number.MAX_SAFE_INTEGER): Match[] {
    const query = queryOf(typed);
    if (query === '') return [];
    // FTS5 takes a bound on the rowid only as an integer, and a JavaScript number is bound as a real.
    return this.db
      .all<Omit<Match, 'parts'> & { excerpt: string }>(
        `SELECT search.rowid AS position, seq, at, session_id AS sessionId, kind,
                snippet(search, 0, char(1), char(1), '…', 28) AS excerpt
         FROM search CROSS JOIN journal ON seq = search.rowid / ${PIECES_PER_ENTRY}
         WHERE search MATCH ? AND search.rowid < ? AND body IS NOT NULL ORDER BY search.rowid DESC LIMIT ?`,
        query,
        BigInt(before),
        limit,
      )
      .map(({ excerpt, ...match }) => ({ ...match, parts: excerpt.split('\x01') }));
  }

  /** By session, the position of its newest match. A word that is everywhere is followed only so far back. */
  async newestBySession(typed: string): Promise<Map<SessionId, number>> {
    const query = queryOf(typed);
    const newest = new Map<SessionId, number>();
    let before: number | undefined = query === '' ? undefined : Number.MAX_SAFE_INTEGER;
    for (let page = 0; before !== undefined && page < MOST_PAGES; page++) {
      const hits: { position: number; sessionId: SessionId }[] = this.db.all(
        `SELECT search.rowid AS position, session_id AS sessionId
         FROM search CROSS JOIN journal ON seq = search.rowid / ${PIECES_PER_ENTRY}
         WHERE search MATCH ? AND search.rowid < ? AND body IS NOT NULL ORDER BY search.rowid DESC LIMIT ?`,
        query,
        BigInt(before),
        PAGE_HITS,
      );
      for (const { sessionId, position } of hits) if (!newest.has(sessionId)) newest.set(sessionId, position);
      before = hits[PAGE_HITS - 1]?.position;
      await nextTurn();
    }
    return newest;
  }
}

/** Every word must match, and words in quotes must be neighbours. The last word may be only begun. */
function queryOf(typed: string): string {
  const terms = (typed.replace(/[“”]/g, '"').match(/"[^"]+"|[^\s"]+/g) ?? [])
    .filter((term) => /[\p{L}\p{N}]/u.test(term))
    .slice(0, MAX_WORDS);
  const begun = new RegExp(`[\\p{L}\\p{N}]{${SHORTEST_PREFIX}}$`, 'u').test(terms.at(-1) ?? '');
  return terms.map((term) => `"${term.replace(/["\p{Cc}]/gu, ' ')}"`).join(' ') + (begun ? '*' : '');
}

/** The last journal entry that the search index has read. */
export function indexedThrough(store: Store): number {
  return store.db.cursors.get(CURSOR) ?? 0;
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
    this.index = new SearchIndex(store.db);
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
    const { db } = this.store;
    const deadline = performance.now() + SLICE_MS;
    // A merge frees pages that hold words, which would stay readable after their text is removed.
    return db.erasing(() => {
      let more = true;
      while (more && performance.now() < deadline) more = this.index.removeNext() || this.addNext();
      db.cursors.set(CURSOR, this.pieces.length > 0 ? this.seq - 1 : this.seq);
      return more;
    });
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
    this.pieces = next ? this.piecesAt(next) : [];
    this.seq = next ?? through;
    return true;
  }

  /** A damaged entry has none. It must not keep all later ones out of the index. */
  private piecesAt(seq: number): Piece[] {
    try {
      return this.store.journal.read({ after: seq - 1, limit: 1 }).flatMap((entry) => this.piecesIn(entry));
    } catch (error) {
      if (!(error instanceof SyntaxError || error instanceof TypeError)) throw error;
      this.log.warn({ err: error, seq }, 'An entry cannot be read, and is left out of the search index');
      return [];
    }
  }

  private piecesIn({ seq, traceId, event }: Entry): Piece[] {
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
        const queued = this.store.journal.queuedIn(traceId);
        return queued ? piecesOf(queued.seq, queued.event.text) : [];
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

/** An entry's distinct lines, which makes a flood of one line cost no more than that line. */
export function piecesOf(seq: number, text: string): Piece[] {
  const pieces: Piece[] = [];
  let rest = distinctLines(controlsAsSpaces(text)).join('\n').trim();
  while (rest !== '' && pieces.length < PIECES_PER_ENTRY) {
    const gap =
      Math.max(rest.lastIndexOf('\n', PIECE_CHARACTERS), 0) || rest.lastIndexOf(' ', PIECE_CHARACTERS);
    const end = rest.length > PIECE_CHARACTERS && gap > 0 ? gap : PIECE_CHARACTERS;
    pieces.push({ seq, number: pieces.length, text: rest.slice(0, end) });
    rest = rest.slice(end).trimStart();
  }
  return pieces;
}

/** A regular expression takes fifty times as long over a text that is full of them. */
function controlsAsSpaces(text: string): string {
  if (!/[^\P{Cc}\n]/u.test(text)) return text;
  const units = Buffer.from(text, 'utf16le');
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit < 0x20 ? unit !== 0x0a : unit >= 0x7f && unit < 0xa0) units[2 * at] = 0x20;
  }
  return units.toString('utf16le');
}

/** Stops when there are enough to fill an entry's pieces. */
function distinctLines(text: string): string[] {
  const lines = new Set<string>();
  let room = PIECES_PER_ENTRY * PIECE_CHARACTERS;
  for (let at = 0, read = 0; at < text.length && room > 0 && read < MOST_LINES; read++) {
    const end = text.indexOf('\n', at);
    const line = text.slice(at, end < 0 ? undefined : end);
    if (!lines.has(line)) room -= line.length + 1;
    lines.add(line);
    at += line.length + 1;
  }
  return [...lines];
}
