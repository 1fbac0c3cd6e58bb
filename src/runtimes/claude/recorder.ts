import { unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Draft } from '../../domain/events.js';
import { readJson, readLines } from '../../host/files/untrusted-file.js';
import { CheckpointCipher } from '../kit/checkpoint.js';
import type { RuntimeContext, RuntimeEvent } from '../kit/runtime.js';
import {
  type Change,
  type Checkpoint,
  changeOf,
  fromStored,
  parseCheckpoint,
  toStored,
} from './checkpoint.js';
import { type InboxItem, type Paths, pathsOf, readInbox, releaseHook } from './inbox.js';
import { awaitDequeues, type Dequeue, followsDequeue } from './prompt-queue.js';
import { noteTranscript, noteUsage, statusLineSchema, TRANSCRIPT_CHUNK_BYTES } from './transcript.js';
import { noteMissingHook, noteUnreadableHook, translate } from './translate.js';
import { draftOf, type How } from './turns.js';

export const QUEUE = 'the queue';

/**
 * Holds the checkpoint, which moves on only when the session manager has stored it with its events. It runs ahead of
 * the stored one only by what a restart would find again, such as the pieces of a message, whose files stay until then.
 */
export class Ledger {
  readonly paths: Paths;
  /** There was a stored checkpoint, and it could not be read. */
  readonly isDamaged: boolean;
  /** Requests that Hero has settled itself. If that could not be stored at once, their end is told this way later. */
  readonly outcomes = new Map<string, How>();
  /** From Hero's interrupt until the end of the turn is stored. A request that ends meanwhile was withdrawn. */
  interrupting = false;
  /** Hooks were found missing since this ledger was made. */
  hasSeenGap = false;

  private readonly cipher: CheckpointCipher;
  private current: Checkpoint;
  private closed = false;
  private firstSeen = new Map<string, number>();
  private draft?: Draft;
  private unstoredEvents: RuntimeEvent[] = [];
  /** The names of inbox files that can go at the next store. */
  private spentFiles: string[] = [];
  private removal = Promise.resolve();

  constructor(readonly context: RuntimeContext) {
    this.paths = pathsOf(context.dir);
    this.cipher = new CheckpointCipher(context.dir);
    const stored =
      context.checkpoint === undefined ? parseCheckpoint({}) : fromStored(context.checkpoint, this.cipher);
    this.isDamaged = !stored;
    this.current = stored ?? parseCheckpoint({});
    this.noteFirstSeen(this.current);
  }

  get state(): Checkpoint {
    return this.current;
  }

  /**
   * When this daemon first saw a turn, Stop, tool or request, or `QUEUE`'s last prompt, by the monotonic clock.
   * Waits count from this: the times in the checkpoint are the machine's, which can jump.
   */
  seenAt(id: string): number {
    return this.firstSeen.get(id) ?? Number.NEGATIVE_INFINITY;
  }

  change(edit: (change: Change) => void): void {
    this.commit(changeOf(this.current, edit));
  }

  /** For a change that a restart would make again. It is stored with the next, so a full disk does not stop it. */
  changeUnstored(edit: (change: Change) => void): void {
    const { state, events } = changeOf(this.current, edit);
    this.unstoredEvents.push(...events);
    this.moveTo(state);
  }

  /** From now on a change throws, so that nothing is removed from the inbox untold. */
  close(): void {
    this.closed = true;
  }

  /** One call at a time, like `readRecords`. */
  async readHooks(): Promise<void> {
    for await (const item of readInbox(this.paths, this.current.cursor, this.context.session.cwd)) {
      const hook = item.entry?.arrival?.hook;
      this.take(item, hook && followsDequeue(this.current, hook) ? await awaitDequeues(this.current) : []);
    }
    this.showDraft();
    await this.removal;
  }

  /** Reads the transcript and the status line. */
  async readRecords(): Promise<void> {
    while (this.current.conversation) {
      const { id, transcript, offset } = this.current.conversation;
      const lines = await readLines(transcript, TRANSCRIPT_CHUNK_BYTES, offset);
      if (lines.end === offset) break;
      // What came before an interrupt must be told before it.
      await this.readHooks();
      if (this.current.conversation?.id === id) this.change((change) => noteTranscript(change, lines));
    }

    const line = await readJson(statusLineSchema, this.paths.usage);
    this.change((change) => noteUsage(change, line));
  }

  private take({ cursor, entry }: InboxItem, dequeues: Dequeue[]): void {
    // A hook can outlive its Claude Code, and must not be taken for the next one's.
    const isStale =
      entry?.claudePid === this.current.formerPid && entry?.arrival?.hook.hook_event_name !== 'SessionStart';
    const { arrival, fault } = isStale ? {} : (entry ?? {});

    const change = arrival
      ? translate(this.current, arrival, this.context.session.cwd, dequeues)
      : changeOf(this.current, (change) => {
          if (entry && fault === 'missing') noteMissingHook(change, entry.claudePid);
          if (fault === 'unreadable') noteUnreadableHook(change);
        });
    change.state.cursor = cursor;
    this.hasSeenGap ||= fault !== undefined;

    // An open request keeps its file, from which a restored database learns of it again.
    const isKept = !entry || change.state.requests.some(({ id }) => id === entry.id);
    const files = isKept ? [] : [entry.id];
    const isPiece =
      arrival?.hook.hook_event_name === 'MessageDisplay' && !!change.state.turn?.unfinished.length;
    if (change.events.length > 0 || !(isPiece || fault === 'missing')) this.commit(change, files);
    else {
      this.spentFiles.push(...files);
      this.moveTo(change.state);
    }
  }

  private commit(change: Change, spentFiles: string[] = []): void {
    if (this.closed) throw new Error('The driver is detached.');
    const { state } = change;
    const events = [...this.unstoredEvents, ...change.events.map((event) => this.withKnownOutcome(event))];
    if (events.length === 0 && isDeepStrictEqual(state, this.current)) return;

    this.context.report(events, toStored(state, this.cipher));
    this.unstoredEvents = [];
    this.moveTo(state);
    this.showDraft();
    if (events.some(({ kind }) => kind === 'turn.ended')) this.interrupting = false;

    const closed = events.filter((event) => event.kind === 'request.closed');
    const hooked = closed.filter(({ requestId }) => !requestId.startsWith('dialog-'));
    for (const { requestId, how } of hooked) {
      this.outcomes.delete(requestId);
      if (how === 'answered') continue;
      releaseHook(this.paths, requestId).catch((error: unknown) => {
        this.context.log.warn({ err: error }, 'A hook could not be released');
      });
    }
    this.remove([...this.spentFiles.splice(0), ...spentFiles, ...hooked.map(({ requestId }) => requestId)]);
  }

  private withKnownOutcome(event: RuntimeEvent): RuntimeEvent {
    if (event.kind !== 'request.closed') return event;
    const how = this.interrupting && event.how === 'terminal' ? 'withdrawn' : event.how;
    return { ...event, how: this.outcomes.get(event.requestId) ?? how };
  }

  private moveTo(state: Checkpoint): void {
    if (state.queuedAt !== this.current.queuedAt) this.firstSeen.delete(QUEUE);
    this.noteFirstSeen(state);
    this.current = state;
  }

  private noteFirstSeen({ turn, tools, requests, queuedAt }: Checkpoint): void {
    const ids = [turn, turn?.stop, ...tools, ...requests].flatMap((each) => each?.id ?? []);
    if (queuedAt !== undefined) ids.push(QUEUE);
    this.firstSeen = new Map(ids.map((id) => [id, this.firstSeen.get(id) ?? performance.now()]));
  }

  private showDraft(): void {
    const draft = draftOf(this.current);
    if (!this.closed && !isDeepStrictEqual(draft, this.draft)) this.context.draft(draft);
    this.draft = draft;
  }

  private remove(names: string[]): void {
    this.removal = this.removal.then(async () => {
      for (const name of names) await unlink(join(this.paths.inbox, name)).catch(() => {});
    });
  }
}
