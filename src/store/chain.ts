import type { Actor } from '../domain/actor.js';
import { sha256 } from '../domain/digest.js';

export interface JournalRow {
  seq: number;
  at: number;
  session_id: string | null;
  kind: string;
  via: Actor['via'];
  actor: string;
  trail: string | null;
  body_hash: string;
  hash: string;
  body: string | null;
}

/** What the first entry is chained to. */
export const CHAIN_START = '0'.repeat(64);

export function chainHash(previous: string, row: Omit<JournalRow, 'hash' | 'body'>): string {
  const { seq, at, session_id, kind, via, actor, trail, body_hash } = row;
  return sha256(JSON.stringify([previous, seq, at, session_id, kind, via, actor, trail, body_hash]));
}
