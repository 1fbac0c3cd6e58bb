import { join } from 'node:path';
import { z } from 'zod';
import { codexFolderOf } from '../../config/user-folders.js';
import { parseJson } from '../../domain/json.js';
import { readTail } from '../../host/files/untrusted-file.js';

/** The index only grows, and a thread in use is near its end. */
const INDEX_TAIL_BYTES = 256 * 1024;
const PLACEHOLDER = /^Hero [a-z][^\W_aeiou]{5}$/;

const entrySchema = z.object({ id: z.string(), thread_name: z.string() });

/** A thread with no prompt is not on disk, and cannot be joined, until it has a name. */
export function placeholderName(sessionId: string): string {
  return `Hero ${sessionId}`;
}

/** A thread's name, unless that is the placeholder of this session or of another. */
export function titleFrom(name: string | null | undefined, sessionId = ''): string | undefined {
  return name && name !== placeholderName(sessionId) && !PLACEHOLDER.test(name) ? name : undefined;
}

/** A rollout file does not hold its thread's name. */
export async function titleOf(id: string, env: Record<string, string>): Promise<string | undefined> {
  const index = join(codexFolderOf(env), 'session_index.jsonl');
  const tail = await readTail(index, INDEX_TAIL_BYTES);
  const line = tail?.bytes
    .toString()
    .split('\n')
    .findLast((each) => each.includes(id));
  return titleFrom(parseJson(entrySchema, line)?.thread_name);
}
