import { execFile } from 'node:child_process';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual, promisify } from 'node:util';
import { succeeds } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import type { Draft, HoldReason } from '../../domain/events.js';
import { NO_PROGRAM } from '../../domain/terminal.js';
import { withoutControls } from '../../domain/text.js';
import { SpoolFollower } from '../../host/capture/spool.js';
import { prepareSocketFolder, TempLinks } from '../../host/sandbox/temp-folders.js';
import { type Foreground, innerForeground } from '../../host/sandbox/terminal/confine.js';
import type { Pane } from '../../host/tmux/panes.js';
import { CheckpointCodec } from '../kit/checkpoint.js';
import { checkChannels } from '../kit/checks.js';
import type { Driver, Input, Receipt, RuntimeContext, RuntimeEvent } from '../kit/runtime.js';
import { Condition, ExitWatcher } from '../kit/waiting.js';
import { type Checkpoint, FORMAT, type ShellState, shellDir } from './checkpoint.js';
import { QuestionWatcher } from './questions.js';
import { runLine, SET_ASIDE_KEY, TurnTracker, UNFINISHED_COMMAND } from './turn-tracker.js';

/** A reply waits for a command younger than this: it is far more likely the next command than input. */
const YOUNG_MS = 1000;
/** A prompt counts as waiting once it has stood this long. */
const STEADY_MS = 200;
const START_DEADLINE_MS = 20_000;

/** Output that makes no events, like a full-screen program's, must not leave the checkpoint behind the ring. */
const REPLAY_BYTES = 256 * 1024;

const IS_MAC = process.platform === 'darwin';

/** In line mode the kernel drops whatever a line has beyond this, and tells nobody. */
const LONGEST_LINE_BYTES = IS_MAC ? 1023 : 4095;

/** The shell is gone. The input waits for the next one. */
const GONE: Receipt = { status: 'held', why: 'starting' };

const tokenOf = (inputId: number) => `input-${inputId}`;

export class ShellDriver implements Driver {
  private readonly recorder: SpoolRecorder;
  private readonly tracker: TurnTracker;
  private readonly follower: SpoolFollower;
  private readonly state: ShellState;
  private readonly changes = new Condition();
  private readonly questions: QuestionWatcher;
  private readonly exit: ExitWatcher;
  private readonly links: TempLinks;
  private wakeTimer?: NodeJS.Timeout;
  private readonly createdAt = performance.now();
  private changedAt = 0;
  /** Whether a reply has been typed at the prompt, and has not started yet. */
  private submitted = false;
  private interruptAtStart = false;
  private exitEmitted = false;
  private detached = false;

  constructor(
    private readonly context: RuntimeContext,
    private readonly pane: Pane,
    checkpoint: Checkpoint,
    /** Sent with the first report. */
    events: RuntimeEvent[] = [],
  ) {
    this.recorder = new SpoolRecorder(
      context,
      checkpoint,
      () => this.changed(),
      () => this.questions.look(),
    );
    this.tracker = this.recorder.tracker;
    this.follower = this.recorder.follower;
    this.state = this.tracker.state;
    this.questions = new QuestionWatcher(this.tracker, context.session.awaitsReply, () =>
      this.saveWhenPossible(),
    );
    for (const event of events) this.tracker.batch.add(event);
    if (this.state.phase !== 'starting') this.tracker.batch.add({ kind: 'ready' });

    const id = this.tracker.unconfirmedInput;
    if (id !== undefined) this.confirmFed(pane.hasTaken(tokenOf(id))).catch(() => {});

    this.follower.watch();
    this.questions.look();
    this.links = new TempLinks(context.policy, prepareSocketFolder);
    this.exit = new ExitWatcher(pane, () => {
      this.read().catch((err) => context.log.warn({ err }, 'could not report the exit of the shell'));
    });
  }

  hold(): HoldReason | undefined {
    const { phase } = this.state;
    if (phase === 'starting' || this.exit.code !== undefined) return 'starting';
    if (phase === 'drawing' || phase === 'finished') return 'busy';

    const waitMs = this.waitMs();
    if (waitMs <= 0) return undefined;
    clearTimeout(this.wakeTimer);
    if (!this.detached) this.wakeTimer = setTimeout(() => this.context.wake(), Math.ceil(waitMs));
    return 'busy';
  }

  async send(input: Input): Promise<Receipt> {
    await this.catchUp();
    const earlier = input.maybeSent ? await this.earlierReceipt(input) : undefined;
    if (earlier) return earlier;

    this.assertAttached();
    const why = this.hold();
    if (why) return { status: 'held', why };
    if (this.state.phase === 'more') return { status: 'refused', why: UNFINISHED_COMMAND };
    if (this.state.phase === 'prompt' && input.asKeys) return { status: 'refused', why: NO_PROGRAM };

    const text = withoutControls(input.text.replace(/\r\n?/g, '\n'));
    return this.state.phase === 'prompt' ? this.run({ ...input, text }) : this.feed({ ...input, text });
  }

  async interrupt(): Promise<void> {
    if (!(await this.hasWorkToInterrupt())) {
      // At the prompt, Ctrl-C would only throw away what someone is typing.
      this.interruptAtStart = this.submitted;
      return;
    }

    // On a full disk this turn may have ended long ago. The exit code then tells which one was interrupted.
    if (this.state.turn && !this.follower.isStalled) this.state.turn.interrupted = true;
    await this.pane.press(['C-c']);
    await this.follower.dropBacklog();
    this.saveWhenPossible();
  }

  async catchUp(): Promise<void> {
    await Promise.all([this.read(), this.links.tryRestore()]);
  }

  checkChannels(): Promise<string[]> {
    const { context, pane, links } = this;
    const channels = { pane, links, folder: shellDir(context), read: () => this.read() };
    return checkChannels(context, { ...channels, output: "The shell's output" });
  }

  /** A prompt that is drawn again brings its marks with it, and those end the turn. */
  async captureRestarted(): Promise<void> {
    const isCurrent = await succeeds(this.read());
    const seemsIdle = this.state.phase === 'prompt' || this.state.phase === 'more';
    if (await this.isAtPrompt()) {
      if (!isCurrent || !seemsIdle) await this.pane.press(['C-l']);
    } else if (isCurrent && this.state.phase === 'prompt' && !this.submitted) {
      // A command started in the gap.
      this.state.phase = 'running';
      this.saveWhenPossible();
    }
  }

  async detach(): Promise<void> {
    this.detached = true;
    this.exit.stop();
    this.questions.stop();
    clearTimeout(this.wakeTimer);
    this.changes.notify();
    await Promise.all([this.follower.stop(), this.links.stop()]);
  }

  private async read(): Promise<void> {
    const exitCode = this.exit.code;
    await this.follower.catchUp();
    if (exitCode === undefined || this.exitEmitted) return;

    this.exitEmitted = true;
    this.tracker.exited(exitCode);
    this.changes.notify();
    this.follower.store();
  }

  private async hasWorkToInterrupt(): Promise<boolean> {
    const isCurrent = this.state.phase === 'running' ? !this.follower.isStalled : await succeeds(this.read());
    // On a full disk the phase is out of date, and only the terminal knows.
    if (!isCurrent || (this.state.phase !== 'running' && !(await this.pane.status())?.piped))
      return !(await this.isAtPrompt());

    const { phase } = this.state;
    // A prompt hook can hang too.
    const isStuck = phase === 'finished' && performance.now() - this.changedAt > YOUNG_MS;
    return phase === 'running' || phase === 'more' || phase === 'starting' || isStuck;
  }

  private saveWhenPossible(): void {
    try {
      this.recorder.save();
    } catch (err) {
      this.context.log.warn({ err }, 'could not store the state of the shell; it is kept for the next try');
    }
  }

  /** Asks the terminal, and not the spool. */
  private async isAtPrompt(): Promise<boolean> {
    const foreground = await this.foreground();
    if (!foreground || !/^(ba|z)sh$/.test(foreground.command)) return false;
    // The line editors of bash and zsh take Ctrl-V away from the terminal. A `read` of single keys does not.
    return /lnext = <undef>/.test(await settingsOf(foreground.tty));
  }

  private changed(): void {
    if (this.detached) return;
    this.changedAt = performance.now();
    this.changes.notify();
    if (this.state.phase !== 'drawing' && this.state.phase !== 'finished') this.context.wake();
  }

  /** A turn that began under an earlier daemon may be only as old as this driver. */
  private get turnAgeMs(): number {
    if (!this.state.turn) return Number.POSITIVE_INFINITY;
    return performance.now() - (this.tracker.turnStartedAt ?? this.createdAt);
  }

  /** How long until it is worth asking again whether input can go in; nothing if it can now. */
  private waitMs(): number {
    if (this.state.phase !== 'running') {
      // What the last program left unread is about to run.
      return this.state.fedLines.length > 0 ? this.changedAt + STEADY_MS - performance.now() : 0;
    }
    const asks = this.tracker.terminal.invitesInput && this.follower.quietMs >= STEADY_MS;
    return asks ? 0 : Math.min(YOUNG_MS - this.turnAgeMs, STEADY_MS / 2);
  }

  /** The receipt for an input that an earlier daemon did send. */
  private async earlierReceipt(input: Input): Promise<Receipt | undefined> {
    const { lastReply, lastFed, launch } = this.state;
    const wasTyped = lastReply === input.id || (await this.confirmFed(this.pane.hasTaken(tokenOf(input.id))));
    if (wasTyped) return { status: 'accepted' };
    if (wasTyped === false && (lastFed?.inputId !== input.id || lastFed.launch === launch)) return undefined;
    return {
      status: 'uncertain',
      why: 'The program that this was for has ended, and may or may not have read it.',
    };
  }

  /** Runs a reply as a command. */
  private async run(input: Input): Promise<Receipt> {
    const file = join(shellDir(this.context), `reply-${input.id}`);
    this.submitted = true;
    try {
      await writeFile(file, input.text, { mode: 0o600 });
      const submission = {
        token: tokenOf(input.id),
        keysBefore: [SET_ASIDE_KEY],
        pastes: [runLine(input.id)],
      };
      const outcome = await this.pane.submit(submission);
      if (outcome === 'dead') return GONE;

      if (outcome === 'sent' && !(await this.awaitStart(input))) {
        return {
          status: 'uncertain',
          why: 'The shell has not started this command. `!screen` shows what it is doing.',
        };
      }
      if (this.interruptAtStart) await this.interrupt();
      await rm(file, { force: true });
      return { status: 'accepted' };
    } finally {
      this.submitted = false;
      this.interruptAtStart = false;
    }
  }

  private async awaitStart(input: Input): Promise<boolean> {
    const hasStarted = () => this.state.lastReply === input.id;
    await this.changes.wait(() => hasStarted() || this.exitEmitted || this.detached, START_DEADLINE_MS);
    if (hasStarted() || this.exitEmitted) return hasStarted();
    this.assertAttached();
    await this.read();
    return hasStarted();
  }

  /** Types a reply into the program that is running. */
  private async feed(input: Input): Promise<Receipt> {
    const { turns } = this.state;
    const foreground = await this.foreground();
    if (!foreground) return GONE;
    const mode = await ttyMode(foreground.tty);

    this.assertAttached();
    if (this.state.phase !== 'running' || this.state.turns !== turns) return this.send(input);

    // Also if it is refused: the question is then reported again, and the session still needs its owner.
    this.questions.answered();
    if (mode === 'password') {
      return {
        status: 'refused',
        secret: true,
        why: 'The program is asking for a password, and Hero does not pass those on. Type it at the terminal (`hero attach`), or `!interrupt`. If your message held one, delete it.',
      };
    }
    if (
      mode === 'lines' &&
      input.text.split('\n').some((line) => Buffer.byteLength(line) > LONGEST_LINE_BYTES)
    ) {
      return {
        status: 'refused',
        why: `The running program can take lines of at most ${LONGEST_LINE_BYTES} bytes. Send shorter lines, or have it read a file.`,
      };
    }

    const isYoung = this.tracker.turnStartedAt !== undefined && this.turnAgeMs < YOUNG_MS;
    const { isFullScreen } = this.tracker.terminal;
    const program = isYoung ? undefined : foreground.command;
    this.tracker.feeding(input.id, input.text);
    this.recorder.save();
    const submitting = this.pane.submit({
      token: tokenOf(input.id),
      pastes: input.text === '' ? [] : [input.text],
      asKeys: isFullScreen || input.asKeys,
      submitKeys: input.asKeys ? [] : undefined,
    });
    const wasTyped = await this.confirmFed(submitting.then((outcome) => outcome !== 'dead'));
    return wasTyped ? { status: 'accepted', program } : GONE;
  }

  /** Reports `input.read` if `check` finds the reply typed. The spool waits, so that the program's answer comes later. */
  private confirmFed(check: Promise<boolean | undefined>): Promise<boolean | undefined> {
    const confirm = (wasTyped: boolean | undefined) => {
      if (wasTyped) {
        this.tracker.confirmFed();
        this.saveWhenPossible();
      }
      return wasTyped;
    };
    return this.follower.pauseDuring(check.then(confirm));
  }

  private async foreground(): Promise<Foreground | undefined> {
    const status = await this.pane.status();
    if (!status || status.dead) return undefined;
    return this.context.session.confined ? innerForeground(status) : status;
  }

  private assertAttached(): void {
    if (this.detached) throw new HeroError('unavailable', 'Hero has stopped watching this shell.');
  }
}

/** Reports what a shell's spool says, each batch together with the checkpoint that follows it. */
export class SpoolRecorder {
  readonly tracker: TurnTracker;
  readonly follower: SpoolFollower;
  private readonly codec: CheckpointCodec<Checkpoint>;
  private storedOffset: number;
  private mustSave = false;
  private draft?: Draft;

  /** `onChange` is called when the shell has moved to another phase or turn, and `onDraft` when its open lines change. */
  constructor(
    private readonly context: RuntimeContext,
    checkpoint: Checkpoint,
    onChange: () => void = () => {},
    private readonly onDraft: () => void = () => {},
  ) {
    const tracker = new TurnTracker(checkpoint.state, checkpoint.snapshot);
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
    if (isDeepStrictEqual(draft, this.draft)) return;
    this.context.draft(draft);
    this.draft = draft;
    this.onDraft();
  }
}

/**
 * How the program on a terminal reads. Whole lines with the echo off are how passwords are asked for. With `keys` it
 * reads each key itself, so a password prompt of that kind cannot be told from an editor.
 */
async function ttyMode(tty: string): Promise<'lines' | 'password' | 'keys'> {
  const flags = (await settingsOf(tty)).split(/\s+/);
  if (flags.includes('-icanon')) return 'keys';
  return flags.includes('-echo') ? 'password' : 'lines';
}

async function settingsOf(tty: string): Promise<string> {
  const { stdout } = await promisify(execFile)('stty', [IS_MAC ? '-f' : '-F', tty, '-a'], {
    timeout: 10_000,
  });
  return stdout;
}
