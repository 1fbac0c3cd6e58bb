import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { codexFolderOf } from '../../config/user-folders.js';
import { codeOf } from '../../domain/errors.js';
import { type LocalConversations, takeoverNotice } from '../kit/local.js';
import { emptyState, NO_TURN, type State } from './checkpoint.js';
import { Refusal } from './connection.js';
import type { Ledger } from './ledger.js';
import { readRecord } from './local-records.js';
import type { Threads } from './threads.js';

const heldSchema = z.object({ threadId: z.string() });

export const codexLocal: LocalConversations = {
  root: (env) => join(codexFolderOf(env), 'sessions'),

  // Year, month and day. A resumed thread goes on in the file of the day that it began.
  mayHold: (names) => names.length <= 3 && names.every((name) => /^\d+$/.test(name)),

  idOf: (fileName) => /^rollout-[\dT-]{19}-([\da-f-]{36}).*\.jsonl$/.exec(fileName)?.[1],
  read: readRecord,

  isOpen,

  checkpointFor: ({ id }): State => ({ ...emptyState(), localThreadId: id }),

  idIn: (checkpoint) => heldSchema.safeParse(checkpoint).data?.threadId,
};

/**
 * Loads the local thread that the checkpoint names, if it names one that Codex still has. Only one process may
 * write to a thread, so a refusal to resume it means a fork.
 */
export async function takeOverLocal(threads: Threads, ledger: Ledger): Promise<boolean> {
  const { localThreadId, model } = ledger.state;
  if (!localThreadId) return false;
  const threadId = await threads.load(localThreadId, model).then(
    () => localThreadId,
    (error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      return error.reason.includes('no rollout found') ? undefined : threads.fork(localThreadId, model);
    },
  );
  const [last] = threadId ? await threads.newestTurns(threadId, 1) : [];
  ledger.commit((state, tell) => {
    state.localThreadId = undefined;
    state.threadId = threadId ?? localThreadId;
    state.lastTurnId = last?.id ?? NO_TURN;
    if (threadId) tell(takeoverNotice(threadId === localThreadId ? 'resumed' : 'forked'));
  });
  return threadId !== undefined;
}

/** A killed Codex leaves its lock file behind. Only Linux lists the files that are really locked. */
async function isOpen(id: string, env: Record<string, string>): Promise<boolean> {
  try {
    const { ino } = await stat(join(codexFolderOf(env), 'thread-writer-locks', `${id}.lock`), {
      bigint: true,
    });
    const locks = await readFile('/proc/locks', 'utf8').catch(() => undefined);
    return locks?.includes(`:${ino} `) ?? true;
  } catch (error) {
    return codeOf(error) !== 'ENOENT';
  }
}
