import type { Answer } from '../../domain/request.js';
import { remember } from '../kit/checkpoint.js';
import { warning } from '../kit/runtime.js';
import { type CodexRecorder, closeRequests, NO_TURN, RECENT_IDS } from './checkpoint.js';
import { type Connection, type Incoming, Refusal } from './connection.js';
import { CLIENT_PREFIX, Outbox } from './outbox.js';
import { isNeeded, type Notification, notificationSchema, type Thread, type Turn } from './protocol.js';
import { ServerRequests } from './server-requests.js';
import { isConversation, Threads } from './threads.js';
import { titleFrom } from './titles.js';
import { Transcript } from './transcript.js';
import { noteHookRun } from './user-hooks.js';

const DAMAGED =
  "Hero's record of this session was damaged. The conversation goes on, but Codex's last words may be missing here, " +
  'and a reply that it had not read may be lost: `!screen` shows what it has. ' +
  'If a request stays open, send `!stop` and reply.';
const MOVED = 'The terminal moved to another conversation. This thread follows it.';

/** What shows that the TUI has moved to a thread: it is new, it got a prompt, or a join found it loaded. */
type Sign = 'started' | 'prompted' | 'loaded';

/** The session's thread, as seen through one connection. Its methods must not overlap. */
export class Conversation {
  readonly threads: Threads;
  readonly requests: ServerRequests;
  readonly outbox: Outbox;
  readonly transcript: Transcript;
  private active = false;
  /** Until then, a request that the server has not sent again may still be open. */
  private joined = false;
  /** A turn that was under way at the join. Its history may have lagged behind its live events. */
  private joinedTurnId: string | undefined;
  /** The threads that the TUI seems to have moved to, in order. */
  private readonly nextThreads = new Map<string, Sign>();

  constructor(
    readonly connection: Connection,
    private readonly recorder: CodexRecorder,
  ) {
    this.threads = new Threads(connection, recorder.context.session);
    this.requests = new ServerRequests(recorder, connection, this.threads);
    this.outbox = new Outbox(recorder);
    this.transcript = new Transcript(recorder);
  }

  /** Reports all that happened since the checkpoint. Live events follow on from there. */
  async join(): Promise<void> {
    if (this.recorder.state.damaged) await this.repair();
    await this.joinThread();
    const loaded = await this.threads.loaded();
    // A `!clear` that was cut short may have left a new thread, which the TUI is not on.
    if (this.recorder.state.clearing) this.passOver(loaded);
    for (const thread of loaded) {
      const { id, parentThreadId, status } = thread;
      if (isConversation(thread) && id > this.threadId && id > this.recorder.state.highestOldId)
        this.noteMove(id, 'loaded');
      else if (parentThreadId && status.type === 'active') await this.threads.join(id);
    }

    // The server handles joins in order, so by a second answer it has sent every open request again.
    if (this.recorder.state.requests.length > 0) await this.threads.join(this.threadId);
    await this.read();
    await this.requests.closeSettled({ lastChance: !this.recorder.state.turn });
    this.joined = true;
  }

  /** Handles all that the server has sent, and what follows from it. */
  async read(): Promise<void> {
    do {
      for (let next = this.connection.inbox.shift(); next; next = this.connection.inbox.shift()) {
        if (next.id !== undefined) await this.requests.opened(next.id, next);
        else await this.notified(this.parse(next));
      }
      if (!this.connection.isOpen || this.isWorking || !(await this.settleOutbox())) return;
    } while (await this.followNext());
    // The session takes a turn that began before `ready` for one of the last launch, and ends it as lost.
    if (this.recorder.state.terminal !== 'up' || this.outbox.isEmpty) return;
    this.outbox.noteUnlisted(await this.threads.unlistedPrompts(this.threadId));
    await this.outbox.flush(this.connection);
  }

  /** As far as is known without asking. */
  get seemsIdle(): boolean {
    return !this.isWorking && this.outbox.isEmpty;
  }

  /** Whether no turn runs, and none is on its way. */
  async isIdle(): Promise<boolean> {
    return this.seemsIdle && !(await this.threads.activity(this.threadId)).busy;
  }

  /** Moves to a new, empty thread. The TUI has to be opened on it. */
  async clear(): Promise<void> {
    this.recorder.set({ clearing: true });
    this.enter(await this.threads.start(this.recorder.state.model), NO_TURN, 'hero');
  }

  /** Codex answers the call at once, and then compacts in a turn of its own. */
  async startCompaction(): Promise<void> {
    const { compaction, lastTurnId } = this.recorder.state;
    // An earlier daemon asked for this one, or nothing has been said since the last.
    if (compaction && compaction.status !== 'requested' && compaction.turnId === lastTurnId) return;

    this.recorder.set({ compaction: { status: 'requested' } });
    try {
      await this.connection.call('thread/compact/start', { threadId: this.threadId });
    } catch (cause) {
      // Only a `HeroError` refuses an action. After any other it is offered again, and the history then decides.
      if (!(cause instanceof Refusal)) throw new Error('Codex did not confirm a compaction.', { cause });
      this.recorder.note({ compaction: undefined });
      throw cause;
    }
  }

  async interrupt(): Promise<void> {
    // A plan is offered after its turn has ended.
    for (const plan of this.recorder.state.requests.filter(({ source }) => source === 'plan')) {
      this.recorder.closeRequest(plan.id, 'withdrawn');
      await this.recorder.sent.add(plan.id);
    }
    const turnId = this.outbox.turnId ?? (await this.threads.activity(this.threadId)).turnId;
    if (!turnId) return;
    this.transcript.interrupting = turnId;
    try {
      await this.threads.interrupt(this.threadId, turnId, this.recorder.state.turn?.isReview);
      await this.threads.endCommands(this.threadId, Object.keys(this.recorder.state.turn?.running ?? {}));
    } catch (error) {
      // The turn has just ended, or has not started and is interrupted when it does.
      if (!(error instanceof Refusal)) throw error;
    }
  }

  async answer(requestId: string, answer: Answer): Promise<'applied' | 'gone'> {
    const { requests, answered } = this.recorder.state;
    const source = requests.find(({ id }) => id === requestId)?.source;
    const pending = this.requests.pending.get(requestId);
    if (source !== 'plan' && !(source && pending?.ask)) {
      // The caller takes `gone` for an answer at the terminal, unless it has been told otherwise by then.
      await this.requests.closeSettled({ lastChance: true });
      this.recorder.commit();
      return answered.includes(requestId) ? 'applied' : 'gone';
    }

    this.recorder.commit(({ state }) => {
      remember(state.answered, requestId, RECENT_IDS);
      if (answer.type !== 'allow' || answer.scope !== 'session') return;
      for (const grant of pending?.ask?.grants ?? []) state.grants[grant] = requestId;
    });
    await this.recorder.sent.add(requestId);
    const approvesPlan = source === 'plan' && answer.type === 'allow';
    if (approvesPlan) await this.setPlanMode(false);

    // A denial has no room for a reason. Sent ahead of it as a message, the reason reaches the model in the same call.
    const words = approvesPlan ? 'Implement the plan.' : answer.type === 'deny' && answer.reason?.trim();
    const clientId = `${CLIENT_PREFIX}answer-${requestId}`;
    if (words && !this.outbox.has(clientId)) {
      const { status } = await this.outbox.send(this.connection, clientId, words);
      const text = 'Codex could not take this with the answer. Send it again if you still want it.';
      if (status !== 'accepted')
        this.recorder.commit(({ emit }) => emit({ kind: 'notice', level: 'warning', text, block: words }));
    }

    if (pending?.ask) await this.connection.respond(pending.rpcId, pending.ask.resultOf(answer));
    this.recorder.closeRequest(requestId, 'answered');
    return 'applied';
  }

  setPlanMode(on: boolean): Promise<void> {
    const settings = { model: this.recorder.state.model, developer_instructions: null };
    return this.threads.configure(this.threadId, {
      collaborationMode: { mode: on ? 'plan' : 'default', settings },
    });
  }

  noteModel(model: string): void {
    this.recorder.update(({ state, emit }) => {
      state.model = model;
      emit({ kind: 'session.changed', facts: { model } });
    });
  }

  private get threadId(): string {
    return this.recorder.state.threadId ?? '';
  }

  private get isWorking(): boolean {
    return this.active || this.recorder.state.turn !== undefined;
  }

  private async joinThread(): Promise<void> {
    const { thread, model } = await this.threads.join(this.threadId);
    // After a review, Codex 0.177 calls a thread that it resumes active until its next turn.
    this.active = thread.status.type === 'active' && (await this.threads.activity(this.threadId)).busy;
    if (model !== this.recorder.state.model || this.recorder.state.terminal === 'closed')
      this.noteModel(model);
    if (thread.id !== this.recorder.state.inheritedThreadId) this.noteName(thread.name);
    await this.replay();
  }

  /** A review has begun with its first item. What starts after that is its inner turn. */
  private async turnStarted({ id, rootTurnId }: Turn): Promise<void> {
    const open = this.recorder.state.turn;
    const turnId = open?.isReview && open.id === rootTurnId ? open.id : id;
    this.transcript.turnStarted(turnId);
    if (this.transcript.interrupting === turnId) await this.interrupt();
  }

  private noteName(name: Thread['name']): void {
    const title = titleFrom(name, this.recorder.context.session.id);
    if (title) this.recorder.emit({ kind: 'title', title });
  }

  private parse(incoming: Incoming): Notification | undefined {
    const notification = notificationSchema.safeParse(incoming).data;
    if (!notification && isNeeded(incoming))
      this.recorder.noteUnreadable(`the message \`${incoming.method}\``);
    return notification;
  }

  private async replay(): Promise<void> {
    const turns = await this.threads.unreadTurns(this.recorder.state);
    this.outbox.noteHistory(turns);
    for (const turn of turns) {
      if (turn.status !== 'inProgress') await this.requests.closeWith(turn);
      this.transcript.replay(turn);
    }
    this.joinedTurnId = this.recorder.state.turn?.id;
  }

  /** False while a turn may hold a message. The history counts only if it is read after the server was found idle. */
  private async settleOutbox(): Promise<boolean> {
    if (this.outbox.isEmpty) return true;
    const { busy, proven } = await this.threads.activity(this.threadId);
    if (busy) return false;
    await this.replay();
    if (this.isWorking) return false;
    this.outbox.settle(proven);
    return true;
  }

  /** Finds the thread again, and its end, after a checkpoint that did not parse. */
  private async repair(): Promise<void> {
    const loaded = (await this.threads.loaded()).filter(isConversation);
    const threadId = (loaded.find(({ id }) => id === this.threadId) ?? loaded.at(-1))?.id ?? this.threadId;
    const turns = await this.threads.newestTurns(threadId, 2);
    this.passOver(loaded);
    this.transcript.skipTo(turns);
    this.recorder.update(({ state, emit }) => {
      state.threadId = threadId;
      state.damaged = undefined;
      emit(warning(DAMAGED));
    });
  }

  /** Keeps a later join from following these threads. */
  private passOver(threads: Thread[]): void {
    this.recorder.update(({ state }) => {
      state.highestOldId = highest([state.highestOldId, ...threads.map(({ id }) => id)]);
      state.clearing = undefined;
    });
  }

  /** False if there was no thread to look into. */
  private async followNext(): Promise<boolean> {
    const [next] = this.nextThreads;
    if (!next) return false;
    const [threadId, sign] = next;
    this.nextThreads.delete(threadId);
    if (threadId === this.threadId) return true;
    const thread = (await this.threads.loaded()).find(({ id }) => id === threadId);
    if (!thread || !isConversation(thread)) return true;

    const { model, highestOldId, lastTurnId } = this.recorder.state;
    await this.threads.takeOver(thread, model);
    const known = highest([highestOldId, this.threadId, lastTurnId]);
    const hasPast = sign !== 'started' || thread.forkedFromId;
    const past = hasPast ? await this.threads.lastTurnBefore(threadId, known, sign === 'prompted') : NO_TURN;
    this.enter(threadId, past, 'terminal');
    await this.joinThread();
    return true;
  }

  private enter(threadId: string, lastTurnId: string, by: 'hero' | 'terminal'): void {
    this.recorder.update((change) => {
      const { state, emit } = change;
      closeRequests(change, by === 'hero' ? 'withdrawn' : 'terminal', ({ source }) => source === 'plan');
      state.highestOldId = highest([state.highestOldId, state.threadId, state.lastTurnId]);
      state.threadId = threadId;
      state.lastTurnId = lastTurnId;
      state.clearing = undefined;
      if (by === 'hero') state.terminal = 'closed';
      else emit({ kind: 'notice', level: 'info', text: MOVED });
    });
  }

  private noteMove(threadId: string, sign: Sign): void {
    if (threadId !== this.threadId && !this.nextThreads.has(threadId)) this.nextThreads.set(threadId, sign);
  }

  private async notified(notification: Notification | undefined): Promise<void> {
    if (!notification) return;
    const { method, params } = notification;
    const { transcript } = this;

    // These count whichever thread they are about: sub-agents ask for approval too.
    if (method === 'serverRequest/resolved') {
      const { turn } = this.recorder.state;
      return this.requests.resolved(params.requestId, !!turn && turn.id === transcript.interrupting);
    }
    if (method === 'thread/started') {
      if (!isConversation(params.thread)) return;
      if (this.recorder.state.clearing) this.passOver([params.thread]);
      else this.noteMove(params.thread.id, 'started');
      return;
    }
    if (method === 'item/started' || method === 'item/completed') this.requests.noteItem(params.item);
    if (method === 'thread/status/changed') {
      const active = params.status.type === 'active';
      if (params.threadId === this.threadId) this.active = active;
      // Nothing announces `/resume` until the other thread gets a prompt.
      else if (active) this.noteMove(params.threadId, 'prompted');
    }
    // Each of these follows a tool's output, by when a question's answer may be on record.
    if (this.joined && /^(item\/(started|completed)|thread\/tokenUsage|turn\/completed)/.test(method)) {
      const lastChance = method === 'turn/completed' && params.threadId === this.threadId;
      await this.requests.closeSettled({ lastChance });
    }
    if (method === 'turn/completed' && params.threadId !== this.threadId)
      this.requests.withdraw(params.turn.id);
    if (params.threadId !== this.threadId) return;

    switch (method) {
      case 'thread/name/updated':
        return this.noteName(params.threadName);
      case 'hook/completed':
        return this.recorder.update((change) => noteHookRun(change, params.turnId, params.run));
      case 'turn/started':
        return this.turnStarted(params.turn);
      case 'item/started':
        if (!this.recorder.state.turn) transcript.turnStarted(params.turnId);
        return transcript.itemStarted(params.turnId, params.item);
      case 'item/agentMessage/delta':
        return transcript.delta(params.itemId, params.delta);
      case 'item/completed':
        return transcript.itemCompleted(params.turnId, params.item);
      case 'turn/completed':
        if (this.joined) this.requests.withdraw(params.turn.id);
        if (params.turn.id === this.joinedTurnId || !this.recorder.state.turn) await this.replay();
        return transcript.turnEnded(params.turn);
      case 'error':
        if (params.willRetry) transcript.retrying(params.turnId, params.error);
        return;
      case 'thread/settings/updated':
        if (params.threadSettings.model !== this.recorder.state.model)
          this.noteModel(params.threadSettings.model);
        return;
      case 'thread/tokenUsage/updated': {
        const { total, last, modelContextWindow: window } = params.tokenUsage;
        const contextPercent = window
          ? Math.min(100, Math.round((100 * last.totalTokens) / window))
          : undefined;
        const usage = { inputTokens: total.inputTokens, outputTokens: total.outputTokens, contextPercent };
        return this.recorder.emit({ kind: 'session.changed', facts: { usage } });
      }
    }
  }
}

function highest(ids: (string | undefined)[]): string {
  return ids.filter(Boolean).sort().at(-1) ?? '';
}
