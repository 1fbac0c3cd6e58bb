import { closeSync, existsSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type Sqlite from 'better-sqlite3';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';
import { Disk, isDiskFull } from './disk.js';

const MIGRATIONS = new URL('./migrations/', import.meta.url);

/**
 * Hero's SQLite file. The engine and each front end keep their own tables in it.
 *
 * Each statement is prepared once, and values only ever travel as parameters. SQLite prepares a statement with
 * `LIMIT ?` again at each run, so those on the way of a reply say `LIMIT +?`.
 */
export class Database {
  readonly disk: Disk;
  /** How far each reader has come, by its name. Set one in the transaction that stores the reader's results. */
  readonly cursors = {
    get: (name: string): number | undefined =>
      this.get<{ position: number }>('SELECT position FROM cursors WHERE name = ?', name)?.position,
    set: (name: string, position: number): void =>
      void this.run('REPLACE INTO cursors (name, position) VALUES (?, ?)', name, position),
  };
  private readonly connection: Sqlite.Database;
  private readonly prepared = new Map<string, Sqlite.Statement<unknown[], unknown>>();
  /** Made once, since making one costs more than a small transaction does. */
  private readonly atomically: Sqlite.Transaction<(work: () => unknown) => unknown>;

  constructor(readonly path: string) {
    this.connection = openAndMigrate(path);
    this.atomically = this.connection.transaction((work) => work());
    this.disk = new Disk(path);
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
    return this.connection.pragma(text, { simple: true });
  }

  /** All of `work` is stored, or none. Calls may nest. */
  transaction<Result>(work: () => Result): Result {
    return this.write(() => this.atomically.immediate(work) as Result);
  }

  /** A transaction that overwrites what it removes, which would otherwise stay readable in the file's free pages. */
  erasing<Result>(work: () => Result): Result {
    this.pragma('secure_delete = ON');
    try {
      return this.transaction(work);
    } finally {
      this.pragma('secure_delete = FAST');
    }
  }

  /** Reads the whole file. Table by table, since one check of all would also parse all searchable text again. */
  assertSound(): void {
    const tables = this.all<{ name: string }>(
      `SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'shadow')`,
    );
    for (const { name } of tables) {
      if (this.pragma(`quick_check("${name}")`) !== 'ok') throw corruptDatabase(this.path);
    }
  }

  /** Folds the write-ahead log into the file. With a reader in the way, or no room, a later checkpoint does it. */
  emptyLog(): void {
    if (!this.connection.open) return;
    const patience = this.pragma('busy_timeout');
    try {
      this.pragma('busy_timeout = 0');
      this.pragma('wal_checkpoint(TRUNCATE)');
    } catch (error) {
      this.disk.noteWriteError(error);
    } finally {
      this.pragma(`busy_timeout = ${patience}`);
    }
  }

  close(): void {
    this.disk.close();
    this.connection.close();
  }

  private write<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      this.disk.noteWriteError(error);
      throw error;
    }
  }

  private prepare(sql: string): Sqlite.Statement<unknown[], unknown> {
    const statement = this.prepared.get(sql) ?? this.connection.prepare(sql);
    this.prepared.set(sql, statement);
    return statement;
  }
}

/** A table of JSON documents, with the columns `key` and `doc`. `Docs` gives the type of each key's document. */
export class DocumentTable<Docs> {
  constructor(
    private readonly db: Database,
    private readonly name: string,
  ) {}

  get<Key extends keyof Docs>(key: Key): Docs[Key] | undefined {
    const text = this.text(key);
    return text === undefined ? undefined : JSON.parse(text);
  }

  text(key: keyof Docs): string | undefined {
    return this.db.get<{ doc: string }>(`SELECT doc FROM ${this.name} WHERE key = ?`, key)?.doc;
  }

  keys(): string[] {
    return this.db.all<{ key: string }>(`SELECT key FROM ${this.name}`).map(({ key }) => key);
  }

  set<Key extends keyof Docs>(key: Key, doc: Docs[Key]): void {
    this.db.run(`REPLACE INTO ${this.name} (key, doc) VALUES (?, ?)`, key, JSON.stringify(doc));
  }

  delete(key: keyof Docs): void {
    this.db.run(`DELETE FROM ${this.name} WHERE key = ?`, key);
  }
}

/** better-sqlite3 13 crashes on Node 20, and 12 aborts on late builds of Node 24. */
export function connect(path: string, options?: Sqlite.Options): Sqlite.Database {
  const name = process.versions.node.startsWith('20.') ? 'better-sqlite3-node20' : 'better-sqlite3';
  const Driver: typeof Sqlite = createRequire(import.meta.url)(name);
  // SQLite gives its side files the mode of this one. Closing a file drops its locks, so an old one is not opened.
  if (!existsSync(path)) closeSync(openSync(path, 'a', 0o600));
  return new Driver(path, options);
}

/** Opens the database, creating it or bringing it up to date. */
function openAndMigrate(path: string): Sqlite.Database {
  try {
    const db = connect(path);
    db.pragma('journal_mode = WAL');
    // A commit survives the death of the process. `Disk.sync` makes it survive a power cut, off the event loop.
    db.pragma('synchronous = NORMAL');
    db.pragma('journal_size_limit = 16777216');
    db.pragma('cache_size = -4096');
    db.pragma('foreign_keys = ON');
    migrate(db);
    // Clears removed text from pages that are written anyway.
    db.pragma('secure_delete = FAST');
    return db;
  } catch (error) {
    throw storageError(error, path) ?? error;
  }
}

/** `user_version` is the number of the last `NNN-name.sql` that was applied. */
const versionOf = (db: Sqlite.Database): number => Number(db.pragma('user_version', { simple: true }));
const migrations = (): string[] => readdirSync(MIGRATIONS).sort();
const newestVersion = (): number => Number.parseInt(migrations().at(-1) ?? '0', 10);

export function needsMigration(path: string): boolean {
  const db = connect(path);
  try {
    return versionOf(db) < newestVersion();
  } finally {
    db.close();
  }
}

/** One transaction, so a process that is killed half way leaves the database as it was. */
function migrate(db: Sqlite.Database): void {
  const newest = newestVersion();
  if (versionOf(db) > newest) {
    throw new HeroError('storage', `${db.name} was written by a newer Hero. Upgrade Hero to open it.`);
  }
  if (versionOf(db) === newest) return;

  // A table that is dropped may hold text that was never redacted.
  db.pragma('secure_delete = ON');
  db.transaction(() => {
    for (const file of migrations().filter((name) => Number.parseInt(name, 10) > versionOf(db))) {
      db.exec(readFileSync(new URL(file, MIGRATIONS), 'utf8'));
    }
    db.pragma(`user_version = ${newest}`);
  }).immediate();
}

export function corruptDatabase(path: string, cause?: unknown): HeroError {
  const text = `The database ${path} is corrupt. Restore it from a backup; RUNBOOK.md says how.`;
  return new HeroError('storage', text, { cause });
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
 * Takes a lock that the OS drops when the process dies, so it is never stale. Returns the function that
 * releases it, which the caller must keep, or nothing if another process holds the lock.
 */
export function tryLock(path: string, waitMs = 0): (() => void) | undefined {
  const db = connect(path, { timeout: waitMs });
  try {
    db.pragma('journal_mode = MEMORY');
    db.exec('BEGIN EXCLUSIVE');
    return () => db.close();
  } catch (error) {
    db.close();
    if (codeOf(error) === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
