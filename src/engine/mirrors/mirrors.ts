import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Threads } from '../../api/engine.js';
import type { RepoSettings, Settings } from '../../config/settings.js';
import { TERMINAL } from '../../domain/actor.js';
import { innermost } from '../../domain/folders.js';
import { parseJson } from '../../domain/json.js';
import type { SessionId } from '../../domain/session.js';
import { currentBranch } from '../../host/git/git.js';
import type {
  LocalConversation,
  LocalConversations,
  LocalEvent,
  Reading,
  Runtime,
  RuntimeEvent,
} from '../../runtimes/kit/runtime.js';
import { DocumentTable } from '../../store/database.js';
import type { SessionManager } from '../sessions/manager.js';
import { SessionRecord } from '../sessions/record.js';
import { recordReport } from '../sessions/transitions.js';
import type { Store } from '../store.js';

/** Room for a prompt with several pasted images. A longer line is passed over. */
export const MAX_LINE_BYTES = 32 * 1024 * 1024;

export interface Source extends LocalConversation {
  runtime: Runtime;
  local: LocalConversations;
  env: Record<string, string>;
}

type Prompt = Extract<LocalEvent, { type: 'prompt' }>;

/** How far a transcript has been read. It is stored in the transaction that journals what was read. */
interface Position {
  offset: number;
  /** The runtime's, from one line to the next. */
  memory?: unknown;
  /** When the newest line that was shown was written. */
  shownAt: number;
  /** Lines up to this time are passed over. Set when a file is rewritten, and so read again from its start. */
  floor: number;
  /** The session that last mirrored it. */
  sessionId?: SessionId;
  /** Whether the newest prompt was shown. What follows one that was not is not shown either. */
  showing: boolean;
  /** Whether every prompt was shown. If not, the agent's title may tell of one that was not. */
  showsAll?: boolean;
  /** The redacted titles of unfinished steps, by id. */
  steps: Record<string, string>;
}

export interface SyncedRepo extends RepoSettings {
  /** When sync was switched on. Nothing older is shown. */
  since: number;
}

/** Where a prompt is to be shown. */
interface Workspace {
  repo: SyncedRepo;
  cwd: string;
}

/** Turns what transcripts have gained into sessions and journal entries. One call at a time. */
export class Mirrors {
  private readonly positions: DocumentTable<Record<string, Position>>;

  constructor(
    private readonly store: Store,
    private readonly sessions: SessionManager,
    private readonly settings: () => Settings,
    private readonly threads: Threads,
  ) {
    this.positions = new DocumentTable(store.db, 'mirrored_transcripts');
  }

  /** Reads on to the end of a transcript that has `size` bytes. False if it has to wait, and be asked again. */
  async catchUp(source: Source, size: number, signal: AbortSignal): Promise<boolean> {
    const { store } = this;
    if (store.ownConversations.get(source.id)) return true;
    const position = this.positionIn(source.transcript);
    if (size === position.offset) return true;
    if (size < position.offset) Object.assign(position, { offset: 0, floor: position.shownAt });
    const oldest = Math.min(...this.synced().map(({ since }) => since));

    for await (const { value, end } of jsonLines(source.transcript, position.offset)) {
      if (signal.aborted) return false;
      const reading = source.local.read(value, position.memory);
      position.offset = end;
      if (!reading) continue;
      position.memory = reading.memory;
      if (reading.events.length === 0 || reading.at <= position.floor) continue;
      if (reading.at < oldest) position.showing = false;
      else if (!(await this.show(source, reading, position))) return false;
      if (!position.showing && reading.events.some(({ type }) => type === 'prompt'))
        position.showsAll = false;
    }
    this.positions.set(source.transcript, position);
    return true;
  }

  /** Whether a mirrored turn is under way in it. */
  isWorking({ transcript }: Source): boolean {
    return this.mirrorOf(this.positionIn(transcript))?.session.turnId !== undefined;
  }

  /** For a turn whose process went away without ending it. */
  loseTurn({ transcript }: Source): void {
    const position = this.positionIn(transcript);
    this.store.transaction(() => {
      const record = this.mirrorOf(position);
      if (record) mirrorEvent(record, { type: 'end', outcome: 'lost' }, position);
      this.positions.set(transcript, position);
    });
  }

  /** False if the repo has no place for threads yet. */
  private async show(source: Source, { at, events }: Reading, position: Position): Promise<boolean> {
    const prompt = events.find((event) => event.type === 'prompt');
    const place = prompt && (await this.placeOf(source, prompt, at, position));
    if (place && !this.threads.placeOf(place.repo)) return false;
    if (prompt) position.showing = place !== undefined;
    if (!position.showing) return true;
    if (prompt && place) prompt.branch ??= await currentBranch(place.cwd);
    const title = events.at(-1)?.type === 'end' && (await source.local.titleOf?.(source.id, source.env));
    if (title) events.push({ type: 'title', title });

    this.store.transaction(() => {
      const known = this.mirrorOf(position);
      const moved = place && known?.session.repo !== place.repo.name;
      const record = moved ? this.open(source, place, prompt?.branch) : known;
      const repo = this.synced().find(({ name }) => name === record?.session.repo);
      if (record && repo && at >= repo.since) {
        Object.assign(position, { sessionId: record.id, shownAt: at });
        for (const event of events) mirrorEvent(record, event, position);
      } else position.showing = false;
      this.positions.set(source.transcript, position);
    });
    if (!position.showing || !position.sessionId) return true;

    const { changes } = this.sessions.worker(position.sessionId).program;
    if (prompt) void changes.begin();
    if (events.some(({ type }) => type === 'end')) changes.reportSoon();
    return true;
  }

  private async placeOf(
    source: Source,
    prompt: Prompt,
    at: number,
    position: Position,
  ): Promise<Workspace | undefined> {
    const cwd = await realpath(prompt.cwd).catch(() => undefined);
    const name = cwd && innermost(this.settings().repos, cwd)?.name;
    if (!cwd || !name) return undefined;

    if (!this.mirrorOf(position)) {
      // Someone ended its thread to be rid of it.
      const dismissed = this.store.sessions.get(position.sessionId ?? '')?.mirror === 'following';
      if (dismissed || prompt.inherited || (await this.isOwnConversation(source))) return undefined;
    }
    const repo = this.synced().find((candidate) => candidate.name === name);
    return repo && at >= repo.since ? { repo, cwd } : undefined;
  }

  private async isOwnConversation({ id, runtime, local }: Source): Promise<boolean> {
    const { paths } = this.settings();
    for (const session of this.store.sessions.current()) {
      if (session.runtime !== runtime.name || session.mirror) continue;
      if (await local.hasEntered?.(join(paths.sessions, session.id), id)) return true;
    }
    // Asked last, because a session's folder lets go of what has been stored.
    return this.store.ownConversations.get(id) === true;
  }

  private open(source: Source, { repo, cwd }: Workspace, branch?: string): SessionRecord | undefined {
    const { runtime, local, id, transcript } = source;
    const [owner] = this.settings().adminUsers;
    const place = this.threads.placeOf(repo);
    if (!owner || !place || !this.synced().some(({ name }) => name === repo.name)) return undefined;

    const session = this.sessions.create(
      {
        runtime: runtime.name,
        inputKind: runtime.inputKind,
        repo: repo.name,
        cwd,
        branch,
        profile: repo.profile,
        confined: false,
        streaming: repo.streamingMode,
        owner,
        origin: { place },
        mirrored: true,
      },
      { actor: TERMINAL },
    );
    const record = new SessionRecord(this.store, session.id);
    record.checkpoint = local.checkpointFor({ id, transcript });
    return record;
  }

  private positionIn(transcript: string): Position {
    return (
      this.positions.get(transcript) ?? {
        offset: 0,
        shownAt: 0,
        floor: 0,
        showing: false,
        showsAll: true,
        steps: {},
      }
    );
  }

  private mirrorOf({ sessionId = '' }: Position): SessionRecord | undefined {
    const isMirror = this.store.sessions.get(sessionId)?.phase === 'mirrored';
    return isMirror ? new SessionRecord(this.store, sessionId) : undefined;
  }

  private synced(): SyncedRepo[] {
    return syncedRepos(this.store, this.settings(), this.threads);
  }
}

/** Journals a local event as a runtime of Hero's own would report it, and keeps `position.steps` in line. */
function mirrorEvent(record: SessionRecord, event: LocalEvent, position: Position): void {
  const emit = (emitted: RuntimeEvent): void => recordReport(record, [emitted], undefined);
  const inTurn = (): string => {
    const turnId = record.session.turnId ?? randomUUID();
    emit({ kind: 'turn.started', turnId });
    return turnId;
  };

  switch (event.type) {
    case 'prompt':
      emit({ kind: 'session.changed', facts: { branch: event.branch } });
      emit({ kind: 'prompt.typed', text: event.text, scheduled: event.scheduled });
      inTurn();
      return;

    case 'title':
      if (position.showsAll) emit({ kind: 'title', title: event.title });
      return;

    case 'warning':
      emit({ kind: 'notice', level: 'warning', text: event.text });
      return;

    case 'message':
      emit({ kind: 'message', turnId: inTurn(), messageId: event.id, markdown: event.markdown });
      return;

    case 'step': {
      const { id, status, output, title = position.steps[id] } = event;
      if (title === undefined) return;
      if (status === 'running') position.steps[id] = record.store.redact(title);
      else delete position.steps[id];
      emit({ kind: 'step', turnId: inTurn(), stepId: id, title, status, output });
      return;
    }

    case 'end': {
      const { turnId } = record.session;
      const unfinished = Object.entries(position.steps);
      position.steps = {};
      if (!turnId) return;
      for (const [stepId, title] of unfinished)
        emit({ kind: 'step', turnId, stepId, title, status: 'failed' });
      emit({ kind: 'turn.ended', turnId, outcome: event.outcome, error: event.error });
    }
  }
}

/** The repos that sync now. One that stops is forgotten, so what is said while it is off never shows. */
export function syncedRepos(
  { state }: Store,
  { adminUsers, repos }: Settings,
  threads: Threads,
): SyncedRepo[] {
  const known = state.get('syncedRepos') ?? [];
  const synced = repos
    .filter((repo) => adminUsers.length > 0 && threads.wantsPlace(repo) && repo.syncLocalSessions)
    .map((repo) => {
      const start = known.find(({ name, path }) => name === repo.name && path === repo.path);
      return { ...repo, since: start?.since ?? Date.now() };
    });
  const starts = synced.map(({ name, path, since }) => ({ name, path, since }));
  if (!isDeepStrictEqual(starts, known)) state.set('syncedRepos', starts);
  return synced;
}

/** The finished lines from `offset` on, each with the offset of the next. One too long, or not JSON, has no value. */
export async function* jsonLines(
  path: string,
  offset: number,
): AsyncGenerator<{ value: unknown; end: number }> {
  const chunks: AsyncIterable<Buffer> = createReadStream(path, { start: offset });
  let pieces: Buffer[] = [];
  let length = 0;
  let end = offset;

  for await (let rest of chunks) {
    for (let stop = rest.indexOf('\n'); stop >= 0; stop = rest.indexOf('\n')) {
      length += stop + 1;
      end += length;
      const line =
        length > MAX_LINE_BYTES ? '' : Buffer.concat([...pieces, rest.subarray(0, stop)]).toString();
      [pieces, length, rest] = [[], 0, rest.subarray(stop + 1)];
      yield { value: parseJson(z.unknown(), line), end };
    }
    length += rest.length;
    if (length <= MAX_LINE_BYTES) pieces.push(rest);
  }
}
