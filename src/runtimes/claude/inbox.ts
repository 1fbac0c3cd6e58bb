import { realpath } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import { z } from 'zod';
import { codeOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { readLines, readUntrusted } from '../../host/files/untrusted-file.js';
import { type Arrival, type Hook, hookSchema } from './hooks.js';
import type { Paths } from './paths.js';

const PAYLOAD_BYTES = 16 * 1024 * 1024;
const ORDER_BYTES = 16 * 1024;
const DIFFED_FILE_BYTES = 2 * 1024 * 1024;

/**
 * The file's name, the hook's pid, and Claude Code's. A full disk can leave a line unfinished, and the next is then
 * joined to it. So this matches from the end, and takes no more of a name than the ten characters that hook.sh gives.
 */
const ORDER_LINE = /(\w{1,10}) ([1-9]\d{0,8}) ([1-9]\d{0,8})$/;

export interface InboxItem {
  cursor: number;
  /** Missing if the line was malformed. */
  entry?: Entry;
}

interface Entry {
  /** The name of its file. */
  id: string;
  claudePid: number;
  /** Missing if there is a fault, or if Hero does not know the hook. */
  arrival?: Arrival;
  fault?: 'missing' | 'unreadable';
}

/** The hooks after `cursor`, in order. */
export async function* readInbox(paths: Paths, cursor: number, cwd: string): AsyncGenerator<InboxItem> {
  for (let offset = cursor; ; ) {
    const { lines, end } = await readLines(paths.order, ORDER_BYTES, offset);
    if (end === offset) return;
    if (lines.length === 0) yield { cursor: end };
    for (const line of lines) yield { cursor: line.end, entry: await readEntry(paths, line.text, cwd) };
    offset = end;
  }
}

async function readEntry(paths: Paths, line: string, cwd: string): Promise<Entry | undefined> {
  const [, id, hookPid, claudePid] = ORDER_LINE.exec(line) ?? [];
  if (!id) return undefined;
  const entry = { id, claudePid: Number(claudePid) };

  const file = await readUntrusted(join(paths.inbox, id), PAYLOAD_BYTES);
  if (!file) return { ...entry, fault: 'missing' };
  const payload = parseJson(z.unknown(), file.bytes.toString());
  if (payload === undefined) return file.size > PAYLOAD_BYTES ? entry : { ...entry, fault: 'unreadable' };
  const hook = hookSchema.safeParse(payload).data;
  if (!hook) return entry;

  const fileText = await textToChange(hook, cwd);
  return { ...entry, arrival: { ...entry, hook, at: file.modifiedAt, hookPid: Number(hookPid), fileText } };
}

/** Only files in the session's folder are read: a request must not make the daemon show what the agent cannot see. */
async function textToChange(hook: Hook, cwd: string): Promise<Arrival['fileText']> {
  if (hook.hook_event_name !== 'PermissionRequest') return undefined;
  const path = hook.tool_input.file_path;
  if (typeof path !== 'string') return undefined;

  try {
    const real = await realpath(resolve(cwd, path));
    const file = real.startsWith(cwd + sep) ? await readUntrusted(real, DIFFED_FILE_BYTES) : undefined;
    return file && file.size <= DIFFED_FILE_BYTES ? file.bytes.toString() : undefined;
  } catch (error) {
    return codeOf(error) === 'ENOENT' ? null : undefined;
  }
}
