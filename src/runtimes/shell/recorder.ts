import { isDeepStrictEqual } from 'node:util';
import type { Draft } from '../../domain/events.js';
import { SpoolFollower } from '../../host/capture/spool.js';
import { CheckpointCodec } from '../kit/checkpoint.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { type Checkpoint, FORMAT } from './checkpoint.js';
import { TurnTracker } from './turn-tracker.js';

/** Output that makes no events, like a full-screen program's, must not leave the checkpoint behind the ring. */
const REPLAY_BYTES = 256 * 1024;

/** Reports what a shell's spool says, each batch together with the checkpoint that follows it. */
export class SpoolRecorder {
  readonly tracker: TurnTracker;
  readonly follower: SpoolFollower;
  private readonly codec: CheckpointCodec<Checkpoint>;
  private storedOffset: number;
  private mustSave = false;
  private draft?: Draft;

  /** `onChange` is called when the shell has moved to another phase or turn. */
  constructor(
    private readonly context: RuntimeContext,
    checkpoint: Checkpoint,
    onChange: () => void = () => {},
  ) {
    const tracker = new TurnTracker(checkpoint);
    const position = () => `${tracker.state.phase} ${tracker.state.turns}`;

    this.tracker = tracker;
    this.codec = new CheckpointCodec(FORMAT, context.dir);
    this.storedOffset = checkpoint.offset;
    this.follower = new SpoolFollower(
      context.panes.spoolDir,
      checkpoint.offset,
      {
        read: (text) => {
          const before = position();
          tracker.read(text);
          if (position() !== before) queueMicrotask(onChange);
        },
        skipped: (bytes) => tracker.skipped(bytes),
        isUrgent: () => tracker.batch.isUrgent,
        settle: (quietMs) => tracker.settle(quietMs),
        store: (offset) => this.store(offset),
      },
      context.log,
    );
  }

  /** Stores the state now. For changes that reading the spool again would not bring back. */
  save(): void {
    this.mustSave = true;
    this.follower.store();
  }

  private store(offset: number): void {
    const { batch, state } = this.tracker;

    if (batch.events.length > 0 || this.mustSave || offset - this.storedOffset > REPLAY_BYTES) {
      this.context.report(
        batch.events,
        this.codec.encode({ offset, snapshot: this.tracker.snapshot(), state }),
      );
      batch.clear();
      this.storedOffset = offset;
      this.mustSave = false;
    }

    const draft = this.tracker.draft();
    if (!isDeepStrictEqual(draft, this.draft)) this.context.draft(draft);
    this.draft = draft;
  }
}
