import { setTimeout as delay } from 'node:timers/promises';
import type { Answer } from '../../domain/request.js';
import type { RuntimeContext } from '../runtime.js';
import { type Connection, Refusal } from './connection.js';
import { closeRequests, type Ledger, remember } from './ledger.js';
import { CLIENT_PREFIX, Outbox } from './outbox.js';
import { type Notification, notificationSchema, type Thread } from './protocol.js';
import { ServerRequests } from './server-requests.js';
import { isConversation, Threads } from './threads.js';
import { Transcript } from './transcript.js';

/** Codex 0.177 shows a message's turn tens of milliseconds after it has taken it, and later on a busy machine. */
const TURN_START_MS = 2000;
const TURN_START_POLL_MS = 25;

/** The session's thread, as seen through one connection. Its methods must not overlap. */
export class Conversation {
  readonly threads: Threads;
  readonly requests: ServerRequests;
  readonly outbox: Outbox;
  readonly transcript: Transcript;
  private active = false;
  /** A turn that was under way at the join. Its history may have lagged behind its live events. */
  private joinedTurnId: string | undefined;
  /** A thread that the TUI seems to have moved to. */
  private nextThreadId: string | undefined;

  constructor(
    readonly connection: Connection,
    context: RuntimeContext,
    private readonly ledger: Ledger,
  ) {
    this.threads = new Threads(connection, context.session);
    this.requests = new ServerRequests(ledger, this.threads, context.session);
    this.outbox = new Outbox(ledger);
    this.transcript = new Transcript(context, ledger);
  }

  /** Tells all that happened since the checkpoint. Live events follow on from there. */
  async join(): Promise<void> {
    await this.joinThread();
    for (const thread of await this.threads.loaded()) {
      const { threadId = '', floor } = this.ledger.state;
      if (isConversation(thread) && thread.id > threadId && thread.id > floor) await this.follow(thread);
      else if (thread.parentThreadId && thread.status.type === 'active') await this.threads.join(thread.id);
    }

    // The server handles joins in order, so by a second answer it has sent every open request again.
    if (this.ledger.state.requests.length > 0) await this.threads.join(this.threadId);
    await this.read();
    this.requests.closeSettled();
  }

  /** Handles all that the server has sent, and what follows from it. */
  async read(): Promise<void> {
    for (let next = this.connection.inbox.shift(); next; next = this.connection.inbox.shift()) {
      if (next.id !== undefined) await this.requests.opened(next.id, next);
      else await this.notified(notificationSchema.safeParse(next).data);
    }
    if (!this.connection.isOpen || this.active || this.outbox.turnId) return;

    const nextThreadId = this.nextThreadId;
    this.nextThreadId = undefined;
    if (nextThreadId && nextThreadId !== this.threadId) {
      const thread = (await this.threads.loaded()).find(({ id }) => id === nextThreadId);
      if (thread && isConversation(thread)) await this.follow(thread);
    }
    if (!this.active) await this.outbox.flush(this.connection);
  }

  /** Moves to a new, empty thread. The TUI has to be opened on it. */
  async clear(): Promise<void> {
    this.enter(await this.threads.start(this.ledger.state.model), 'hero');
  }

  async interrupt(): Promise<void> {
    // A plan is offered after its turn has ended.
    this.ledger.update((state, tell) =>
      closeRequests(state, tell, 'withdrawn', ({ source }) => source === 'plan'),
    );
    const { turnId } = this.outbox;
    if (!turnId) return;
    this.transcript.interrupting = turnId;
    try {
      await this.connection.call('turn/interrupt', { threadId: this.threadId, turnId });
      await this.threads.endCommands(this.threadId, Object.keys(this.ledger.state.turn?.running ?? {}));
    } catch (error) {
      // The turn has just ended, or has not started and is interrupted when it does.
      if (!(error instanceof Refusal)) throw error;
    }
  }

  async answer(requestId: string, answer: Answer): Promise<'applied' | 'gone'> {
    const { requests, answered } = this.ledger.state;
    const source = requests.find(({ id }) => id === requestId)?.source;
    const pending = this.requests.find(requestId);
    if (source !== 'plan' && !(source && pending?.ask))
      return answered.includes(requestId) ? 'applied' : 'gone';

    this.ledger.update((state) => remember(state.answered, requestId));
    const approvesPlan = source === 'plan' && answer.type === 'allow';
    if (approvesPlan) await this.setPlanMode(false);

    // A denial has no room for a reason. Sent ahead of it as a message, the reason reaches the model in the same call.
    const words = approvesPlan ? 'Implement the plan.' : answer.type === 'deny' && answer.reason?.trim();
    const clientId = `${CLIENT_PREFIX}answer-${requestId}`;
    if (words && !this.outbox.has(clientId)) await this.outbox.send(this.connection, clientId, words);

    if (pending?.ask) await this.connection.respond(pending.rpcId, pending.ask.resultOf(answer));
    this.ledger.update((state, tell) => closeRequests(state, tell, 'terminal', ({ id }) => id === requestId));
    return 'applied';
  }

  setPlanMode(on: boolean): Promise<void> {
    const settings = { model: this.ledger.state.model, developer_instructions: null };
    return this.threads.configure(this.threadId, {
      collaborationMode: { mode: on ? 'plan' : 'default', settings },
    });
  }

  noteModel(model: string): void {
    this.ledger.update((state, tell) => {
      state.model = model;
      tell({ kind: 'session.changed', facts: { model } });
    });
  }

  private get threadId(): string {
    return this.ledger.state.threadId ?? '';
  }

  private async joinThread(): Promise<void> {
    const { thread, model } = await this.threads.join(this.threadId);
    this.active = thread.status.type === 'active';
    if (model !== this.ledger.state.model || this.ledger.state.terminal === 'closed') this.noteModel(model);
    await this.replay();
    this.joinedTurnId = this.ledger.state.turn?.id;
    if (this.active || this.joinedTurnId || (await this.turnIsComing())) return;

    // Turns that left no trace, because their server died, hold no message any more.
    this.ledger.update((state) => {
      for (const message of state.outbox) message.taken = undefined;
    });
  }

  /** What the last connection sent may still be on its way to a turn, and must not be sent again. */
  private async turnIsComing(): Promise<boolean> {
    const { connection } = this;
    const { outbox, terminal } = this.ledger.state;
    // A new server has had no earlier connection.
    if (outbox.length === 0 || terminal === 'closed') return false;

    const deadline = performance.now() + TURN_START_MS;
    while (connection.isOpen && performance.now() < deadline) {
      if (connection.inbox.some(({ method }) => method === 'turn/started')) return true;
      await delay(TURN_START_POLL_MS);
    }
    return !connection.isOpen;
  }

  private async replay(): Promise<void> {
    for (const turn of await this.threads.unreadTurns(this.ledger.state)) this.transcript.replay(turn);
  }

  private async follow(thread: Thread): Promise<void> {
    await this.threads.takeOver(thread, this.ledger.state.model);
    this.enter(thread.id, 'terminal');
    await this.joinThread();
  }

  private enter(threadId: string, by: 'hero' | 'terminal'): void {
    this.ledger.update((state, tell) => {
      closeRequests(state, tell, by === 'hero' ? 'withdrawn' : 'terminal', ({ source }) => source === 'plan');
      state.floor = [state.floor, state.threadId, state.lastTurnId].filter(Boolean).sort().at(-1) ?? '';
      state.threadId = threadId;
      if (by === 'hero') state.terminal = 'closed';
      else
        tell({
          kind: 'notice',
          level: 'info',
          text: 'The terminal moved to another conversation. This thread follows it.',
        });
    });
  }

  private async notified(notification: Notification | undefined): Promise<void> {
    if (!notification) return;
    const { method, params } = notification;
    const { transcript } = this;

    // These count whichever thread they are about: sub-agents ask for approval too.
    if (method === 'serverRequest/resolved') {
      const interrupted = transcript.interrupting && transcript.interrupting === this.ledger.state.turn?.id;
      return this.requests.resolved(params.requestId, interrupted ? 'withdrawn' : 'terminal');
    }
    if (method === 'thread/started') {
      if (isConversation(params.thread) && params.thread.id > this.threadId)
        this.nextThreadId = params.thread.id;
      return;
    }
    if (method === 'item/started' || method === 'item/completed') this.requests.noteItem(params.item);
    if (method === 'thread/status/changed') {
      const active = params.status.type === 'active';
      if (params.threadId === this.threadId) this.active = active;
      // Nothing announces `/resume` until the other thread gets a prompt.
      else if (active) this.nextThreadId ??= params.threadId;
    }
    if (params.threadId !== this.threadId) return;

    switch (method) {
      case 'turn/started':
        transcript.turnStarted(params.turn.id);
        if (transcript.interrupting === params.turn.id) await this.interrupt();
        return;
      case 'item/started':
        if (!this.ledger.state.turn) transcript.turnStarted(params.turnId);
        return transcript.itemStarted(params.turnId, params.item);
      case 'item/agentMessage/delta':
        return transcript.delta(params.itemId, params.delta);
      case 'item/completed':
        return transcript.itemCompleted(params.turnId, params.item);
      case 'turn/completed':
        if (params.turn.id === this.joinedTurnId || !this.ledger.state.turn) await this.replay();
        return transcript.turnEnded(params.turn);
      case 'error':
        if (params.willRetry) transcript.retrying(params.turnId, params.error);
        return;
      case 'thread/settings/updated':
        if (params.threadSettings.model !== this.ledger.state.model)
          this.noteModel(params.threadSettings.model);
        return;
      case 'thread/tokenUsage/updated': {
        const { total, last, modelContextWindow: window } = params.tokenUsage;
        const contextPercent = window
          ? Math.min(100, Math.round((100 * last.totalTokens) / window))
          : undefined;
        const usage = { inputTokens: total.inputTokens, outputTokens: total.outputTokens, contextPercent };
        return this.ledger.update((_state, tell) => tell({ kind: 'session.changed', facts: { usage } }));
      }
    }
  }
}
