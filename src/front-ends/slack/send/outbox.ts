import { sha256 } from '../../../domain/digest.js';
import type { SessionId } from '../../../domain/session.js';
import type { Database } from '../../../store/database.js';
import type { Rendered } from '../render/blocks.js';
import { hasRichText } from '../render/plain-text.js';
import type { MessageRef } from '../tables.js';

export const CARD = 'card';

/** Each thread has these queues. Only posts keep their order; `aside` is reactions and tidying up. */
export const LANES = ['post', 'edit', 'aside'] as const;
export type Lane = (typeof LANES)[number];

/** `answer` is what someone is waiting to read. The numbers are stored. */
export const URGENCY = { request: -1, answer: 0, final: 1, live: 2, decoration: 3, tidying: 4 } as const;

/** A stretch of a session's output in the journal, both ends included, and how long it was when written. */
export interface OutputRange {
  fromSeq: number;
  toSeq: number;
  bytes: number;
}

export type Content =
  | ({ type: 'message' } & Rendered)
  | { type: 'file'; name: string; title: string; source: string | OutputRange | { snapshot: string } }
  | { type: 'reaction'; to: MessageRef; name: string }
  /** A message that is no longer wanted. */
  | { type: 'removed' }
  /** A post was sent again, as `keep`. If the first try arrived after all, it has to go. */
  | { type: 'duplicate'; tag: string; keep: string; after?: string };

export interface DesiredPart {
  content: Content;
  /** Lower goes first. */
  urgency: number;
  /** An open part may still change, so it gets a message to itself. Final parts may share one. */
  open?: boolean;
  /** How long it waits in case it changes again. */
  graceMs?: number;
  traceId?: string;
  /** It turns away a reply to a password prompt. */
  refusesSecret?: boolean;
  /** It is a program's output or an agent's answer, and so shows that its input was accepted. */
  isOutput?: boolean;
}

/** A post or upload that may have reached Slack. */
export interface Attempt {
  /** The id in the message's metadata, or the file's id. */
  tag: string;
  at: number;
  hash: string;
}

export interface Part extends Omit<DesiredPart, 'graceMs'> {
  sessionId: SessionId;
  key: string;
  lane?: Lane;
  /** Since when Slack has been behind. */
  since: number;
  hash: string;
  dueAt: number;
  attempt?: Attempt;
  ts?: string;
  /** The hash of what Slack shows. */
  shown?: string;
  /** How often Slack has rejected its blocks. */
  rejections?: number;
  /** Slack may show a form of it that has rich text. */
  hadRichText?: boolean;
  /** How often it was posted anew, because Slack refused to edit it. */
  reposts?: number;
  /** The hash of a form that Slack has refused while the part was open. It is tried again once it changes or closes. */
  refused?: string;
  /** It stands in for a message that Slack has refused, so nothing stands in for it. */
  isSubstitute?: boolean;
}

/** The parts of each thread: what it should show, against what Slack is known to show. */
export class Outbox {
  constructor(
    private readonly db: Database,
    private readonly onWaiting: (sessionId: SessionId) => void,
  ) {}

  /** True for a new part. Never put a key again after it was final: by then it may be forgotten, and would be posted anew. */
  put(sessionId: SessionId, key: string, { graceMs = 0, open = false, ...desired }: DesiredPart): boolean {
    const old = this.get(sessionId, key);
    // Slack shows a plainer form, perhaps cut, so the last form is sent even if it is the same as the last draft.
    const isDegraded = old?.open && old.ts && old.rejections;
    const hash = sha256(JSON.stringify(desired.content) + (isDegraded && !open ? 'final' : ''));
    if (old?.hash === hash && old.open === open) return false;

    const now = Date.now();
    const behind = old?.lane ? old : undefined;
    this.save({
      ...old,
      ...desired,
      sessionId,
      key,
      hash,
      open,
      rejections: isDegraded && (!open || key === CARD) ? undefined : old?.rejections,
      hadRichText:
        old?.hadRichText || (old?.content.type === 'message' && hasRichText(old.content)) || undefined,
      traceId: desired.traceId ?? old?.traceId,
      urgency: Math.min(desired.urgency, behind?.urgency ?? Infinity),
      since: behind?.since ?? now,
      dueAt: Math.min(now + graceMs, behind?.dueAt ?? Infinity),
    });
    return !old;
  }

  /** Makes an open part final as it stands. */
  seal(sessionId: SessionId, key: string): void {
    const part = this.get(sessionId, key);
    if (part) this.put(sessionId, key, { content: part.content, urgency: URGENCY.final });
  }

  remove(sessionId: SessionId, key: string): void {
    if (!this.mayBeShown(sessionId, key)) this.delete(sessionId, key);
    else this.put(sessionId, key, { content: { type: 'removed' }, urgency: URGENCY.final });
  }

  /** Has a part posted anew, and the message that showed it deleted. */
  repost(part: Part): void {
    const { sessionId, ts, traceId, reposts = 0 } = part;
    const stale = { sessionId, key: `stale:${ts}` };
    this.db.transaction(() => {
      this.amend(part, { ts: undefined, shown: undefined, rejections: undefined, reposts: reposts + 1 });
      const [content, now] = [{ type: 'removed' } as const, Date.now()];
      this.save({
        ...stale,
        content,
        ts,
        traceId,
        hash: stale.key,
        urgency: URGENCY.final,
        since: now,
        dueAt: now,
      });
    });
  }

  mayBeShown(sessionId: SessionId, key: string): boolean {
    const part = this.get(sessionId, key);
    return Boolean(part?.ts ?? part?.attempt);
  }

  /** Changes the part as it is now, which may differ from what the caller read before it called Slack. */
  amend({ sessionId, key }: Part, changes: Partial<Part>): void {
    const part = this.get(sessionId, key);
    if (part) this.save({ ...part, ...changes });
  }

  delivered(part: Part, shown: string, ts?: string): void {
    this.amend(part, { ts, shown, attempt: undefined, since: Date.now() });
  }

  get(sessionId: SessionId, key: string): Part | undefined {
    return this.select('session_id = ? AND key = ?', sessionId, key)[0];
  }

  delete(sessionId: SessionId, key: string): void {
    this.db.run('DELETE FROM slack_outbox WHERE session_id = ? AND key = ?', sessionId, key);
  }

  deleteAll(sessionId: SessionId): void {
    this.db.run('DELETE FROM slack_outbox WHERE session_id = ?', sessionId);
  }

  /** Oldest first. */
  waiting(sessionId: SessionId, lane: Lane, limit: number): Part[] {
    return this.select('session_id = ? AND lane = ? ORDER BY id LIMIT +?', sessionId, lane, limit);
  }

  topUrgency(sessionId: SessionId, lane: Lane): number | undefined {
    const sql = 'SELECT urgency FROM slack_outbox WHERE session_id = ? AND lane = ? ORDER BY urgency LIMIT 1';
    return this.db.get<{ urgency: number }>(sql, sessionId, lane)?.urgency;
  }

  sessionsWaiting(): SessionId[] {
    return this.db
      .all<{ id: SessionId }>('SELECT DISTINCT session_id AS id FROM slack_outbox WHERE lane IS NOT NULL')
      .map(({ id }) => id);
  }

  /** What waits, among the parts that are at least as urgent as `urgency`. */
  backlog(urgency: number, sessionId?: SessionId): { count: number; since: number | null } {
    const sql = `SELECT count(*) AS count, min(since) AS since FROM slack_outbox
      WHERE lane IS NOT NULL AND urgency <= ? AND session_id = coalesce(?, session_id)`;
    return this.db.get(sql, urgency, sessionId) ?? { count: 0, since: null };
  }

  private select(condition: string, ...values: unknown[]): Part[] {
    return this.db
      .all<{ doc: string }>(`SELECT doc FROM slack_outbox WHERE ${condition}`, ...values)
      .map((row) => JSON.parse(row.doc));
  }

  /** A new key goes to the end of its thread. A known one keeps its place. */
  private save(part: Part): void {
    const current = part.shown === part.hash || (part.open === true && part.refused === part.hash);
    const neverShown = part.content.type === 'removed' && !part.ts && !part.attempt;
    if ((current && !part.open) || neverShown) {
      this.delete(part.sessionId, part.key);
      return;
    }
    const aside = part.content.type === 'reaction' || part.content.type === 'duplicate';
    const lane = current ? undefined : aside ? 'aside' : part.ts ? 'edit' : 'post';
    this.db.run(
      `INSERT INTO slack_outbox (session_id, key, lane, urgency, since, doc) VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT DO UPDATE
       SET lane = excluded.lane, urgency = excluded.urgency, since = excluded.since, doc = excluded.doc`,
      ...[part.sessionId, part.key, lane, part.urgency, part.since, JSON.stringify({ ...part, lane })],
    );
    if (!current) this.onWaiting(part.sessionId);
  }
}
