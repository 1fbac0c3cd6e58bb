import type { Statements } from './database.js';

/** Named JSON values that say how far a reader has come. Set one in the transaction that stores its results. */
export class Cursors {
  constructor(private readonly sql: Statements) {}

  get(name: string): unknown {
    const text = this.text(name);
    return text && JSON.parse(text);
  }

  text(name: string): string | undefined {
    return this.sql.get<{ value: string }>('SELECT value FROM cursors WHERE name = ?', name)?.value;
  }

  set(name: string, value: unknown): void {
    this.sql.run('REPLACE INTO cursors (name, value) VALUES (?, ?)', name, JSON.stringify(value));
  }

  remove(name: string): void {
    this.sql.run('DELETE FROM cursors WHERE name = ?', name);
  }
}
