import { sha256 } from '../../domain/digest.js';
import type { MessageRef } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
import { type OutboxRow, SlackOutbox } from '../../store/slack-outbox.js';
import type { Statements } from '../../store/statements.js';
import type { Rendered } from '../render/blocks.js';

export const URGENCY = { request: 0, final: 1, live: 2, decoration: 3, tidying: 4 } as const;

export const CARD = 'card';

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
  | { type: 'twin'; tag: string; keep: string; after?: string };

export interface Wish {
  content: Content;
  urgency: number;
  /** An open part may still change, so it gets a message to itself. Final parts may share one. */
  open?: boolean;
  /** How long it waits in case it changes again. */
  graceMs?: number;
  trail?: string;
  /** It turns away a reply to a password prompt. */
  refusesSecret?: boolean;
}

/** A post or upload that may have reached Slack. */
export interface Attempt {
  /** The id in the message's metadata, or the file's id. */
  tag: string;
  at: number;
  hash: string;
}

export interface Part extends OutboxRow, Omit<Wish, 'graceMs'> {
  hash: string;
  dueAt: number;
  attempt?: Attempt;
  ts?: string;
  /** The hash of what Slack shows. */
  shown?: string;
  /** How often Slack has rejected its blocks. */
  rejections?: number;
}

/** The parts of each thread: what it should show, against what Slack is known to show. */
export class Parts extends SlackOutbox<Part> {
  constructor(
    sql: Statements,
    private readonly onWaiting: (sessionId: SessionId) => void,
  ) {
    super(sql);
  }

  /** Never wish for a key again after it was final: by then it may be forgotten, and would be posted anew. */
  wish(sessionId: SessionId, key: string, { graceMs = 0, open = false, ...wish }: Wish): void {
    const old = this.get(sessionId, key);
    const hash = sha256(JSON.stringify(wish.content));
    if (old?.hash === hash && old.open === open) return;

    const now = Date.now();
    const behind = old?.lane ? old : undefined;
    this.keep({
      ...old,
      ...wish,
      sessionId,
      key,
      hash,
      open,
      trail: wish.trail ?? old?.trail,
      urgency: Math.min(wish.urgency, behind?.urgency ?? Infinity),
      since: behind?.since ?? now,
      dueAt: Math.min(now + graceMs, behind?.dueAt ?? Infinity),
    });
  }

  /** Makes an open part final as it stands. */
  seal(sessionId: SessionId, key: string): void {
    const part = this.get(sessionId, key);
    if (part) this.wish(sessionId, key, { content: part.content, urgency: URGENCY.final });
  }

  remove(sessionId: SessionId, key: string): void {
    if (!this.mayBeShown(sessionId, key)) this.delete(sessionId, key);
    else this.wish(sessionId, key, { content: { type: 'removed' }, urgency: URGENCY.final });
  }

  mayBeShown(sessionId: SessionId, key: string): boolean {
    const part = this.get(sessionId, key);
    return Boolean(part?.ts ?? part?.attempt);
  }

  /** Changes the part as it is now, which may differ from what the caller read before it called Slack. */
  amend({ sessionId, key }: Part, changes: Partial<Part>): void {
    const part = this.get(sessionId, key);
    if (part) this.keep({ ...part, ...changes });
  }

  delivered(part: Part, shown: string, ts?: string): void {
    this.amend(part, { ts, shown, attempt: undefined, since: Date.now() });
  }

  private keep(part: Part): void {
    const current = part.shown === part.hash;
    const neverShown = part.content.type === 'removed' && !part.ts && !part.attempt;
    if ((current && !part.open) || neverShown) {
      this.delete(part.sessionId, part.key);
      return;
    }
    const aside = part.content.type === 'reaction' || part.content.type === 'twin';
    this.save({ ...part, lane: current ? undefined : aside ? 'aside' : part.ts ? 'edit' : 'post' });
    if (!current) this.onWaiting(part.sessionId);
  }
}
