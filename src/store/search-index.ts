import type { SessionId } from '../domain/session.js';
import type { Statements } from './statements.js';

/** The migration's trigger knows this number too. */
const PIECES_PER_ENTRY = 64;
/** Small enough that adding or removing one piece takes milliseconds. */
const PIECE_CHARACTERS = 8192;
/** More than an entry of output can have. */
const MOST_LINES = 300_000;
const MAX_WORDS = 12;
/** A shorter beginning matches too much of the index to be quick. */
const SHORTEST_PREFIX = 3;

export interface Piece {
  seq: number;
  number: number;
  text: string;
}

export interface Match {
  /** Give the last one as `before` to get the next page. */
  position: number;
  seq: number;
  at: number;
  sessionId: SessionId;
  kind: string;
  /** An excerpt. The parts at odd places are the words that matched. */
  parts: string[];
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

/** The full-text index of transcripts. It holds only what the journal holds, and so only redacted text. */
export class SearchIndex {
  constructor(private readonly sql: Statements) {}

  /** Does nothing if the piece is there already, or if its entry has lost its text meanwhile. */
  add({ seq, number, text }: Piece): void {
    const id = BigInt(seq * PIECES_PER_ENTRY + number);
    const wanted = `SELECT 1 FROM journal WHERE seq = ? AND body IS NOT NULL
                    AND NOT EXISTS (SELECT 1 FROM search_content WHERE id = ?)`;
    // Asked apart, because FTS5 writes a whole new segment for each `INSERT ... SELECT`.
    if (this.sql.get(wanted, seq, id))
      this.sql.run('INSERT INTO search (rowid, text) VALUES (?, ?)', id, text);
  }

  /** The first entry in `(after, through]` that is of one of these kinds and still has its text. */
  nextEntry(after: number, through: number, kinds: string[]): number | undefined {
    const sql = `SELECT seq FROM journal NOT INDEXED
                 WHERE seq > ? AND seq <= ? AND kind IN (${kinds.map(() => '?').join()}) AND body IS NOT NULL
                 ORDER BY seq LIMIT 1`;
    return this.sql.get<{ seq: number }>(sql, after, through, ...kinds)?.seq;
  }

  /** Removes one piece of an entry that lost its text. False when none is left. */
  removeNext(): boolean {
    const seq = this.sql.get<{ seq: number }>('SELECT seq FROM search_removals LIMIT 1')?.seq;
    if (seq === undefined) return false;
    const piece = this.sql.get<{ id: number }>(
      'SELECT id FROM search_content WHERE id >= ? AND id < ? LIMIT 1',
      seq * PIECES_PER_ENTRY,
      (seq + 1) * PIECES_PER_ENTRY,
    );
    if (piece) this.sql.run('DELETE FROM search WHERE rowid = ?', BigInt(piece.id));
    else this.sql.run('DELETE FROM search_removals WHERE seq = ?', seq);
    return true;
  }

  /** Newest first. `typed` is any text: none of it is read as FTS5 syntax. */
  find(typed: string, limit: number, before = Number.MAX_SAFE_INTEGER): Match[] {
    const query = queryOf(typed);
    if (query === '') return [];
    // FTS5 takes a bound on the rowid only as an integer, and a JavaScript number is bound as a real.
    return this.sql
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
}

/** Every word must match, and words in quotes must be neighbours. The last word may be only begun. */
function queryOf(typed: string): string {
  const terms = (typed.replace(/[“”]/g, '"').match(/"[^"]+"|[^\s"]+/g) ?? [])
    .filter((term) => /[\p{L}\p{N}]/u.test(term))
    .slice(0, MAX_WORDS);
  const begun = new RegExp(`[\\p{L}\\p{N}]{${SHORTEST_PREFIX}}$`, 'u').test(terms.at(-1) ?? '');
  return terms.map((term) => `"${term.replace(/["\p{Cc}]/gu, ' ')}"`).join(' ') + (begun ? '*' : '');
}
