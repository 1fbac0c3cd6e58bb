import { EventEmitter } from 'node:events';
import type { ThreadUpkeep } from '../../api/engine.js';
import type { Session, SessionId } from '../../domain/session.js';
import { type Database, DocumentTable } from '../../store/database.js';

/** A session with the place where Slack shows it. */
export type SlackSession = Session & {
  channel: string;
  /** The thread's root. Missing until Slack has confirmed the card. */
  threadTs?: string;
  /** Hero's newest post in the thread. */
  lastTs?: string;
  deleted: boolean;
};

export interface MessageRef {
  channel: string;
  ts: string;
}

export interface Person {
  name: string;
  timeZone?: string;
  /** A guest account sees only the channels that it was added to. */
  isGuest: boolean;
  /** When Slack said so. */
  at: number;
}

/** What a watch has done lately. */
export interface WatchRecord {
  /** The messages that it has acted on in the last day, oldest first. */
  starts: { ts: string; at: number }[];
  /** How many it has skipped since the last of those. */
  skipped: number;
}

interface Repo {
  name: string;
  /** The channel's name in the settings. */
  channel?: string;
}

/** What Slack keeps of a session's `Origin`. */
export function addressOf({ origin }: Session): { channel?: string; threadTs?: string } {
  const text = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
  return { channel: text(origin?.place.channel), threadTs: text(origin?.thread?.threadTs) };
}

/** The address of a session's thread, once it has one. `workspaceUrl` ends in a slash. */
export function threadUrl(session: Session, workspaceUrl: string): string | undefined {
  const { channel, threadTs } = addressOf(session);
  return channel && threadTs && `${workspaceUrl}archives/${channel}/p${threadTs.replace('.', '')}`;
}

/** Slack's tables, apart from its inbox and its outbox. */
export class SlackTables {
  readonly sessions: SlackSessions;
  /** By channel name: who has been invited to a channel that Hero made. */
  readonly invitations: DocumentTable<Record<string, string[]>>;
  /** By member: the id of Hero's direct messages with them, once they are open. */
  readonly directChannels: DocumentTable<Record<string, string>>;
  /** Slack keeps showing a Home tab for good, so whoever has one is remembered. */
  readonly homeViewers: DocumentTable<Record<string, true>>;
  /** When each member was last told each thing in their direct messages. */
  readonly alerts: DocumentTable<Record<string, number>>;
  readonly people: DocumentTable<Record<string, Person>>;
  /** By name. What was written there before `since` sets off no watch. */
  readonly watchedChannels: DocumentTable<Record<string, { id: string; since: number }>>;
  readonly watches: DocumentTable<Record<string, WatchRecord>>;
  /** By repo. What was written there before `since` was not meant for Hero. */
  private readonly repoChannels: DocumentTable<Record<string, { name?: string; id: string; since: number }>>;

  constructor(db: Database) {
    this.sessions = new SlackSessions(db);
    this.invitations = new DocumentTable(db, 'slack_invitations');
    this.directChannels = new DocumentTable(db, 'slack_direct_channels');
    this.homeViewers = new DocumentTable(db, 'slack_home_viewers');
    this.alerts = new DocumentTable(db, 'slack_alerts');
    this.people = new DocumentTable(db, 'slack_people');
    this.watchedChannels = new DocumentTable(db, 'slack_watched_channels');
    this.watches = new DocumentTable(db, 'slack_watches');
    this.repoChannels = new DocumentTable(db, 'slack_repo_channels');
  }

  /** The repo's channel, once Hero is in it. */
  channelOf(repo: Repo): { id: string; since: number } | undefined {
    const channel = repo.channel ? this.repoChannels.get(repo.name) : undefined;
    return channel?.name === repo.channel ? channel : undefined;
  }

  repoOf<Found extends Repo>(channel: string, repos: Found[]): Found | undefined {
    return repos.find((repo) => this.channelOf(repo)?.id === channel);
  }

  /** With no `id`, the repo has no channel that can be used. */
  setChannelOf(repo: Repo, id: string | undefined): void {
    if (!id) this.repoChannels.delete(repo.name);
    else if (id !== this.channelOf(repo)?.id)
      this.repoChannels.set(repo.name, { name: repo.channel, id, since: Date.now() });
  }
}

/** A copy of each session that has a thread, so that a message can be sorted and stored before it is acknowledged. */
class SlackSessions extends EventEmitter<{ change: [] }> {
  constructor(private readonly db: Database) {
    super();
  }

  /** Takes the engine's latest word on any session. */
  save(session: Session): void {
    const { channel, threadTs } = addressOf(session);
    this.emit('change');
    if (!channel) return;
    this.db.run(
      `INSERT INTO slack_sessions (session_id, channel, thread_ts, doc) VALUES (?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET doc = excluded.doc`,
      ...[session.id, channel, threadTs, JSON.stringify(session)],
    );
  }

  /** The first post is the thread's root. */
  notePost({ id, threadTs }: SlackSession, ts: string): void {
    const column = threadTs ? 'last_ts' : 'thread_ts';
    this.db.run(`UPDATE slack_sessions SET ${column} = ? WHERE session_id = ?`, ts, id);
    if (!threadTs) this.emit('change');
  }

  noteDeleted(id: SessionId): void {
    this.db.run('UPDATE slack_sessions SET deleted = 1 WHERE session_id = ?', id);
  }

  get(id: SessionId): SlackSession | undefined {
    return this.select('session_id = ?', id)[0];
  }

  /** The newest session of a thread. */
  inThread(channel: string, threadTs: string): SlackSession | undefined {
    return this.select('channel = ? AND thread_ts = ?', channel, threadTs).at(-1);
  }

  withoutThread(channel: string): SlackSession[] {
    return this.select('channel = ? AND thread_ts IS NULL', channel);
  }

  /** Those that have not ended. */
  open(): SlackSession[] {
    return this.select(`doc ->> 'phase' <> 'ended'`);
  }

  private select(condition: string, ...values: unknown[]): SlackSession[] {
    type Row = {
      channel: string;
      thread_ts: string | null;
      last_ts: string | null;
      deleted: number;
      doc: string;
    };
    const sql = `SELECT * FROM slack_sessions WHERE ${condition} ORDER BY +rowid`;
    return this.db.all<Row>(sql, ...values).map((row) => ({
      ...JSON.parse(row.doc),
      channel: row.channel,
      threadTs: row.thread_ts ?? undefined,
      lastTs: row.last_ts ?? undefined,
      deleted: row.deleted === 1,
    }));
  }
}

export function threadUpkeep(db: Database): ThreadUpkeep {
  return {
    isSending(sessionId, time) {
      const sql = 'SELECT 1 FROM slack_outbox WHERE session_id = ? AND lane IS NOT NULL AND since > ?';
      return db.get(sql, sessionId, time) !== undefined;
    },
    forget: (sessionId) =>
      db.erasing(() => {
        db.run('DELETE FROM slack_outbox WHERE session_id = ?', sessionId);
        db.run('DELETE FROM slack_thread_states WHERE key = ?', sessionId);
        db.run(`UPDATE slack_sessions SET doc = json_remove(doc, '$.title') WHERE session_id = ?`, sessionId);
      }),
  };
}

/** Whether the bot has taken the message, as against having stored it in case. */
export function hasTaken(db: Database, { channel, ts }: MessageRef): boolean {
  const sql = 'SELECT 1 FROM slack_inbox WHERE channel = ? AND ts = ? AND NOT undecided';
  return db.get(sql, channel, ts) !== undefined;
}
