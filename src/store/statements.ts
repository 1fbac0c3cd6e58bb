import type Sqlite from 'better-sqlite3';
import type { Database } from './database.js';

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
