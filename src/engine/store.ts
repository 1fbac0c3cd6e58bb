import { dirname, join } from 'node:path';
import { Cursors } from '../store/cursors.js';
import { corruptDatabase, type Database, openDatabase, Statements } from '../store/database.js';
import { Disk } from '../store/disk.js';
import type { Redact } from '../store/redact-strings.js';
import { Drafts } from './journal/drafts.js';
import { Journal } from './journal/journal.js';
import { InputTable } from './sessions/inputs.js';
import { SessionTable } from './sessions/record.js';
import { RequestTable } from './sessions/requests.js';
import { Snapshots } from './sessions/snapshots.js';

/** Hero's database. A front end with tables of its own builds their classes, in this folder, on `sql`. */
export class Store {
  readonly sql: Statements;
  readonly journal: Journal;
  readonly sessions: SessionTable;
  readonly inputs: InputTable;
  readonly requests: RequestTable;
  readonly cursors: Cursors;
  readonly drafts: Drafts;
  readonly snapshots: Snapshots;
  readonly disk: Disk;
  private readonly db: Database;

  constructor(
    readonly path: string,
    readonly redact: Redact = (text) => text,
  ) {
    this.db = openDatabase(path);
    this.sql = new Statements(this.db, (error) => this.disk.noteWriteError(error));
    this.journal = new Journal(this.sql, redact);
    this.disk = new Disk(path, this.journal);
    this.sessions = new SessionTable(this.sql);
    this.inputs = new InputTable(this.sql);
    this.requests = new RequestTable(this.sql, redact);
    this.cursors = new Cursors(this.sql);
    this.drafts = new Drafts(redact);
    this.snapshots = new Snapshots(join(dirname(path), 'sessions'));
  }

  transaction<Result>(work: () => Result): Result {
    return this.sql.transaction(work);
  }

  /** Reads the whole file. Table by table, since one check of all would also parse all searchable text again. */
  assertSound(): void {
    const tables = this.sql.all<{ name: string }>(
      `SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'shadow')`,
    );
    for (const { name } of tables) {
      if (this.sql.pragma(`quick_check("${name}")`) !== 'ok') throw corruptDatabase(this.path);
    }
  }

  /** Folds the write-ahead log into the file. With a reader in the way, or no room, a later checkpoint does it. */
  emptyLog(): void {
    if (!this.db.open) return;
    const patience = this.sql.pragma('busy_timeout');
    try {
      this.sql.pragma('busy_timeout = 0');
      this.sql.pragma('wal_checkpoint(TRUNCATE)');
    } catch (error) {
      this.disk.noteWriteError(error);
    } finally {
      this.sql.pragma(`busy_timeout = ${patience}`);
    }
  }

  close(): void {
    this.disk.close();
    this.db.close();
  }
}
