import { unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Draft } from '../../domain/events.js';
import { readJson, readLines } from '../../host/files/untrusted-file.js';
import { CheckpointCodec } from '../kit/checkpoint.js';
import { noteFormatChange } from '../kit/format-change.js';
import { Recorder } from '../kit/recorder.js';
import { type ClosedHow, type RuntimeContext, type RuntimeEvent, warning } from '../kit/runtime.js';
import { type Change, type Checkpoint, emptyCheckpoint, FORMAT } from './checkpoint.js';
import { isFormForTerminal } from './forms.js';
import { type Entry, type Paths, pathsOf, readInbox, releaseHook } from './inbox.js';
import { findAuthor } from './prompt-author.js';
import { awaitDequeues, type Dequeue, followsDequeue } from './prompt-queue.js';
import { noteTranscript, noteUsage, statusLineSchema, TRANSCRIPT_CHUNK_BYTES } from './transcript.js';
import { translate } from './translate.js';
import { draftOf } from './turns.js';

/**
 * Reads Claude Code's hooks and transcript into the state. The state runs ahead of the stored checkpoint only by what
 * a restart would find again, such as the pieces of a message, whose files stay until then.
 */
export class ClaudeRecorder extends Recorder<Checkpoint> {
  readonly paths: Paths;
  /** There was a stored checkpoint, and it could not be read. */
  readonly isDamaged: boolean;
  /** Requests that Hero has settled itself. If that could not be stored at once, their end is reported this way later. */
  readonly outcomes = new Map<string, ClosedHow>();
  /** From Hero's interrupt until the end of the turn is stored. A request that ends meanwhile was withdrawn. */
  interrupting = false;
  /** Hooks were found missing since this recorder was made. */
  hasSeenGap = false;

  private firstSeen = new Map<string, number>();
  private draft?: Draft;
  /** The names of inbox files that can go at the next store. */
  private spentFiles: string[] = [];
  private removal = Promise.resolve();

  constructor(context: RuntimeContext) {
    const codec = new CheckpointCodec(FORMAT, context.dir);
    const stored = codec.decode(context.checkpoint);
    super(context, codec, stored ?? emptyCheckpoint());
    this.paths = pathsOf(context.dir);
    this.isDamaged = !stored && context.checkpoint !== undefined;
    this.changed();
  }

  /**
   * When this daemon first saw a turn, Stop, tool or request, or a `queuedAt`, by the monotonic clock.
   * Waits count from this: the times in the checkpoint are the machine's, which can jump.
   */
  seenAt(id: string): number {
    return this.firstSeen.get(id) ?? Number.NEGATIVE_INFINITY;
  }

  /** One call at a time, like `readRecords`. */
  async readHooks(): Promise<void> {
    const { cwd } = this.context.session;
    for await (const { cursor, entry } of readInbox(this.paths, this.current.cursor, cwd)) {
      const hook = entry?.arrival?.hook;
      const dequeues = hook && followsDequeue(this.current, hook) ? await awaitDequeues(this.current) : [];
      if (entry?.arrival) entry.arrival.author = await findAuthor(this.current, entry.arrival);
      if (entry && (await isFormForTerminal(entry, this.context))) {
        await releaseHook(this.paths, entry.id);
        entry.arrival = undefined;
      }
      this.take(cursor, entry, dequeues);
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
      // What came before an interrupt must be reported before it.
      await this.readHooks();
      if (this.current.conversation?.id === id) this.commit((change) => noteTranscript(change, lines));
    }

    const given = await readJson(z.unknown(), this.paths.usage);
    const line = statusLineSchema.safeParse(given).data;
    this.commit((change) => {
      if (given && !line) noteFormatChange(change, 'Claude Code', 'its model and cost');
      noteUsage(change, line);
    });
  }

  private take(cursor: number, entry: Entry | undefined, dequeues: Dequeue[]): void {
    // A hook can outlive its Claude Code, and must not be taken for the next one's.
    const isStale =
      entry?.claudePid === this.current.formerPid && entry?.arrival?.hook.hook_event_name !== 'SessionStart';
    const { arrival, fault, changedHook } = isStale ? {} : (entry ?? {});

    const change = this.prepare((change) => {
      change.state.cursor = cursor;
      if (arrival) translate(change, arrival, this.context.session.cwd, dequeues, this.context.policy);
      if (changedHook) noteFormatChange(change, 'Claude Code', `a \`${changedHook}\` hook`);
      if (entry && fault) noteGap(change, fault, entry.claudePid);
    });
    this.hasSeenGap ||= fault !== undefined;

    // An open request keeps its file, from which a restored database learns of it again.
    const isKept = !entry || change.state.requests.some(({ id }) => id === entry.id);
    const files = isKept ? [] : [entry.id];
    const isPiece =
      arrival?.hook.hook_event_name === 'MessageDisplay' && !!change.state.turn?.unfinished.length;
    if (change.events.length > 0 || !(isPiece || fault === 'missing')) this.store(change, files);
    else {
      this.spentFiles.push(...files);
      this.current = change.state;
      this.changed();
    }
  }

  protected override store(change: Change, spentFiles: string[] = []): RuntimeEvent[] | undefined {
    const events = super.store(change);
    if (!events) return undefined;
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
    const names = [...this.spentFiles.splice(0), ...spentFiles, ...hooked.map(({ requestId }) => requestId)];
    this.removal = this.removal.then(async () => {
      for (const name of names) await unlink(join(this.paths.inbox, name)).catch(() => {});
    });
    return events;
  }

  protected outcomeOf(requestId: string, reported: ClosedHow): ClosedHow {
    return (
      this.outcomes.get(requestId) ?? (this.interrupting && reported === 'terminal' ? 'withdrawn' : reported)
    );
  }

  /** A list of pieces is replaced and never edited, so a long answer need not be copied for each piece. */
  protected override copy(state: Checkpoint): Checkpoint {
    const { turn } = state;
    const copy: Checkpoint = structuredClone(turn ? { ...state, turn: { ...turn, unfinished: [] } } : state);
    if (turn && copy.turn) copy.turn.unfinished = turn.unfinished.map((message) => ({ ...message }));
    return copy;
  }

  protected override changed(): void {
    const { turn, tools, requests, queuedAt } = this.current;
    const ids = [turn, turn?.stop, ...tools, ...requests].flatMap((each) => each?.id ?? []);
    if (queuedAt !== undefined) ids.push(`${queuedAt}`);
    this.firstSeen = new Map(ids.map((id) => [id, this.firstSeen.get(id) ?? performance.now()]));
  }

  private showDraft(): void {
    const draft = draftOf(this.current);
    if (!this.closed && !isDeepStrictEqual(draft, this.draft)) this.context.draft(draft);
    this.draft = draft;
  }
}

/**
 * A hook's file is removed once its events are stored. A database that was restored from a backup, or that lost its
 * last moments, therefore finds hooks missing. Claude Code's status file and transcript then say where it stands.
 */
function noteGap({ state, emit }: Change, fault: 'missing' | 'unreadable', claudePid: number): void {
  if (fault === 'missing') {
    // It may have been the SessionStart.
    state.pid = claudePid;
    if (state.phase === 'launched') state.phase = 'started';
  } else if (state.turn && !state.turn.hasGap) {
    // Hooks that an earlier release installed leave an empty file on a full disk.
    emit(warning('Part of this turn was not recorded, most likely on a full disk. `!screen` shows it.'));
  }
  state.hasGap = true;
  if (state.turn) state.turn.hasGap = true;
}
