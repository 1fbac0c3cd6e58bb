// A restore from a backup, a power cut or an emptied file leaves the database behind what really happened. The
// journal's head is kept in a file beside it, so that the next daemon can tell.

import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import ms from 'ms';
import { z } from 'zod';
import { MAY_HAVE_RUN, type Rollback } from '../../api/engine.js';
import type { Finding } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { isLive, type SessionId, shouldRun } from '../../domain/session.js';
import { listed } from '../../domain/text.js';
import { DAY_MS } from '../../domain/time.js';
import type { PaneHost, PaneStatus } from '../../host/tmux/panes.js';
import { askToRepeat, inputToRepeat, settleInput } from '../sessions/inputs.js';
import { SessionRecord } from '../sessions/record.js';
import { closeRequest } from '../sessions/requests.js';
import { degrade } from '../sessions/transitions.js';
import { RUNTIME, type Store } from '../store.js';
import { BY_SUPERVISOR, type PassContext } from './pass.js';

/** How long `doctor` reports a rollback, and the terminals of the sessions that it lost are left running. */
const ROLLBACK_GRACE_MS = DAY_MS;
const HEAD_BYTES = 160;

const headSchema = z.object({ seq: z.number(), hash: z.string(), at: z.number() });
const headPath = (database: string): string => join(dirname(database), 'journal-head');

/**
 * If the database has lost its newest entries, makes sure that nothing which it still holds as waiting is done a
 * second time, and tells each open thread. Call it with the daemon's lock, before any write.
 */
export async function recoverFromRollback(context: PassContext): Promise<void> {
  const { store, tmux, sessionsDir } = context;
  const rollback = await detectRollback(store, sessionsDir);
  if (!rollback) return;
  const panes = await tmux.survey();

  store.transaction(() => {
    store.state.set('rollback', rollback);
    store.journal.append(undefined, { kind: 'daemon', what: rollbackInWords(rollback) }, BY_SUPERVISOR);
    for (const { id, endedAt, mirror } of store.sessions.current()) {
      const own = panes.filter(({ sessionId }) => sessionId === id);
      if (!endedAt && !mirror) recoverSession(new SessionRecord(store, id), own, rollback);
    }
  });
}

/** Whether the database has lost entries that a daemon wrote. */
async function detectRollback(store: Store, sessionsDir: string): Promise<Rollback | undefined> {
  const { journal } = store;
  const text = await readFile(headPath(store.path), 'utf8').catch(() => undefined);
  const head = parseJson(headSchema, text);
  const [last] = journal.readAudit({ newestFirst: true, limit: 1 });
  const now = Date.now();
  const rollback = { since: last?.at, until: Math.min(head?.at ?? now, now), foundAt: now, hash: head?.hash };

  if (head) {
    const isKnown = head.seq === 0 || journal.hashAt(head.seq) === head.hash;
    return isKnown || store.state.get('rollback')?.hash === head.hash ? undefined : rollback;
  }
  // The database was brought here from another machine, or emptied under a Hero that kept no such file.
  const wasMoved = text === undefined && store.state.get('keepsHeadFile') === true;
  const wasEmptied = !last && (await readdir(sessionsDir)).length > 0;
  return wasMoved || wasEmptied ? rollback : undefined;
}

function recoverSession(record: SessionRecord, panes: PaneStatus[], rollback: Rollback): void {
  const { store, id } = record;
  const { state } = record.session;
  const waiting = store.inputs.waiting(id);
  if (isLive(state) || waiting.length > 0) {
    const text = `${rollbackInWords(rollback)} Output from that time may be missing, or shown again. Replies from that time ask before they run.`;
    record.notify('warning', text);
  } else if (panes.length > 0) {
    const text = `${rollbackInWords(rollback)} This session was revived in that time, and Hero cannot follow its program. \`hero attach ${id}\` reaches that for a day. A reply ends it, and starts the session again.`;
    record.notify('warning', text);
  }

  for (const request of store.requests.pending(id)) {
    store.requests.save(id, { ...request, answerMayBeLost: true });
    // Its card may have lost its buttons since, and a feature may have acted on a lost answer.
    if (request.owner !== RUNTIME) closeRequest(record, request.id, 'unknown');
    const input = inputToRepeat(request);
    if (input) askToRepeat(record, input);
  }
  for (const input of waiting) {
    settleInput(record, input, { status: 'uncertain', why: MAY_HAVE_RUN });
    if (input.action || input.needs) continue;
    // The rest says how its text is meant: as keys, say, or as a command of the agent's.
    const { id: _id, key, status, held, recalled, cause, caution = '', ...meant } = input;
    const again = { ...cause, traceId: cause.traceId && `${cause.traceId}:again` };
    askToRepeat(record, { ...meant, cause: again, caution: `${MAY_HAVE_RUN} ${caution}`.trim() });
  }

  if (!record.bookkeeping.launchedAt || !shouldRun(state)) return;
  // It may have been paused since.
  record.updateBookkeeping({ suspended: true });
  if (panes.some(({ openedAt = 0 }) => openedAt > (rollback.since ?? 0)))
    degrade(record, 'Its program was started again in that time, so Hero cannot follow it.');
}

function rollbackInWords({ since, until }: Rollback): string {
  if (since === undefined) return "Hero's database was empty, though Hero has run sessions here before.";
  const lost = ms(Math.max(1000, until - since), { long: true });
  return `Hero's database has lost its last ${lost}, as it does in a restore or a power cut.`;
}

/** The sessions whose terminals still run, though the database has lost the record of their start. */
export function orphansIn(store: Store, panes: PaneStatus[]): SessionId[] {
  const rollback = recentRollback(store);
  const isOrphan = ({ sessionId, openedAt = 0 }: PaneStatus): boolean => {
    const session = store.sessions.get(sessionId);
    return !session || (!isLive(session.state) && !session.endedAt && openedAt <= (rollback?.foundAt ?? 0));
  };
  return rollback ? [...new Set(panes.filter(isOrphan).map(({ sessionId }) => sessionId))] : [];
}

function recentRollback(store: Store): Rollback | undefined {
  const rollback = store.state.get('rollback');
  return rollback && Date.now() - rollback.foundAt < ROLLBACK_GRACE_MS ? rollback : undefined;
}

export async function checkRollback(store: Store, tmux: PaneHost): Promise<Finding[]> {
  const rollback = recentRollback(store);
  if (!rollback) return [];
  const orphans = orphansIn(store, await tmux.survey().catch(() => []));
  const left = ms(Math.max(1000, rollback.foundAt + ROLLBACK_GRACE_MS - Date.now()), { long: true });
  const fixes = [
    rollback.since === undefined
      ? 'If you have a backup, restore it: see "The database" in RUNBOOK.md.'
      : 'Replies from that time ask before they run: deny those that ran.',
    orphans.length > 0 &&
      `It cannot follow ${listed(orphans)}. \`hero attach\` reaches their terminals, which are ended in ${left}.`,
  ];
  const fix = fixes.filter(Boolean).join(' ');
  return [{ level: 'warning', subject: 'database', detail: rollbackInWords(rollback), fix }];
}

/**
 * For the daemon alone: keeps the head file current, and the journal synced. From now on, a database that turns up
 * without that file counts as restored. Returns the function to call before the store is closed.
 */
export function watchJournal(store: Store): () => void {
  const { journal, disk } = store;
  const file = openSync(headPath(store.path), constants.O_WRONLY | constants.O_CREAT, 0o600);
  const noteHead = (): void => {
    try {
      // In place, which needs no room on the disk.
      writeSync(file, JSON.stringify({ ...journal.last(), at: Date.now() }).padEnd(HEAD_BYTES), 0);
    } catch {
      // An old head raises no false alarm.
    }
  };
  noteHead();
  store.state.set('keepsHeadFile', true);
  disk.watch({ beforeSync: noteHead, onRoom: () => journal.appendDeferred() });
  const unsubscribe = journal.subscribe(() => {
    noteHead();
    disk.syncSoon();
  });
  return () => {
    unsubscribe();
    noteHead();
    disk.close();
    closeSync(file);
  };
}
