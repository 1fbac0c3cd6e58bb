import type { Caller } from '../../api/engine.js';
import type { Actor } from '../../domain/actor.js';
import type { MachineFacts } from '../../domain/machine.js';
import type { Opaque, Session, SessionId } from '../../domain/session.js';
import { type Database, DocumentTable } from '../../store/database.js';
import type { Position } from '../protocol.js';

/** A machine, or a ticket for one. */
export interface MachineRecord {
  /** Names its NATS account, and is never given out again. */
  id: string;
  name: string;
  owner?: string;
  ticket?: { password: string; expiresAt: number };
  /** Set once it has joined. */
  publicKey?: string;
  /** As they were when it came or went. */
  facts?: MachineFacts;
  seenAt?: number;
}

export interface StoredCommand {
  verb: string;
  input: object;
  /** `sentAt` is always set. */
  caller: Caller;
  sessionId?: SessionId;
  /** For a new session. */
  placement?: Pick<Session, 'owner' | 'origin'>;
  /** Later commands for its session need not wait for it. */
  isSlow?: boolean;
}

export class FleetTables {
  readonly machines: DocumentTable<Record<string, MachineRecord>>;
  readonly positions: DocumentTable<Record<string, Position>>;
  readonly state: DocumentTable<{ certificate: { cert: string; key: string } }>;

  constructor(private readonly db: Database) {
    this.machines = new DocumentTable(db, 'fleet_machines');
    this.positions = new DocumentTable(db, 'fleet_positions');
    this.state = new DocumentTable(db, 'fleet_state');
  }

  allMachines(): MachineRecord[] {
    return this.machines.keys().flatMap((id) => this.machines.get(id) ?? []);
  }

  /** The id of the machine that a trace's command went to. */
  machineOf(traceId: string, verb: string): string | undefined {
    return this.db.get<{ machine: string }>(
      'SELECT machine FROM fleet_commands WHERE trail = ? AND verb = ?',
      traceId,
      verb,
    )?.machine;
  }

  isWaiting(traceId: string): boolean {
    return !!this.db.get('SELECT 1 FROM fleet_commands WHERE trail = ? AND doc IS NOT NULL', traceId);
  }

  /** Forgets some of the answered commands that were given before `time`. */
  prune(time: number): void {
    this.db.run(
      'DELETE FROM fleet_commands WHERE id IN (SELECT id FROM fleet_commands WHERE at < ? AND doc IS NULL LIMIT 5000)',
      time,
    );
  }
}

/** The commands of one machine. */
export class CommandTable {
  constructor(
    private readonly db: Database,
    private readonly machine: string,
  ) {}

  /** Returns its id, which is the same for the same verb and trace. Only one that `waits` outlasts a restart. */
  add(command: StoredCommand, waits: boolean): number {
    const { verb, sessionId, caller } = command;
    const row = this.db.get<{ id: number }>(
      `INSERT INTO fleet_commands (machine, trail, verb, session_id, actor, source, at, doc) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET doc = coalesce(doc, excluded.doc) RETURNING id`,
      ...[
        this.machine,
        caller.traceId,
        verb,
        sessionId,
        keyOf(caller.actor),
        JSON.stringify(caller.source),
        Date.now(),
      ],
      waits ? JSON.stringify(command) : undefined,
    );
    return row?.id ?? 0;
  }

  get(id: number): StoredCommand | undefined {
    return this.first('id = ?', id);
  }

  /** The command that is starting a session in this trace. */
  startIn(traceId: string): StoredCommand | undefined {
    return this.first('trail = ? AND session_id IS NULL', traceId);
  }

  settle(id: number): void {
    this.db.run('UPDATE fleet_commands SET doc = NULL WHERE id = ?', id);
  }

  /** Oldest first. */
  waiting(): { id: number; sessionId: SessionId | null; bytes: number }[] {
    const sql = `SELECT id, session_id AS sessionId, octet_length(doc) AS bytes FROM fleet_commands
      INDEXED BY fleet_commands_waiting WHERE machine = ? AND doc IS NOT NULL ORDER BY id`;
    return this.db.all(sql, this.machine);
  }

  hasTrace(traceId: string): boolean {
    return this.has('trail', traceId);
  }

  hasActor(actor: Actor): boolean {
    return this.has('actor', keyOf(actor));
  }

  hasSource(source: Opaque): boolean {
    return this.has('source', JSON.stringify(source));
  }

  private has(column: string, value: string): boolean {
    const machine = column === 'actor' ? 'machine' : '+machine';
    return !!this.db.get(
      `SELECT 1 FROM fleet_commands WHERE ${column} = ? AND ${machine} = ?`,
      value,
      this.machine,
    );
  }

  private first(condition: string, value: unknown): StoredCommand | undefined {
    const sql = `SELECT doc FROM fleet_commands WHERE ${condition} AND +machine = ? AND doc IS NOT NULL`;
    const row = this.db.get<{ doc: string }>(sql, value, this.machine);
    return row && JSON.parse(row.doc);
  }
}

const keyOf = ({ via, id }: Actor): string => `${via} ${id}`;
