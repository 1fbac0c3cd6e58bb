import { EventEmitter, once } from 'node:events';
import pLimit from 'p-limit';
import { HeroError } from '../../domain/errors.js';
import type { HoldReason } from '../../domain/events.js';
import type { Answer } from '../../domain/request.js';
import type { Pane } from '../../tmux/panes.js';
import type { Driver, Input, Receipt, RuntimeContext } from '../runtime.js';
import { Connection } from './connection.js';
import { Conversation } from './conversation.js';
import type { Ledger } from './ledger.js';
import { CLIENT_PREFIX } from './outbox.js';
import { socketOf } from './server.js';
import { Terminal } from './terminal.js';

/** How often the screen is read while the TUI starts, and how long it gets to draw a dialog or react to a key. */
const STARTING_POLL_MS = 100;
const REDRAW_MS = 400;

const LAST_WORDS_LINES = 15;

/** Watches the two processes and keeps a connection. All its work runs in one queue, so none of it overlaps. */
export class CodexDriver implements Driver {
  readonly terminal: Terminal;
  private readonly stopWatching: () => void;
  private readonly progress = new EventEmitter();
  private readonly queue = pLimit(1);
  private connection: Connection | undefined;
  /** Set only while it is up to date with the server. */
  private conversation: Conversation | undefined;
  private lookTimer: NodeJS.Timeout | undefined;
  private exit: { pane: Pane; code: number; crashed: boolean } | undefined;
  private syncQueued = false;
  private ready = false;
  private over = false;
  /** An input was turned down that `hold` had no reason to hold. */
  private wakeOwed = false;
  private lastHold: HoldReason | undefined = 'starting';

  constructor(
    private readonly context: RuntimeContext,
    private readonly ledger: Ledger,
    server: Pane,
  ) {
    this.terminal = new Terminal(context, ledger, (pane, code) => this.exited(pane, code, code !== 0));
    this.stopWatching = server.onExit((code) => this.exited(server, code, true));
  }

  hold(): HoldReason | undefined {
    const { requests, terminal } = this.ledger.state;
    if (requests.length > 0) return 'request';
    if (!this.ready || terminal !== 'up' || this.exit) return 'starting';
    if (!this.conversation || this.conversation.outbox.isBlocked) return 'busy';
    return this.conversation.requests.needTerminal ? 'request' : undefined;
  }

  send({ id, text, maybeSent }: Input): Promise<Receipt> {
    return this.inOrder(async () => {
      const clientId = `${CLIENT_PREFIX}${id}`;
      const conversation = await this.upToDate().catch((error: unknown) => {
        // Without the history, there is no telling that nothing was sent.
        if (maybeSent || this.over) throw error;
      });
      if (!conversation) return { status: 'held', why: 'busy' };
      if (maybeSent && conversation.outbox.has(clientId)) return { status: 'accepted' };

      const why = this.hold();
      if (why) return { status: 'held', why };
      const receipt = await conversation.outbox.send(conversation.connection, clientId, text);
      this.wakeOwed = receipt.status === 'held';
      return receipt;
    });
  }

  interrupt(): Promise<void> {
    return this.act(async (conversation) => {
      if (this.ledger.state.requests.some(({ source }) => source === 'plan'))
        await this.terminal.dismissPlan();
      await conversation.interrupt();
    });
  }

  answer(requestId: string, answer: Answer): Promise<'applied' | 'gone'> {
    return this.act(async (conversation) => {
      const isPlan = this.ledger.state.requests.some(
        ({ id, source }) => id === requestId && source === 'plan',
      );
      if (isPlan) await this.terminal.dismissPlan();
      return conversation.answer(requestId, answer);
    });
  }

  setModel(typed: string): Promise<void> {
    return this.act(async (conversation) => {
      const model = await conversation.threads.findModel(typed);
      await conversation.threads.configure(this.ledger.state.threadId, { model });
      conversation.noteModel(model);
    });
  }

  setPlanMode(on: boolean): Promise<void> {
    return this.act((conversation) => conversation.setPlanMode(on));
  }

  clear(): Promise<void> {
    return this.act(async (conversation) => {
      await conversation.clear();
      await this.terminal.open();
    });
  }

  /** Codex answers the call at once, and then compacts in a turn of its own. */
  async compact(): Promise<void> {
    const before = await this.act(async ({ connection }) => {
      const { threadId, lastTurnId } = this.ledger.state;
      await connection.call('thread/compact/start', { threadId });
      return lastTurnId;
    });
    while (this.ledger.state.lastTurnId === before && !this.over) await once(this.progress, 'step');
    if (this.over || this.conversation?.transcript.lastOutcome !== 'done')
      throw new HeroError('unavailable', 'Codex did not finish compacting. `!compact` tries again.');
  }

  keysPressed(): void {
    this.lookIn(REDRAW_MS);
  }

  /** Does not wait, because a suspended server answers nothing. */
  async catchUp(): Promise<void> {
    if (this.terminal.showsDialog) this.lookIn(0);
    this.sync();
  }

  async detach(): Promise<void> {
    this.stop();
    await this.queue(() => {});
    this.terminal.release();
  }

  private stop(): void {
    this.over = true;
    this.ledger.close();
    this.stopWatching();
    this.terminal.release();
    this.disconnect();
    clearTimeout(this.lookTimer);
    this.progress.emit('step');
  }

  private act<Result>(action: (conversation: Conversation) => Promise<Result>): Promise<Result> {
    return this.inOrder(async () => action(await this.upToDate()));
  }

  private inOrder<Result>(task: () => Promise<Result>): Promise<Result> {
    return this.queue(async () => {
      try {
        return await task();
      } finally {
        this.afterTask();
      }
    });
  }

  /** A failure here is not the task's, which may have sent something. The next task brings another try. */
  private afterTask(): void {
    try {
      if (!this.over) this.moveOn();
    } catch (error) {
      this.context.log.debug({ err: error }, 'could not follow up a Codex task');
    }
  }

  private moveOn(): void {
    this.progress.emit('step');
    const { terminal, turn } = this.ledger.state;
    const awaited = this.conversation?.requests.needTerminal ?? false;
    const { showsDialog } = this.terminal;
    if (terminal === 'starting' && this.conversation && !showsDialog) this.lookIn(STARTING_POLL_MS);
    if (terminal === 'up' && this.conversation && awaited !== showsDialog) this.lookIn(REDRAW_MS);

    if (!this.ready && terminal === 'up' && this.conversation && !this.exit) {
      this.ledger.update((_state, tell) => tell({ kind: 'ready' }));
      this.ready = true;
    }

    const hold = this.hold();
    const mayGoOn = !hold && (this.lastHold !== undefined || (this.wakeOwed && !turn));
    this.lastHold = hold;
    if (!mayGoOn) return;
    this.wakeOwed = false;
    this.context.wake();
  }

  private sync(): void {
    if (this.syncQueued || this.over) return;
    this.syncQueued = true;
    this.inOrder(async () => {
      this.syncQueued = false;
      try {
        await this.upToDate();
      } finally {
        if (this.exit && !this.over) await this.tellExit(this.exit);
      }
    }).catch((error: unknown) => {
      if (!this.over) this.context.log.warn({ err: error }, 'cannot read from Codex; trying again soon');
    });
  }

  /** After a failure the connection is dropped. The next one reads from the checkpoint on, so nothing is skipped. */
  private async upToDate(): Promise<Conversation> {
    try {
      await this.conversation?.read();
      if (this.conversation?.connection.isOpen) return this.conversation;
      return await this.connect();
    } catch (error) {
      this.disconnect();
      throw error;
    }
  }

  private async connect(): Promise<Conversation> {
    this.disconnect();
    const socket = await socketOf(this.context.dir).catch(() => undefined);
    if (!socket || this.over)
      throw new HeroError('unavailable', 'Codex is not running. Reply to start it again.');

    const connection: Connection = new Connection(socket, () => {
      if (this.conversation?.connection === connection) this.sync();
    });
    this.connection = connection;
    await connection.open();

    const conversation = new Conversation(connection, this.context, this.ledger);
    await conversation.join();
    if (this.ledger.state.terminal === 'closed') await this.terminal.open();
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
    if (this.lookTimer || this.over) return;
    this.lookTimer = setTimeout(() => {
      this.inOrder(async () => {
        this.lookTimer = undefined;
        if (this.conversation && !this.exit)
          await this.terminal.look(this.conversation.requests.needTerminal);
      }).catch(() => {});
    }, ms);
  }

  private exited(pane: Pane, code: number, crashed: boolean): void {
    // What fails before the TUI is up has refused to start, and would do so again.
    const refused = this.ledger.state.terminal !== 'up' && code < 128;
    this.exit ??= { pane, code, crashed: crashed && !refused };
    this.sync();
  }

  private async tellExit({
    pane,
    code,
    crashed,
  }: {
    pane: Pane;
    code: number;
    crashed: boolean;
  }): Promise<void> {
    const detail = code === 0 || code > 128 ? undefined : await lastWords(pane);
    this.ledger.update((_state, tell) => tell({ kind: 'exited', code, crashed, detail }));
    this.stop();
  }

  /** Reads up to now, and opens the TUI if there is none. */
  async start(): Promise<void> {
    await this.act(async () => {});
  }
}

async function lastWords(pane: Pane): Promise<string | undefined> {
  const screen = await pane.screen().catch(() => '');
  return screen.trim().split('\n').slice(-LAST_WORDS_LINES).join('\n') || undefined;
}
