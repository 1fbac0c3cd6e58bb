import { realpath, unlink } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import { codeOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { type Arrival, type Hook, hookSchema } from './hooks.js';
import type { Paths } from './paths.js';
import { readLines, readUntrusted } from './untrusted-file.js';

const PAYLOAD_BYTES = 16 * 1024 * 1024;
const ORDER_BYTES = 16 * 1024;
const DIFFED_FILE_BYTES = 2 * 1024 * 1024;

/**
 * The file's name, the hook's pid, and Claude Code's. A full disk can leave a line unfinished, and the next is then
 * joined to it. So this matches from the end, and takes no more of a name than the ten characters that hook.sh gives.
 */
const ORDER_LINE = /(\w{1,10}) ([1-9]\d{0,8}) ([1-9]\d{0,8})$/;

export interface InboxItem {
  /** Missing if the entry was unknown, malformed or too large. */
  arrival?: Arrival;
  cursor: number;
}

/** The hooks after `cursor`, in order. A file is removed once the reader has taken it without throwing. */
export async function* readInbox(paths: Paths, cursor: number, cwd: string): AsyncGenerator<InboxItem> {
  for (let offset = cursor; ; ) {
    const { lines, end } = await readLines(paths.order, ORDER_BYTES, offset);
    if (end === offset) return;
    if (lines.length === 0) yield { cursor: end };

    for (const line of lines) {
      const [, id, hookPid, claudePid] = ORDER_LINE.exec(line.text) ?? [];
      if (!id) {
        yield { cursor: line.end };
        continue;
      }

      const path = join(paths.inbox, id);
      const file = await readUntrusted(path, PAYLOAD_BYTES);
      const hook = parseJson(hookSchema, file?.bytes.toString());
      const arrival = file &&
        hook && {
          id,
          hook,
          at: file.modifiedAt,
          hookPid: Number(hookPid),
          claudePid: Number(claudePid),
          fileText: await textToChange(hook, cwd),
        };
      yield { arrival, cursor: line.end };
      await unlink(path).catch(() => {});
    }
    offset = end;
  }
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
