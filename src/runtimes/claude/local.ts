import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { claudeFolderOf } from '../../config/user-folders.js';
import { readJson, readUntrusted } from '../../host/files/untrusted-file.js';
import { isAlive } from '../../host/tmux/processes.js';
import { type LocalConversations, takeoverNotice } from '../kit/local.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { conversationOf, parseCheckpoint } from './checkpoint.js';
import type { Ledger } from './ledger.js';
import { readRecord } from './local-records.js';
import { machineTime } from './machine-time.js';
import { pathsOf } from './paths.js';

/** Claude Code cuts a longer name of a project's folder, and adds a hash. */
const FOLDER_NAME_LENGTH = 200;
/** A hook's payload names its conversation first. */
const HOOK_HEAD_BYTES = 1024;

const statusSchema = z.object({ pid: z.int().positive(), sessionId: z.string() });
const heldSchema = z.object({ conversation: z.object({ id: z.string() }) });

export const claudeLocal: LocalConversations = {
  root: (env) => join(claudeFolderOf(env), 'projects'),

  // Subagents' transcripts lie deeper.
  mayHold: ([name, ...deeper], repoPaths) =>
    deeper.length === 0 && repoPaths.some((path) => name?.startsWith(folderNameOf(path))),

  idOf: (fileName) => z.guid().safeParse(/^(.+)\.jsonl$/.exec(fileName)?.[1]).data,
  read: readRecord,
  isOpen,
  checkpointFor: (local) => parseCheckpoint({ local }),
  idIn: (checkpoint) => heldSchema.safeParse(checkpoint).data?.conversation.id,

  async hasEntered(sessionDir, id) {
    const { inbox } = pathsOf(sessionDir);
    for (const name of await readdir(inbox).catch(() => [])) {
      const head = await readUntrusted(join(inbox, name), HOOK_HEAD_BYTES);
      if (head?.bytes.includes(`"session_id":"${id}"`)) return true;
    }
    return false;
  },
};

/** Settles how a session that mirrored a local conversation goes on with it. */
export async function takeOverLocal(ledger: Ledger): Promise<void> {
  const { local } = ledger.state;
  if (!local) return;
  const exists = (await readUntrusted(local.transcript, 0)) !== undefined;
  const forks = exists && (await isOpen(local.id, ledger.context.env));
  const at = await machineTime(ledger.context.dir);
  ledger.change(({ state, events }) => {
    state.local = undefined;
    if (forks) state.forkOf = { id: local.id, at };
    else state.conversation = { ...conversationOf(local), prompted: true };
    if (exists) events.push(takeoverNotice(forks ? 'forked' : 'resumed'));
  });
}

/** Where a conversation's transcript is, or else where it would be. */
export async function findTranscript({ env, session }: RuntimeContext, id: string): Promise<string> {
  const root = claudeLocal.root(env);
  const expected = folderNameOf(session.cwd);
  for (const folder of [expected, ...(await readdir(root).catch(() => []))]) {
    const path = join(root, folder, `${id}.jsonl`);
    if (await readUntrusted(path, 0)) return path;
  }
  return join(root, expected, `${id}.jsonl`);
}

function folderNameOf(path: string): string {
  return path
    .normalize('NFC')
    .replace(/[^a-zA-Z0-9]/g, '-')
    .slice(0, FOLDER_NAME_LENGTH);
}

/** Each running Claude Code keeps a status file, which a killed one leaves behind. */
async function isOpen(id: string, env: Record<string, string>): Promise<boolean> {
  const folder = join(claudeFolderOf(env), 'sessions');
  const names = await readdir(folder).catch(() => undefined);
  if (!names) return true;

  for (const name of names.filter((each) => /^\d+\.json$/.test(each))) {
    const status = await readJson(statusSchema, join(folder, name));
    if ((!status || status.sessionId === id) && isAlive(status?.pid ?? Number.parseInt(name, 10)))
      return true;
  }
  return false;
}
