import { closeSync, existsSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type Sqlite from 'better-sqlite3';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';

export type Database = Sqlite.Database;

const MIGRATIONS = new URL('./migrations/', import.meta.url);

/** better-sqlite3 13 crashes on Node 20, and 12 aborts on late builds of Node 24. */
export function connect(path: string, options?: Sqlite.Options): Database {
  const name = process.versions.node.startsWith('20.') ? 'better-sqlite3-node20' : 'better-sqlite3';
  const Driver: typeof Sqlite = createRequire(import.meta.url)(name);
  // SQLite gives its side files the mode of this one. Closing a file drops its locks, so an old one is not opened.
  if (!existsSync(path)) closeSync(openSync(path, 'a', 0o600));
  return new Driver(path, options);
}

/** Opens the database, creating it or bringing it up to date. */
export function openDatabase(path: string): Database {
  try {
    const db = connect(path);
    db.pragma('journal_mode = WAL');
    // A commit survives the death of the process. `Disk.sync` makes it survive a power cut, off the event loop.
    db.pragma('synchronous = NORMAL');
    db.pragma('journal_size_limit = 16777216');
    db.pragma('cache_size = -4096');
    db.pragma('foreign_keys = ON');
    // Clears removed text from pages that are written anyway.
    db.pragma('secure_delete = FAST');
    migrate(db);
    return db;
  } catch (error) {
    throw storageError(error, path) ?? error;
  }
}

/** `user_version` is the number of the last `NNN-name.sql` that was applied. */
function migrate(db: Database): void {
  const files = readdirSync(MIGRATIONS).sort();
  const newest = Number.parseInt(files.at(-1) ?? '0', 10);
  const version = (): number => Number(db.pragma('user_version', { simple: true }));
  if (version() > newest) {
    throw new HeroError('storage', `${db.name} was written by a newer Hero. Upgrade Hero to open it.`);
  }
  if (version() === newest) return;

  db.transaction(() => {
    for (const file of files.filter((name) => Number.parseInt(name, 10) > version())) {
      db.exec(readFileSync(new URL(file, MIGRATIONS), 'utf8'));
    }
    db.pragma(`user_version = ${newest}`);
  }).immediate();
}

export function corruptDatabase(path: string, cause?: unknown): HeroError {
  const text = `The database ${path} is corrupt. Restore it from a backup; RUNBOOK.md says how.`;
  return new HeroError('storage', text, { cause });
}

/** Whether a write failed for want of room. SQLite reports a quota or a limit on a file's size as an I/O error. */
export function isDiskFull(error: unknown): boolean {
  return /^(SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE)|ENOSPC|EDQUOT|EFBIG)$/.test(codeOf(error) ?? '');
}

/** Words for the user, if `error` means that the disk or the database file is at fault. */
export function storageError(error: unknown, path: string): HeroError | undefined {
  const code = codeOf(error) ?? '';
  const explain = (text: string): HeroError => new HeroError('storage', text, { cause: error });
  if (isDiskFull(error)) {
    return explain(
      `The disk that holds ${path} is full, so this was not stored. Free some space and try again.`,
    );
  }
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) return corruptDatabase(path, error);
  if (/^SQLITE_(IOERR|READONLY|CANTOPEN)/.test(code)) {
    return explain(
      `Cannot write ${path} (${messageOf(error)}). Check its disk's free space and permissions.`,
    );
  }
  return undefined;
}

/**
 * Runs SQL, preparing each text once. Values only ever travel as parameters.
 * SQLite prepares a statement with `LIMIT ?` again at each run, so those on the way of a reply say `LIMIT +?`.
 */
export class Statements {
  private readonly prepared = new Map<string, Sqlite.Statement<unknown[], unknown>>();
  /** Made once, since making one costs more than a small transaction does. */
  private readonly atomically: Sqlite.Transaction<(work: () => unknown) => unknown>;

  /** `onWriteError` hears of each error of a write, which is then thrown as well. */
  constructor(
    private readonly db: Database,
    private readonly onWriteError: (error: unknown) => void = () => {},
  ) {
    this.atomically = db.transaction((work) => work());
  }

  run(sql: string, ...values: unknown[]): Sqlite.RunResult {
    return this.write(() => this.prepare(sql).run(...values));
  }

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.prepare(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.prepare(sql).all(...values) as Row[];
  }

  /** Not kept, since a pragma takes effect when it is prepared. */
  pragma(text: string): unknown {
    return this.db.pragma(text, { simple: true });
  }

  /** All of `work` is stored, or none. Calls may nest. */
  transaction<Result>(work: () => Result): Result {
    return this.write(() => this.atomically.immediate(work) as Result);
  }

  private write<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      this.onWriteError(error);
      throw error;
    }
  }

  private prepare(sql: string): Sqlite.Statement<unknown[], unknown> {
    const statement = this.prepared.get(sql) ?? this.db.prepare(sql);
    this.prepared.set(sql, statement);
    return statement;
  }
}
