import { isDeepStrictEqual } from 'node:util';
import type { RuntimeContext } from '../runtime.js';
import { releaseHook } from './answers.js';
import { type Change, type Checkpoint, changeOf, parseCheckpoint } from './checkpoint.js';
import { readInbox } from './inbox.js';
import { type Paths, pathsOf } from './paths.js';
import type { How } from './tools.js';
import { noteTranscript, TRANSCRIPT_CHUNK_BYTES } from './transcript.js';
import { translate } from './translate.js';
import { draftOf } from './turns.js';
import { readJson, readLines } from './untrusted-file.js';
import { noteUsage, statusLineSchema } from './usage.js';

export const QUEUE = 'the queue';

/** Holds the checkpoint, which moves on only when the session manager has stored it with its events. */
export class Ledger {
  readonly paths: Paths;
  private current: Checkpoint;
  private closed = false;
  private firstSeen = new Map<string, number>();
  /** Requests that Hero has settled itself. If that could not be stored at once, their end is told this way later. */
  readonly outcomes = new Map<string, How>();
  /** From Hero's interrupt until the end of the turn is stored. A request that ends meanwhile was withdrawn. */
  interrupting = false;

  constructor(readonly context: RuntimeContext) {
    this.paths = pathsOf(context.dir);
    this.current = parseCheckpoint(context.checkpoint);
    this.noteFirstSeen();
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

  /** From now on a change throws, so that nothing is removed from the inbox untold. */
  close(): void {
    this.closed = true;
  }

  /** One call at a time, like `readRecords`. */
  async readHooks(): Promise<void> {
    const { cwd } = this.context.session;
    for await (const { arrival, cursor } of readInbox(this.paths, this.current.cursor, cwd)) {
      const change = arrival ? translate(this.current, arrival, cwd) : changeOf(this.current, () => {});
      change.state.cursor = cursor;
      this.commit(change);
    }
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

  private commit({ state, events }: Change): void {
    if (this.closed) throw new Error('The driver is detached.');
    const before = this.current;
    if (events.length === 0 && isDeepStrictEqual(state, before)) return;

    for (const event of events) {
      if (event.kind !== 'request.closed') continue;
      const how = this.interrupting && event.how === 'terminal' ? 'withdrawn' : event.how;
      event.how = this.outcomes.get(event.requestId) ?? how;
    }
    this.context.report(events, state);
    this.current = state;
    this.noteFirstSeen();
    if (state.queuedAt !== before.queuedAt) this.firstSeen.set(QUEUE, performance.now());
    if (events.some(({ kind }) => kind === 'turn.ended')) this.interrupting = false;

    const draft = draftOf(state);
    if (!isDeepStrictEqual(draft, draftOf(before))) this.context.draft(draft);
    for (const event of events) {
      if (event.kind !== 'request.closed') continue;
      this.outcomes.delete(event.requestId);
      if (event.how === 'answered' || event.requestId === before.dialog?.id) continue;
      releaseHook(this.paths, event.requestId).catch((error: unknown) => {
        this.context.log.warn({ err: error }, 'A hook could not be released');
      });
    }
  }

  private noteFirstSeen(): void {
    const { turn, tools, requests, queuedAt } = this.current;
    const ids = [turn, turn?.stop, ...tools, ...requests].flatMap((each) => each?.id ?? []);
    if (queuedAt !== undefined) ids.push(QUEUE);
    this.firstSeen = new Map(ids.map((id) => [id, this.firstSeen.get(id) ?? performance.now()]));
  }
}
