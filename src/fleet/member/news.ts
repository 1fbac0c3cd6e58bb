// What a machine tells its hub: the entries of the sessions that it shares, redacted.

import { HERO, LOCAL_USER } from '../../domain/actor.js';
import { AUDIT_ONLY_KINDS, type AuditEntry, EVENT_KINDS } from '../../domain/events.js';
import type { Session, SessionId } from '../../domain/session.js';
import type { Store } from '../../engine/store.js';
import { redactedJson } from '../../policy/redaction.js';
import { BATCH_ENTRIES, type Methods, MOST_ENTRY_CHARACTERS, type News, type Position } from '../protocol.js';

const BATCH_CHARACTERS = 256 * 1024;
const PAGE_ENTRIES = 20;
/** The steps that lead up to a quick answer wait this long to go with it. Each batch of their own would hold it up. */
const GATHER_MS = 30;
const AWAITED_KINDS = EVENT_KINDS.filter(
  (kind) => !/^(command$|input\.|turn\.started|session\.(state|changed|titled))/.test(kind),
);

type Cursor = Parameters<Methods['follow']>[0];

export class NewsFeed {
  constructor(
    private readonly store: Store,
    /** Where the journal stood when the machine joined. */
    private readonly joinedSeq: number,
  ) {}

  /** The session, if the hub may know of it. What the local user starts without a thread stays here. */
  shared(id: SessionId): Session | undefined {
    const session = this.store.sessions.get(id);
    if (!session || session.owner === LOCAL_USER) return undefined;
    const earlier = this.store.journal.readAudit({ sessionId: id, before: this.joinedSeq + 1, limit: 1 });
    return earlier.length === 0 ? session : undefined;
  }

  async follow(cursor: Cursor, signal: AbortSignal): Promise<News> {
    const { journal, drafts } = this.store;
    const after = this.placeOf(cursor.position);
    const deadline = performance.now() + cursor.waitMs;
    const isQuiet = (): boolean =>
      after === cursor.position?.seq && journal.lastSeq() <= after && drafts.version <= cursor.draftsAfter;
    while (isQuiet() && !signal.aborted && performance.now() < deadline)
      await journal.changed(deadline - performance.now(), signal);
    const gatheredAt = performance.now() + GATHER_MS;
    while (this.isOnlyLeadUp(after, cursor) && !signal.aborted && performance.now() < gatheredAt)
      await journal.changed(gatheredAt - performance.now(), signal);
    return this.newsAfter(after, cursor.draftsAfter);
  }

  /** Whether a few entries are new, and none that a person waits for. */
  private isOnlyLeadUp(after: number, { draftsAfter }: Cursor): boolean {
    const { journal, drafts } = this.store;
    const fresh = journal.lastSeq() - after;
    if (fresh <= 0 || fresh >= PAGE_ENTRIES || drafts.version > draftsAfter) return false;
    return journal.read({ after, kinds: AWAITED_KINDS, limit: 1 }).length === 0;
  }

  private placeOf(position?: Position): number {
    const { journal } = this.store;
    if (position && journal.hashAt(position.seq) === position.hash) return position.seq;
    // The hub has entries that this database has lost. What was written after the last of them is new to it.
    return position ? journal.seqAt((position.at ?? Date.now()) + 1) - 1 : this.joinedSeq;
  }

  private newsAfter(after: number, draftsAfter: number): News {
    const { journal, drafts, inputs, sessions, redact } = this.store;
    const entries: News['entries'] = [];
    const concerned = new Map<SessionId, Session>();
    let [seq, read, characters] = [after, 0, 0];
    const hasRoom = (): boolean => read < BATCH_ENTRIES && characters < BATCH_CHARACTERS;
    for (let page = this.pageAfter(seq); page.length > 0 && hasRoom(); page = this.pageAfter(seq)) {
      for (const entry of page) {
        if (!hasRoom()) break;
        [seq, read] = [entry.seq, read + 1];
        const session = entry.sessionId && (concerned.get(entry.sessionId) ?? this.shared(entry.sessionId));
        if (!session) continue;
        concerned.set(session.id, session);
        const told = toldOf(entry);
        if (told) entries.push(told.entry);
        characters += told?.characters ?? 0;
      }
    }

    // A draft is newer than all entries, so the hub gets none while it is behind.
    const isBehind = seq < journal.last().seq;
    const drafted = drafts.changedAfter(draftsAfter).filter((id) => this.shared(id));
    return {
      entries,
      sessions: [...concerned.values()].map((session) => ({
        ...JSON.parse(redactedJson(session, redact)),
        waitingInputs: inputs.countWaiting(session.id),
        launchedAt: sessions.bookkeeping(session.id).launchedAt,
      })),
      drafts: drafted.map((sessionId) => ({
        sessionId,
        draft: isBehind ? undefined : drafts.get(sessionId),
      })),
      position: { seq, hash: journal.hashAt(seq), at: journal.timeAt(seq) },
      draftsAfter: isBehind ? draftsAfter : drafts.version,
    };
  }

  private pageAfter(after: number): AuditEntry[] {
    return this.store.journal.readAudit({ after, limit: PAGE_ENTRIES });
  }
}

function toldOf({
  sessionId,
  actor,
  traceId,
  event,
}: AuditEntry): { entry: News['entries'][number]; characters: number } | undefined {
  const notice = (text: string, key: string) => ({
    entry: { sessionId, actor: HERO, event: { kind: 'notice', level: 'warning', text, key } } as const,
    characters: text.length,
  });
  if ('pruned' in event)
    return event.kind === 'output'
      ? notice(
          'Some output is missing here: its machine dropped it to save space before the hub had it.',
          'dropped',
        )
      : undefined;
  // The hub has audited its own commands, and does its own pruning.
  const isFromHub = event.kind.startsWith('command') && actor.id !== LOCAL_USER && actor.via !== 'bridge';
  if (isFromHub || event.kind === 'journal.pruned' || AUDIT_ONLY_KINDS.includes(event.kind)) return undefined;

  const characters = JSON.stringify(event).length;
  if (characters <= MOST_ENTRY_CHARACTERS) return { entry: { sessionId, actor, traceId, event }, characters };
  return notice(
    `The session has said something too long for the hub. \`hero attach ${sessionId}\` shows it.`,
    'too long',
  );
}
