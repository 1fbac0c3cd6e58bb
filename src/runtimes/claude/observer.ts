import { randomUUID } from 'node:crypto';
import { type FSWatcher, type WatchListener, watch } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { claudeFolderOf } from '../../config/user-folders.js';
import { SharedRun } from '../../domain/async.js';
import { sha256 } from '../../domain/digest.js';
import type { HoldReason } from '../../domain/events.js';
import type { Pane } from '../../host/tmux/panes.js';
import { dialogRequest } from '../kit/dialogs.js';
import { noteFormatChange } from '../kit/format-change.js';
import { Condition, ExitWatcher } from '../kit/waiting.js';
import { type Activity, ActivityReader, isIdle, noteActivity } from './activity.js';
import type { Change } from './checkpoint.js';
import { findTranscript } from './local.js';
import type { ClaudeRecorder } from './recorder.js';
import { composerOf, dialogOf, offersKeys } from './screen.js';
import { closeDialog, endTurn, followConversation, forgetConversation } from './turns.js';

/** A working TUI redraws all the time, so its output prompts a read this often at most. */
const REDRAW_MS = 200;
/** How long a Stop waits for the pieces that it overtook. On a loaded machine a hook can take seconds to start. */
const PIECES_GRACE_MS = 5000;
const EXIT_DETAIL_LINES = 12;

/** How long a screen must last to be worth relaying. */
const NEW_DIALOG_MS = 700;
const CHANGED_DIALOG_MS = 200;

/** For these a hook is probably on its way, or has just been answered. */
const HOOKED_WAITS = ['permission prompt', 'input needed'];
const HOOKED_DIALOG_MS = 3000;

/** Follows one Claude Code process. Only file events wake it, and it captures the screen only when in doubt. */
export class Observer {
  stopped = false;
  /** Someone at the terminal is typing a shell command. */
  private shellMode = false;
  /** The dialog on the screen, which may not have been relayed yet. */
  private dialog?: { digest: string; firstAt: number; changedAt: number };

  private readonly activities: ActivityReader;
  private readonly reads = new Condition();
  private readonly watchers = new Map<string, FSWatcher>();
  private readonly exit: ExitWatcher;
  private readonly reading = new SharedRun(async () => (this.stopped ? undefined : this.readOnce()));
  private timer?: NodeJS.Timeout;
  private screenChanged = true;
  private redrawn = false;
  private lookRequested = false;
  private readyEmitted = false;
  private lastObstacles = '';

  constructor(
    private readonly recorder: ClaudeRecorder,
    readonly pane: Pane,
  ) {
    this.activities = new ActivityReader(pane);
    this.exit = new ExitWatcher(pane, () => this.readSoon());
    this.readSoon();
  }

  get activity(): Activity | undefined {
    return this.activities.current;
  }

  hold(): HoldReason | undefined {
    const { phase, requests } = this.recorder.state;
    if (this.stopped || this.exit.code !== undefined) return 'starting';
    if (requests.length > 0 || this.recorder.state.dialog) return 'request';
    if (phase !== 'ready') return 'starting';
    if (this.dialog || this.activity?.status === 'waiting') return 'request';
    return this.shellMode || this.recorder.state.turn?.stop ? 'busy' : undefined;
  }

  /** Resolves after a read that began after this call. */
  read(): Promise<void> {
    return this.reading.request();
  }

  /** Reads the screen too. */
  look(): void {
    this.lookRequested = true;
    this.readSoon();
  }

  /** Whether `isSo` came true in time, while the process lived. */
  async until(isSo: () => boolean, timeoutMs: number): Promise<boolean> {
    await this.reads.wait(() => isSo() || this.stopped, timeoutMs);
    // After a sleep the timer may fire before the file event.
    if (!isSo()) await this.read();
    return isSo();
  }

  async stop(): Promise<void> {
    this.halt();
    await this.reading.idle();
  }

  private halt(): void {
    this.stopped = true;
    this.exit.stop();
    clearTimeout(this.timer);
    for (const watcher of this.watchers.values()) watcher.close();
    this.reads.notify();
  }

  private readSoon(): void {
    this.read().catch((error: unknown) => {
      if (!this.stopped) this.recorder.context.log.warn({ err: error }, 'Claude Code could not be read');
    });
  }

  private readLater(): void {
    if (this.stopped) return;
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.readSoon();
    }, REDRAW_MS);
  }

  /** A path that cannot be watched yet is tried again at the next read. */
  private watch(path: string, listener: WatchListener<string>): void {
    if (this.watchers.has(path) || this.stopped) return;
    try {
      const watcher = watch(path, listener).on('error', () => this.watchers.delete(path));
      this.watchers.set(path, watcher);
    } catch (error) {
      this.recorder.context.log.debug({ err: error, path }, 'A path could not be watched');
    }
  }

  private async readOnce(): Promise<void> {
    try {
      await this.readAll();
    } catch (error) {
      // On a full disk nothing can be stored, and an interrupt still has to know what Claude Code is doing.
      await this.refreshActivity(true).catch(() => {});
      throw error;
    } finally {
      this.reads.notify();
    }
  }

  private async readAll(): Promise<void> {
    const { recorder } = this;
    const exitCode = this.exit.code;
    this.watch(recorder.paths.inbox, (_event, name) => {
      // The inbox's other files say nothing until one of these two changes.
      const { inbox, order, usage } = recorder.paths;
      if (!name || [order, usage].includes(join(inbox, name))) this.readSoon();
    });
    this.watch(recorder.context.panes.spoolDir, () => {
      this.screenChanged = this.redrawn = true;
      this.readLater();
    });

    await recorder.readHooks();
    await recorder.readRecords();
    this.limitWaitForPieces(exitCode !== undefined);
    if (exitCode !== undefined) return this.emitExit(exitCode);
    await this.readActivity();
    await this.readScreen();

    if (recorder.state.phase === 'ready' && !this.readyEmitted) {
      recorder.commit(({ emit }) => emit({ kind: 'ready' }));
      this.readyEmitted = true;
    }

    const { tools, turn } = recorder.state;
    const isBusyWithoutTurn = this.activity?.status === 'busy' && !turn;
    const obstacles = [this.hold(), isBusyWithoutTurn, ...tools.map(({ id }) => id)].join();
    if (obstacles !== this.lastObstacles && !this.hold()) recorder.context.wake();
    this.lastObstacles = obstacles;
  }

  private limitWaitForPieces(exited: boolean): void {
    const stop = this.recorder.state.turn?.stop;
    if (!stop) return;
    if (!exited && performance.now() - this.recorder.seenAt(stop.id) < PIECES_GRACE_MS) this.readLater();
    else this.recorder.commit((change) => endTurn(change, { outcome: 'done' }));
  }

  private async refreshActivity(mayBeWorking: boolean): Promise<void> {
    const { state, context } = this.recorder;
    if (!state.pid) return;
    const path = join(claudeFolderOf(context.env), 'sessions', `${state.pid}.json`);
    this.watch(path, () => this.readSoon());

    const before = this.activity;
    const mayCapture = mayBeWorking || this.redrawn || !isIdle(before);
    this.redrawn = false;
    await this.activities.read(path, mayCapture);
    if (this.activity?.status !== before?.status) this.screenChanged = true;
    if (this.activities.isInDoubt) this.readLater();
  }

  private async readActivity(): Promise<void> {
    const { recorder, activities } = this;
    const hasOpenWork = () => recorder.state.turn !== undefined || recorder.state.requests.length > 0;
    const before = this.activity;
    await this.refreshActivity(hasOpenWork());
    const { activity } = this;
    if (activities.hasChangedFormat && recorder.state.phase === 'ready')
      recorder.commit((change) => noteFormatChange(change, 'Claude Code', 'its status file'));
    if (!activity) return;

    await recorder.readHooks();
    const { statusUpdatedAt } = activity;
    if (before && statusUpdatedAt < before.statusUpdatedAt) {
      // The clock was set back. What is open began before this status.
      recorder.commit(({ state }) => {
        if (state.turn) state.turn.startedAt = Math.min(state.turn.startedAt, statusUpdatedAt);
        for (const request of state.requests) request.at = Math.min(request.at, statusUpdatedAt - 1);
      });
    }
    if (recorder.state.hasGap) await this.closeGap(activity);
    if (!hasOpenWork()) return;

    const { turn, requests } = recorder.state;
    const newest = Math.max(...[turn ?? [], requests].flat().map(({ id }) => recorder.seenAt(id)));
    if (activities.hasStood(newest)) recorder.commit((change) => noteActivity(change, activity));
    else this.readLater();
  }

  /** Starts the turn that began in the gap, if it still runs, so that it can be seen and interrupted. */
  private async closeGap(activity: Activity): Promise<void> {
    const { recorder } = this;
    const id = activity.sessionId;
    const isNew = id !== undefined && id !== recorder.state.conversation?.id;
    const found = isNew && { id, transcript: await findTranscript(recorder.context, id) };
    recorder.commit((change) => {
      const { state, emit } = change;
      if (found) followConversation(change, found);
      state.hasGap = undefined;
      if (state.turn || isIdle(activity) || activity.waitingFor === 'dialog open') return;
      state.turn = { id: randomUUID(), startedAt: 0, unfinished: [], hasGap: true };
      emit({ kind: 'turn.started', turnId: state.turn.id });
    });
    if (found) await recorder.readRecords();
  }

  private async readScreen(): Promise<void> {
    const { recorder } = this;
    if (recorder.state.requests.length > 0) {
      this.dialog = undefined;
      return;
    }
    if (!this.lookRequested && !(this.hold() && this.screenChanged)) return;

    this.lookRequested = this.screenChanged = false;
    const screen = await this.pane.screen({ escapes: true });
    const composer = composerOf(screen);
    this.shellMode = composer?.mode === 'shell';

    if (await this.relayDialog(screen)) {
      this.screenChanged = true;
      this.readLater();
    }
    // Text pasted between SessionStart and the first composer is split at its newlines.
    if (composer && recorder.state.phase === 'started') recorder.set({ phase: 'ready' });
  }

  /** Turns what only the screen shows into a `dialog` request. True if the screen should be looked at again shortly. */
  private async relayDialog(screen: string): Promise<boolean> {
    const { recorder, activity } = this;
    // Only keys close or change a real dialog.
    const close = (change: Change) =>
      closeDialog(change, change.state.dialog?.isPassive ? 'withdrawn' : 'terminal');

    const text = activity?.status === 'waiting' || !composerOf(screen) ? dialogOf(screen) : '';
    if (!text) {
      this.dialog = undefined;
      recorder.commit(close);
      return false;
    }

    // A ticking clock or a spinner does not make it another dialog.
    const digest = sha256(text.replace(/\b[\d.]+[hms]\b|[·✢✳✶✻✽*●⏺\s]/g, ''));
    const now = performance.now();
    if (this.dialog?.digest !== digest)
      this.dialog = { digest, firstAt: this.dialog?.firstAt ?? now, changedAt: now };

    const open = recorder.state.dialog;
    if (open?.digest === digest) return false;
    // The status file can lag behind the screen, so a tool under way counts too.
    const isHooked = HOOKED_WAITS.includes(activity?.waitingFor ?? '') || recorder.state.tools.length > 0;
    const patience = isHooked ? HOOKED_DIALOG_MS : NEW_DIALOG_MS;
    if (open ? now - this.dialog.changedAt < CHANGED_DIALOG_MS : now - this.dialog.firstAt < patience)
      return true;

    const id = `dialog-${randomUUID()}`;
    // If this fails, the dialog is still worth relaying.
    await writeFile(recorder.paths.lastDialog, id, { mode: 0o600 }).catch(() => {});
    recorder.commit((change) => {
      close(change);
      change.state.dialog = { id, digest, isPassive: activity?.status !== 'waiting' && !offersKeys(text) };
      change.emit({ kind: 'request.opened', requestId: id, request: dialogRequest(text) });
    });
    return false;
  }

  private async emitExit(code: number): Promise<void> {
    const hadStarted = this.recorder.state.phase === 'ready';
    const crashed = code > 128 || (code !== 0 && hadStarted);
    const detail = hadStarted ? undefined : await this.exit.lastLines(EXIT_DETAIL_LINES, 50);

    this.recorder.commit((change) => {
      // Otherwise every later launch would fail in the same way.
      const cannotResume = detail?.includes('No conversation found') ?? false;
      if (cannotResume) forgetConversation(change);
      change.emit({ kind: 'exited', code, crashed: crashed || cannotResume, detail });
    });
    this.halt();
  }
}
