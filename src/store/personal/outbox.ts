import type { Statements } from '../statements.js';

export interface NewPost {
  as: 'message' | 'draft';
  /** Missing for the self-DM, whose id may not be known yet. */
  channel?: string;
  threadTs?: string;
  /** As it goes to the backend. */
  text: string;
  /** The delivery that it answers. Missing for a note to the user. */
  answers?: string;
}

export interface Post extends NewPost {
  id: number;
  /** When it was first handed to the backend. From then on, it may be in Slack. */
  triedAt?: number;
  failures?: number;
  retryAt?: number;
}

/** What has yet to reach Slack. */
export class PersonalOutbox {
  constructor(private readonly sql: Statements) {}

  add(post: NewPost): void {
    this.sql.run('INSERT INTO personal_outbox (doc) VALUES (?)', JSON.stringify(post));
  }

  /** Oldest first. */
  all(): Post[] {
    return this.sql
      .all<{ id: number; doc: string }>('SELECT id, doc FROM personal_outbox ORDER BY id')
      .map(({ id, doc }) => ({ ...JSON.parse(doc), id }));
  }

  has(id: number): boolean {
    return this.sql.get('SELECT 1 FROM personal_outbox WHERE id = ?', id) !== undefined;
  }

  update(id: number, changes: Partial<Post>): void {
    this.sql.run(
      'UPDATE personal_outbox SET doc = json_patch(doc, ?) WHERE id = ?',
      JSON.stringify(changes),
      id,
    );
  }

  remove(id: number): void {
    this.sql.run('DELETE FROM personal_outbox WHERE id = ?', id);
  }

  removeAnswersTo(trail: string): void {
    this.sql.run(`DELETE FROM personal_outbox WHERE doc ->> 'answers' = ?`, trail);
  }
}
