import { randomInt } from 'node:crypto';
import { dirname, join } from 'node:path';
import type { Rollback } from '../api/engine.js';
import type { Settings } from '../config/settings.js';
import type { Cause } from '../domain/actor.js';
import type { HoldReason } from '../domain/events.js';
import type { Answer, Request } from '../domain/request.js';
import type {
  Opaque,
  Session,
  SessionFacts,
  SessionId,
  SessionSpec,
  SessionStatus,
  SessionTimes,
  State,
} from '../domain/session.js';
import { type Redactor, redactedJson } from '../policy/redaction.js';
import type { Input } from '../runtimes/kit/runtime.js';
import { Database, DocumentTable } from '../store/database.js';
import type { Disk } from '../store/disk.js';
import { Drafts, Journal } from './journal/journal.js';
import type { Bookkeeping } from './sessions/bookkeeping.js';
import { Snapshots } from './sessions/snapshots.js';

/** What the runtime is asked to do in place of reading text. It waits its turn like any input. */
export type Action =
  { type: 'clear' } | { type: 'compact' } | { type: 'model'; model: string } | { type: 'plan'; on: boolean };

export interface NewInput {
  text: string;
  cause: Cause;
  source?: Opaque;
  /** For a text that Hero wrote: the line that a thread shows in its place. */
  summary?: string;
  /** What the session is called if this is its first input. By default, the start of `text`. */
  title?: string;
  action?: Action;
  /** See the runtime's `Input`. */
  command?: Input['command'];
  asKeys?: boolean;
  /** A plain reply that starts with a slash. If it names one of the agent's commands, it gets a hint instead. */
  mayBeCommand?: boolean;
  /** The id of the action just ahead of it, without which it must not be sent. */
  needs?: number;
  /** Why a person must confirm it first. Removed once they have. */
  caution?: string;
}

export interface WaitingInput extends NewInput {
  id: number;
  /** Names it to the runtime and on buttons. Unlike `id`, it is not given out again after a restore. */
  key: number;
  /** `dispatched`: it may have reached the runtime. */
  status: 'queued' | 'dispatched';
  /** The last reason for holding it that the user was told. */
  held?: HoldReason;
  /** It was called back while on its way. Why it is refused, should the runtime not have taken it. */
  recalled?: string;
}

/** The owner of a request that a session's program waits on. */
export const RUNTIME = 'runtime';

export interface StoredRequest {
  id: string;
  /** `RUNTIME`, or the name of the feature that asks. The owner gets the answer. */
  owner: string;
  /** What the feature needs in order to act on the answer. It is removed when the request closes. */
  data?: unknown;
  /** Whether a feature's request holds up the session's input, as a runtime's does. */
  holdsInput?: boolean;
  /** `answered`: the answer is stored, and its owner may not have it yet. */
  status: 'open' | 'answered' | 'closed';
  /** Redacted. */
  request: Request;
  /** That of the input which led to it. */
  traceId?: string;
  /** Who last pressed keys through Hero while it was open, and when. */
  pressed?: Cause & { at: number };
  /** It was open where the database lost its newest entries, so its answer may be among them. */
  answerMayBeLost?: boolean;
  answer?: Answer;
  /** The held inputs that went into a denial as its reason. They count as delivered if that takes effect. */
  reasonInputs?: number[];
  answeredBy?: Cause;
}

export type AgeLimits = Pick<
  Settings,
  'idleStopHours' | 'endStoppedDays' | 'archiveAfterHours' | 'retentionDays'
>;

/** Single values, each under its own key. */
interface EngineState {
  rollback: Rollback;
  keepsHeadFile: true;
  checkpointsRedacted: true;
  limits: AgeLimits;
  /** `since` is when sync was switched on. */
  syncedRepos: { name: string; path: string; since: number }[];
}

/** The engine's tables. A feature with a table of its own builds it on `db`. */
export class Store {
  readonly db: Database;
  readonly disk: Disk;
  readonly journal: Journal;
  readonly sessions: SessionTable;
  readonly inputs: InputTable;
  readonly requests: RequestTable;
  /** By session, how far its runtime has read. */
  readonly checkpoints: DocumentTable<Record<SessionId, unknown>>;
  /** The agents' conversations that Hero's sessions have been in. They outlast the sessions, as their transcripts do. */
  readonly ownConversations: DocumentTable<Record<string, true>>;
  readonly state: DocumentTable<EngineState>;
  readonly drafts: Drafts;
  readonly snapshots: Snapshots;

  constructor(
    readonly path: string,
    readonly redact: Redactor = (text) => text,
  ) {
    this.db = new Database(path);
    this.disk = this.db.disk;
    this.journal = new Journal(this.db, redact);
    this.sessions = new SessionTable(this.db);
    this.inputs = new InputTable(this.db);
    this.requests = new RequestTable(this.db, redact);
    this.checkpoints = new DocumentTable(this.db, 'checkpoints');
    this.ownConversations = new DocumentTable(this.db, 'own_conversations');
    this.state = new DocumentTable(this.db, 'engine_state');
    this.drafts = new Drafts(redact, () => this.journal.wakeReaders());
    this.snapshots = new Snapshots(join(dirname(path), 'sessions'));
  }

  transaction<Result>(work: () => Result): Result {
    return this.db.transaction(work);
  }

  /** Wherever the session runs. */
  waitingInputs({ id, machine }: Session): number {
    return machine ? (this.sessions.bookkeeping(id).waitingInputs ?? 0) : this.inputs.countWaiting(id);
  }

  close(): void {
    this.db.close();
  }
}

/** In this form SQLite uses the index. */
const NOT_ARCHIVED = `(state < 'archived' OR state > 'archived')`;

class SessionTable {
  constructor(private readonly db: Database) {}

  /** `machine` is the id of the one that it runs on, for a hub's copy. */
  insert(session: Session, traceId?: string, machine?: string): void {
    const sql = 'INSERT INTO sessions (id, doc, trail, machine) VALUES (?, ?, ?, ?)';
    this.db.run(sql, session.id, JSON.stringify(session), traceId, machine);
  }

  replace(session: Session): void {
    this.db.run('UPDATE sessions SET doc = ? WHERE id = ?', JSON.stringify(session), session.id);
  }

  machineOf(id: SessionId): string | undefined {
    return (
      this.db.get<{ machine: string | null }>('SELECT machine FROM sessions WHERE id = ?', id)?.machine ??
      undefined
    );
  }

  /** A field given as `undefined` is removed. */
  update(id: SessionId, changes: Partial<SessionSpec & SessionFacts & SessionTimes>): void {
    this.merge(id, changes);
  }

  /** Replaces the whole status, so that no field of another case is left. */
  setStatus(id: SessionId, status: SessionStatus): void {
    const { phase, state, reason, turnId, mirror, endedAt, archivedAt } = status;
    this.merge(id, { phase, state, reason, turnId, mirror, endedAt, archivedAt });
  }

  bookkeeping(id: SessionId): Bookkeeping {
    const row = this.db.get<{ doc: string }>('SELECT bookkeeping AS doc FROM sessions WHERE id = ?', id);
    return JSON.parse(row?.doc ?? '{}');
  }

  updateBookkeeping(id: SessionId, changes: Bookkeeping): void {
    const doc = JSON.stringify({ ...this.bookkeeping(id), ...changes });
    this.db.run('UPDATE sessions SET bookkeeping = ? WHERE id = ?', doc, id);
  }

  get(id: SessionId): Session | undefined {
    const row = this.db.get<{ doc: string }>('SELECT doc FROM sessions WHERE id = ?', id);
    return row && JSON.parse(row.doc);
  }

  byTraceId(traceId: string): Session | undefined {
    return this.select('trail = ?', traceId)[0];
  }

  /** Every session of this machine that is not archived, oldest first. */
  current(): Session[] {
    return this.select(`${NOT_ARCHIVED} AND machine IS NULL`);
  }

  /** The same, with those of other machines. */
  everywhere(): Session[] {
    return this.select(NOT_ARCHIVED);
  }

  /** The sessions of the machine with this id that are not archived. */
  on(machine: string): Session[] {
    return this.select(`machine = ? AND state <> 'archived'`, machine);
  }

  /** How many of a machine's sessions are live, and how many not archived. `null` is this machine. */
  countOn(machine: string | null): { live: number; open: number } {
    const where = machine ? `machine = ? AND state <> 'archived'` : `${NOT_ARCHIVED} AND +machine IS ?`;
    const sql = `SELECT count(*) FILTER (WHERE state NOT IN ('closed', 'error')) AS live, count(*) AS open FROM sessions WHERE ${where}`;
    return this.db.get(sql, machine) ?? { live: 0, open: 0 };
  }

  /** `current`, each with its bookkeeping, in one query. */
  currentInFull(): (Session & Bookkeeping)[] {
    const sql = `SELECT doc, bookkeeping FROM sessions WHERE ${NOT_ARCHIVED} AND machine IS NULL ORDER BY +rowid`;
    return this.db
      .all<{ doc: string; bookkeeping: string | null }>(sql)
      .map(({ doc, bookkeeping }) => Object.assign(JSON.parse(doc), JSON.parse(bookkeeping ?? '{}')));
  }

  /** Every worker, archived ones too. */
  withParents(): Session[] {
    return this.select(`doc ->> 'parentId' IS NOT NULL`);
  }

  /** Of this machine. */
  inState(state: State): Session[] {
    return this.select('state = ? AND machine IS NULL', state);
  }

  /** Of every machine. */
  archived(): Session[] {
    return this.select(`state = 'archived'`);
  }

  /** For every session, archived ones too: its title, id, repo and branch as one text. */
  names(): { id: SessionId; name: string }[] {
    return this.db.all(
      `SELECT id, concat_ws(' ', doc ->> 'title', id, doc ->> 'repo', doc ->> 'branch') AS name FROM sessions`,
    );
  }

  /** Those with an input or a request that is not settled. */
  withWorkWaiting(): SessionId[] {
    const sql = `SELECT session_id AS id FROM inputs WHERE doc IS NOT NULL
      UNION SELECT session_id FROM requests WHERE status <> 'closed'`;
    return this.db.all<{ id: SessionId }>(sql).map(({ id }) => id);
  }

  private merge(id: SessionId, fields: object): void {
    this.db.run(
      'UPDATE sessions SET doc = ? WHERE id = ?',
      JSON.stringify({ ...this.get(id), ...fields }),
      id,
    );
  }

  private select(condition: string, ...values: unknown[]): Session[] {
    return this.db
      .all<{ doc: string }>(`SELECT doc FROM sessions WHERE ${condition} ORDER BY +rowid`, ...values)
      .map((row) => JSON.parse(row.doc));
  }
}

class InputTable {
  constructor(private readonly db: Database) {}

  insert(sessionId: SessionId, input: NewInput): number {
    const { lastInsertRowid } = this.db.run(
      `INSERT INTO inputs (session_id, trail, key, status, doc) VALUES (?, ?, ?, 'queued', ?)`,
      sessionId,
      input.cause.traceId,
      randomInt(2 ** 47, 2 ** 48 - 1),
      JSON.stringify(input),
    );
    return Number(lastInsertRowid);
  }

  idByTraceId(traceId: string): number | undefined {
    return this.db.get<{ id: number }>('SELECT id FROM inputs WHERE trail = ?', traceId)?.id;
  }

  /** The one at the head of the queue. */
  next(sessionId: SessionId): WaitingInput | undefined {
    return this.waiting(sessionId, 1)[0];
  }

  /** Oldest first. */
  waiting(sessionId: SessionId, limit = -1): WaitingInput[] {
    return this.db
      .all<Pick<WaitingInput, 'id' | 'key' | 'status'> & { doc: string }>(
        'SELECT id, key, status, doc FROM inputs WHERE session_id = ? AND doc IS NOT NULL ORDER BY id LIMIT +?',
        sessionId,
        limit,
      )
      .map(({ doc, ...row }) => ({ ...JSON.parse(doc), ...row }));
  }

  countWaiting(sessionId: SessionId): number {
    const sql = 'SELECT count(*) AS n FROM inputs WHERE session_id = ? AND doc IS NOT NULL';
    return this.db.get<{ n: number }>(sql, sessionId)?.n ?? 0;
  }

  /** Whether one waits that no turn has begun on. A quick turn can end before its own input's receipt is stored. */
  hasUnread(sessionId: SessionId): boolean {
    return !!this.db.get(
      'SELECT 1 FROM inputs WHERE session_id = ? AND doc IS NOT NULL AND NOT was_read',
      sessionId,
    );
  }

  /** Does nothing to an input that is settled. */
  save({ id, key, status, ...input }: WaitingInput): void {
    const sql = 'UPDATE inputs SET status = ?, doc = ? WHERE id = ? AND doc IS NOT NULL';
    this.db.run(sql, status, JSON.stringify(input), id);
  }

  /** Notes that the runtime has begun to work on an input. Nothing if that was noted before, unless `again`. */
  markRead(sessionId: SessionId, key: number, again: boolean): { id: number; traceId?: string } | undefined {
    const sql = `UPDATE inputs SET was_read = 1 WHERE key = ? AND session_id = ? AND (? OR NOT was_read)
      RETURNING id, trail`;
    const row = this.db.get<{ id: number; trail: string | null }>(sql, key, sessionId, Number(again));
    return row && { id: row.id, traceId: row.trail ?? undefined };
  }

  /** False if it was settled already. */
  settle(id: number, status: 'accepted' | 'refused' | 'uncertain'): boolean {
    const sql = 'UPDATE inputs SET status = ?, doc = NULL WHERE id = ? AND doc IS NOT NULL';
    return this.db.run(sql, status, id).changes > 0;
  }
}

class RequestTable {
  constructor(
    private readonly db: Database,
    private readonly redact: Redactor,
  ) {}

  save(sessionId: SessionId, { id, status, request, ...rest }: StoredRequest): void {
    this.db.run(
      `INSERT INTO requests (session_id, id, status, doc) VALUES (?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET status = excluded.status, doc = excluded.doc`,
      sessionId,
      id,
      status,
      JSON.stringify({ ...rest, request: JSON.parse(redactedJson(request, this.redact)) }),
    );
  }

  get(sessionId: SessionId, id: string): StoredRequest | undefined {
    return this.select('session_id = ? AND id = ?', sessionId, id)[0];
  }

  /** Those that are open or answered, oldest first. */
  pending(sessionId: SessionId): StoredRequest[] {
    return this.select(`session_id = ? AND status <> 'closed'`, sessionId);
  }

  /** The pending ones that hold up the session's input. */
  blocking(sessionId: SessionId): StoredRequest[] {
    return this.pending(sessionId).filter(({ owner, holdsInput }) => owner === RUNTIME || holdsInput);
  }

  /** The session of each request that has this status. */
  sessionsWith(status: 'open' | 'answered'): SessionId[] {
    const sql = `SELECT session_id AS id FROM requests WHERE status <> 'closed' AND status = ?`;
    return this.db.all<{ id: SessionId }>(sql, status).map(({ id }) => id);
  }

  lastPlan(sessionId: SessionId): string | undefined {
    const plans = this.select(`session_id = ? AND doc ->> '$.request.type' = 'plan'`, sessionId);
    const request = plans.at(-1)?.request;
    return request?.type === 'plan' ? request.markdown : undefined;
  }

  private select(condition: string, ...values: unknown[]): StoredRequest[] {
    return this.db
      .all<{ id: string; status: StoredRequest['status']; doc: string }>(
        `SELECT id, status, doc FROM requests WHERE ${condition} ORDER BY rowid`,
        ...values,
      )
      .map(({ id, status, doc }) => ({ ...JSON.parse(doc), id, status }));
  }
}
