// A session proves itself to the bridge with a token in its private folder, which every sandbox hides.
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { SessionId } from '../domain/session.js';

const TOKEN = /^herobridge_[0-9a-f]{64}_([a-z0-9]+)$/;

export function tokenFileOf(sessionsDir: string, id: SessionId): string {
  return join(sessionsDir, id, 'bridge.token');
}

/** Replaces the token of the last launch. */
export async function issueToken(sessionsDir: string, id: SessionId): Promise<void> {
  const token = `herobridge_${randomBytes(32).toString('hex')}_${id}`;
  await writeFileAtomic(tokenFileOf(sessionsDir, id), token, { mode: 0o600, fsync: false });
}

export async function holderOf(sessionsDir: string, token: string): Promise<SessionId | undefined> {
  const id = TOKEN.exec(token)?.[1];
  if (!id) return undefined;
  const issued = await readFile(tokenFileOf(sessionsDir, id)).catch(() => undefined);
  return issued?.length === token.length && timingSafeEqual(issued, Buffer.from(token)) ? id : undefined;
}
