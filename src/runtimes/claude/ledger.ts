import { isDeepStrictEqual } from 'node:util';
import type { RuntimeContext } from '../runtime.js';
import { releaseHook } from './answers.js';
import { type Change, type Checkpoint, changeOf, parseCheckpoint } from './checkpoint.js';
import { readInbox } from './inbox.js';
import { type Paths, pathsOf } from './paths.js';
import { noteTranscript, TRANSCRIPT_CHUNK_BYTES } from './transcript.js';
import { translate } from './translate.js';
import { draftOf } from './turns.js';
import { readJson, readLines } from './untrusted-file.js';
import { noteUsage, statusLineSchema } from './usage.js';

/** Holds the checkpoint, which moves on only when the session manager has stored it with its events. */
export class Ledger {
  readonly paths: Paths;
  private current: Checkpoint;
  private closed = false;

  constructor(readonly context: RuntimeContext) {
    this.paths = pathsOf(context.dir);
    this.current = parseCheckpoint(context.checkpoint);
  }

  get state(): Checkpoint {
    return this.current;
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

    this.context.report(events, state);
    this.current = state;

    const draft = draftOf(state);
    if (!isDeepStrictEqual(draft, draftOf(before))) this.context.draft(draft);
    for (const event of events) {
      if (
        event.kind !== 'request.closed' ||
        event.how !== 'terminal' ||
        event.requestId === before.dialog?.id
      )
        continue;
      releaseHook(this.paths, event.requestId).catch((error: unknown) => {
        this.context.log.warn({ err: error }, 'A hook could not be released');
      });
    }
  }
}
