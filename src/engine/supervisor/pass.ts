import { z } from 'zod';
import type { ThreadUpkeep } from '../../api/engine.js';
import { messageOf } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import type { PaneHost } from '../../host/tmux/panes.js';
import { storageError } from '../../store/database.js';
import type { SessionManager } from '../sessions/manager.js';
import type { AgeLimits, Store } from '../store.js';

export const BY_SUPERVISOR = { actor: { via: 'hero', id: 'supervisor' } } as const;

export interface PassContext {
  store: Store;
  tmux: PaneHost;
  /** Holds one folder for each session. */
  sessionsDir: string;
  /** Holds the sessions' scratch folders and attachments. */
  workDir?: string;
  threads?: ThreadUpkeep;
  /** Without them, nothing is done on account of its age. */
  limits?: AgeLimits;
  /** Missing when the pass runs with the daemon down. */
  daemon?: { sessions: SessionManager; heartbeat: { beat(): Promise<void> } };
}

const ids = z.array(z.string());

export const passReport = z.object({
  /** Live sessions whose panes were gone. */
  lost: ids,
  /** Closed or unknown sessions whose panes were removed. */
  strays: ids,
  stopped: ids,
  /** Sessions that had been stopped for too long. */
  ended: ids.default([]),
  archived: ids,
  /** The folders of worktrees that were not removed with their sessions. */
  keptWorktrees: z.array(z.string()),
  /** Sessions whose files and transcript were removed. */
  purged: ids,
  /** How many journal entries lost their text. */
  prunedEntries: z.number(),
  /** What failed. The next pass tries it again. */
  problems: z.array(z.string()),
});

export type PassReport = z.output<typeof passReport>;

/** One run of the pass. */
export interface Pass extends PassContext {
  now: number;
  report: PassReport;
  /** Once it is aborted, the pass takes up no further work. */
  signal?: AbortSignal;
}

/** Runs `work`, and reports its failure in place of throwing it. */
export async function attempt(pass: Pass, purpose: string, work: () => Promise<void>): Promise<void> {
  if (pass.signal?.aborted) return;
  try {
    await work();
  } catch (error) {
    const why = messageOf(storageError(error, pass.store.path) ?? error);
    pass.report.problems.push(pass.store.redact(`Could not ${purpose}: ${why}`));
  }
}

/** One session's failure holds up no other. */
export async function attemptEach(
  pass: Pass,
  verb: string,
  sessions: { id: SessionId }[],
  work: (id: SessionId) => Promise<void>,
): Promise<void> {
  for (const { id } of sessions) {
    await attempt(pass, `${verb} ${id}`, () => work(id));
    await new Promise(setImmediate);
  }
}

/** What a pass did, one line for each kind of thing. Its problems are not among them. */
export function actionsInWords(report: PassReport): string[] {
  const lists: [string, string[]][] = [
    ['Found without a terminal', report.lost],
    ['Removed the leftover panes of', report.strays],
    ['Stopped as idle', report.stopped],
    ['Ended as long stopped', report.ended],
    ['Archived', report.archived],
    ['Kept worktrees that may hold work', report.keptWorktrees],
    ['Removed the files and transcript of', report.purged],
  ];
  const lines = lists.filter(([, ids]) => ids.length > 0).map(([what, ids]) => `${what}: ${ids.join(', ')}`);
  if (report.prunedEntries > 0) lines.push(`Journal entries whose text was removed: ${report.prunedEntries}`);
  return lines;
}

export function reportInWords(report: PassReport): string {
  return actionsInWords(report).join('\n') || (report.problems.length > 0 ? '' : 'Nothing to do.');
}
