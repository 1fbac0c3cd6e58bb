import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ZodError } from 'zod';
import { HeroError } from '../../domain/errors.js';
import type { HoldReason } from '../../domain/events.js';
import type { Answer } from '../../domain/request.js';
import type { Pane } from '../../host/tmux/panes.js';
import { detachedError } from '../kit/recorder.js';
import type { ActionOutcome, AgentCommand, Driver, Input, Receipt } from '../kit/runtime.js';
import { Condition, ExitWatcher } from '../kit/waiting.js';
import type { CodexRecorder } from './checkpoint.js';
import { listCommands, runCommand } from './commands.js';
import { Connection, SocketGone, socketOf } from './connection.js';
import { Conversation } from './conversation.js';
import { CLIENT_PREFIX } from './outbox.js';
import { Terminal } from './terminal.js';

/** How often the screen is read while the TUI starts, and how long it gets to draw a dialog or react to a key. */
const STARTING_POLL_MS = 100;
const REDRAW_MS = 400;

/** How long an action waits for a turn that Codex has taken to show. After that it is held, as if the turn ran. */
const TURN_SHOWS_MS = 10_000;
const TURN_SHOWS_POLL_MS = 50;
/** A compaction is one model call, over the whole conversation. */
const COMPACTION_MINUTES = 10;
const CHANNEL_CHECK_MS = 3000;

const EXIT_DETAIL_LINES = 15;
const SIGTERM_EXIT_CODE = 143;

const SOCKET_GONE = "Codex's socket is gone, as happens when the temp folder is cleaned";

interface Exit {
  of: ExitWatcher;
  code: number;
  crashed: boolean;
  reason?: string;
}

/** Watches the two processes and keeps a connection. All its work runs in one queue, so none of it overlaps. */
export class CodexDriver implements Driver {
  readonly terminal: Terminal;
  private readonly server: ExitWatcher;
  private readonly progress = new Condition();
  private readonly queue = pLimit(1);
  private connection: Connection | undefined;
  /** Set only while it is up to date with the server. */
  private conversation: Conversation | undefined;
  private lookTimer: NodeJS.Timeout | undefined;
  private compactionTimer: NodeJS.Timeout | undefined;
  private exit: Exit | undefined;
  private syncQueued = false;
  private heartbeatDue = false;
  private ready = false;
  private stopped = false;
  /** An input or an action was turned down that `hold` had no reason to hold. */
  private wakeOwed = false;
  private lastHold: HoldReason | undefined = 'starting';

  constructor(
    private readonly recorder: CodexRecorder,
    server: Pane,
  ) {
    this.terminal = new Terminal(recorder, (of, code) => this.exited(of, code, code !== 0));
    this.server = new ExitWatcher(server, (code) => this.exited(this.server, code, true));
  }

  /** Reads up to now, and opens the TUI if there is none. */
  start(): Promise<void> {
    return this.act(async () => {});
  }

  hold(): HoldReason | undefined {
    const { requests, terminal } = this.recorder.state;
    if (requests.length > 0) return 'request';
    if (!this.ready || terminal !== 'up' || this.exit) return 'starting';
    if (!this.conversation || this.conversation.outbox.isBlocked) return 'busy';
    return this.conversation.requests.needTerminal ? 'request' : undefined;
  }

  send({ id, text, maybeSent, command }: Input): Promise<Receipt> {
    return this.inOrder(async () => {
      const clientId = `${CLIENT_PREFIX}${id}`;
      const conversation = await this.upToDate().catch((error: unknown) => {
        // Without the history, there is no telling that nothing was sent.
        if (maybeSent || this.stopped) throw error;
      });
      if (!conversation) return { status: 'held', why: 'busy' };
      // A restored database may offer an input as new that was sent long ago.
      if (conversation.outbox.has(clientId)) return { status: 'accepted' };
      if (this.recorder.sent.has(clientId)) {
        const why =
          'Hero has sent this once, and lost the record of what came of it. Check before you send it again.';
        return { status: 'uncertain', why };
      }

      const why = this.hold();
      if (why) return { status: 'held', why };
      const receipt = command
        ? await runCommand(conversation, this.recorder, clientId, command)
        : await conversation.outbox.send(conversation.connection, clientId, text);
      this.wakeOwed = receipt.status === 'held';
      return receipt;
    });
  }

  commands(): Promise<AgentCommand[]> {
    return this.act(({ connection }) => listCommands(connection, this.recorder.context.env));
  }

  interrupt(): Promise<void> {
    return this.act(async (conversation) => {
      if (this.recorder.state.requests.some(({ source }) => source === 'plan'))
        await this.terminal.dismissPlan();
      await conversation.interrupt();
    });
  }

  answer(requestId: string, answer: Answer): Promise<'applied' | 'gone'> {
    return this.act(async (conversation) => {
      const request = this.recorder.state.requests.find(({ id }) => id === requestId);
      if (request?.source === 'plan') await this.terminal.dismissPlan();
      return conversation.answer(requestId, answer);
    });
  }

  setModel(typed: string): Promise<ActionOutcome> {
    return this.betweenTurns(async (conversation) => {
      const model = await conversation.threads.findModel(typed);
      await conversation.threads.configure(this.recorder.state.threadId, { model });
      conversation.noteModel(model);
    });
  }

  setPlanMode(on: boolean): Promise<ActionOutcome> {
    return this.betweenTurns((conversation) => conversation.setPlanMode(on));
  }

  clear(): Promise<ActionOutcome> {
    return this.betweenTurns(async (conversation) => {
      await conversation.clear();
      // The conversation is cleared by now. If the TUI cannot be opened on it, the next heartbeat tries again.
      await this.upToDate().catch((err) =>
        this.recorder.context.log.warn({ err }, "cannot open Codex's terminal"),
      );
    });
  }

  /** Waits outside the queue, so that an interrupt gets through. */
  async compact(): Promise<ActionOutcome> {
    if (await this.betweenTurns((conversation) => conversation.startCompaction())) return 'busy';
    await this.progress.wait(() => this.recorder.state.compaction?.status !== 'requested' || this.stopped);
    if (this.stopped) throw detachedError();

    const status = this.recorder.state.compaction?.status;
    this.recorder.set(status === 'done' ? {} : { compaction: undefined });
    if (status === 'done') return;
    const what =
      status === 'interrupted'
        ? 'The compaction was interrupted.'
        : `Codex did not finish compacting${status === 'overdue' ? ` in ${COMPACTION_MINUTES} minutes` : ''}.`;
    throw new HeroError('unavailable', `${what} \`!compact\` tries again.`);
  }

  keysPressed(): void {
    if (this.stopped) return;
    this.terminal.keysPressed();
    this.lookIn(REDRAW_MS);
  }

  /** Does not wait, because a suspended server answers nothing. */
  async catchUp(): Promise<void> {
    this.recorder.retry();
    if (this.terminal.showsDialog) this.lookIn(0);
    this.heartbeatDue = true;
    this.sync();
  }

  /** Uses a connection of its own: the one that is open works on without the socket, and its queue may be stuck. */
  async checkChannels(): Promise<string[]> {
    const socket = await socketOf(this.recorder.context.dir).catch(() => undefined);
    if (!socket)
      return [`${SOCKET_GONE}. Hero restarts Codex on the same conversation when it next has to connect.`];

    const connection = new Connection(socket);
    const timer = setTimeout(() => connection.close(), CHANNEL_CHECK_MS);
    try {
      await connection.open();
      return [];
    } catch {
      return ["Codex's app-server does not answer. If that lasts, send `!stop` and reply to start it again."];
    } finally {
      clearTimeout(timer);
      connection.close();
    }
  }

  async detach(): Promise<void> {
    this.stop();
    await this.queue(() => {});
    this.terminal.release();
  }

  private stop(): void {
    this.stopped = true;
    this.recorder.close();
    this.server.stop();
    this.terminal.release();
    this.disconnect();
    clearTimeout(this.lookTimer);
    clearTimeout(this.compactionTimer);
    this.progress.notify();
  }

  /** Runs an action once no turn is running or on its way. Each call that it makes has the connection's deadline. */
  private async betweenTurns(action: (conversation: Conversation) => Promise<void>): Promise<ActionOutcome> {
    const deadline = performance.now() + TURN_SHOWS_MS;
    const attempt = async (conversation: Conversation) => {
      if (await conversation.isIdle()) {
        await action(conversation);
        // The action counts as done only once the checkpoint has it.
        this.recorder.commit();
        return 'done';
      }
      if (!this.recorder.state.turn && performance.now() < deadline) return 'coming';
      this.wakeOwed = true;
      return 'busy';
    };

    try {
      for (; ; await delay(TURN_SHOWS_POLL_MS)) {
        const outcome = await this.act(attempt);
        if (outcome !== 'coming') return outcome === 'busy' ? 'busy' : undefined;
      }
    } catch (error) {
      throw this.stopped ? detachedError() : error;
    }
  }

  /** The timer goes by the checkpoint, so that a compaction which an earlier daemon began has a deadline too. */
  private timeCompaction(): void {
    if (this.recorder.state.compaction?.status !== 'requested') {
      clearTimeout(this.compactionTimer);
      this.compactionTimer = undefined;
      return;
    }
    this.compactionTimer ??= setTimeout(() => {
      const { turn, lastTurnId, compaction } = this.recorder.state;
      if (compaction?.status !== 'requested') return;
      this.recorder.note({ compaction: { status: 'overdue', turnId: turn?.id ?? lastTurnId } });
      this.progress.notify();
      // A turn that has a prompt is not the compaction.
      if (turn?.emitted.length === 0) this.interrupt().catch(() => {});
    }, COMPACTION_MINUTES * 60_000);
  }

  private act<Result>(action: (conversation: Conversation) => Promise<Result>): Promise<Result> {
    return this.inOrder(async () => action(await this.upToDate()));
  }

  private inOrder<Result>(task: () => Promise<Result>): Promise<Result> {
    return this.queue(async () => {
      try {
        return await task();
      } catch (error) {
        if (error instanceof ZodError && !this.stopped) this.recorder.noteUnreadable('the answer to a call');
        throw error;
      } finally {
        try {
          if (!this.stopped) this.afterTask();
        } catch (error) {
          // This failure is not the task's, which may have sent something. The next task brings another try.
          this.recorder.context.log.debug({ err: error }, 'could not follow up a Codex task');
        }
      }
    });
  }

  private afterTask(): void {
    this.progress.notify();
    this.timeCompaction();
    const { terminal } = this.recorder.state;
    const awaited = this.conversation?.requests.needTerminal ?? false;
    const { showsDialog } = this.terminal;
    if (terminal === 'starting' && this.conversation && !showsDialog) this.lookIn(STARTING_POLL_MS);
    if (terminal === 'up' && this.conversation && awaited !== showsDialog) this.lookIn(REDRAW_MS);

    if (!this.ready && terminal === 'up' && this.conversation && !this.exit) {
      this.recorder.emit({ kind: 'ready' });
      this.ready = true;
    }

    const hold = this.hold();
    const mayGoOn = !hold && (this.lastHold !== undefined || (this.wakeOwed && this.conversation?.seemsIdle));
    this.lastHold = hold;
    if (!mayGoOn) return;
    this.wakeOwed = false;
    this.recorder.context.wake();
  }

  private sync(): void {
    if (this.syncQueued || this.stopped) return;
    this.syncQueued = true;
    this.inOrder(async () => {
      this.syncQueued = false;
      const isHeartbeat = this.heartbeatDue;
      this.heartbeatDue = false;
      try {
        await this.upToDate();
      } catch (error) {
        // A server that exits removes its socket first, so the end of a connection is too early to judge.
        if (!(error instanceof SocketGone && isHeartbeat) || this.exit || this.stopped) throw error;
        await this.restart();
      } finally {
        if (this.exit && !this.stopped) await this.emitExit(this.exit);
      }
    }).catch((error: unknown) => {
      if (!this.stopped)
        this.recorder.context.log.warn({ err: error }, 'cannot read from Codex; trying again soon');
    });
  }

  /** After a failure the connection is dropped. The next one reads from the checkpoint on, so nothing is skipped. */
  private async upToDate(): Promise<Conversation> {
    try {
      await this.conversation?.read();
      const conversation = this.conversation?.connection.isOpen ? this.conversation : await this.connect();
      if (this.recorder.state.terminal === 'closed') await this.terminal.open();
      return conversation;
    } catch (error) {
      this.disconnect();
      throw error;
    }
  }

  private async connect(): Promise<Conversation> {
    this.disconnect();
    const socket = await socketOf(this.recorder.context.dir);
    if (this.stopped) throw detachedError();

    const connection: Connection = new Connection(socket, () => {
      if (this.conversation?.connection === connection) this.sync();
    });
    this.connection = connection;
    await connection.open();

    const conversation = new Conversation(connection, this.recorder);
    await conversation.join();
    this.conversation = conversation;
    if (connection.inbox.length > 0) this.sync();
    return conversation;
  }

  private disconnect(): void {
    this.conversation?.transcript.dropDraft();
    this.conversation = undefined;
    this.connection?.close();
  }

  private lookIn(ms: number): void {
    if (this.lookTimer || this.stopped) return;
    this.lookTimer = setTimeout(() => {
      this.inOrder(async () => {
        this.lookTimer = undefined;
        if (!this.conversation || this.exit) return;
        const before = this.recorder.state.terminal;
        await this.terminal.look(this.conversation.requests.needTerminal);
        // Messages that the last server left unread have waited for the TUI.
        if (this.recorder.state.terminal !== before) this.sync();
      }).catch(() => {});
    }, ms);
  }

  /** Ends a server that nothing can connect to. The session manager resumes the conversation after any crash. */
  private async restart(): Promise<void> {
    // The socket of a server that died with its pane may be gone too. The heartbeat deals with that.
    const status = await this.server.pane.status();
    if (!status || status.dead) return;
    const reason = `${SOCKET_GONE}, so Hero has to restart Codex.`;
    this.exit = { of: this.server, code: SIGTERM_EXIT_CODE, crashed: true, reason };
    await this.recorder.context.panes.close();
  }

  private exited(of: ExitWatcher, code: number, crashed: boolean): void {
    // What fails before the TUI is up has refused to start, and would do so again.
    const refused = this.recorder.state.terminal !== 'up' && code < 128;
    this.exit ??= { of, code, crashed: crashed && !refused };
    this.sync();
  }

  private async emitExit({ of, code, crashed, reason }: Exit): Promise<void> {
    const detail = code === 0 || code > 128 ? undefined : await of.lastLines(EXIT_DETAIL_LINES);
    this.recorder.commit(({ emit }) => emit({ kind: 'exited', code, crashed, detail, reason }));
    this.stop();
  }
}
