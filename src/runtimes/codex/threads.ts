import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { readTail } from '../../host/files/untrusted-file.js';
import { isMountFailure, MOUNT_ATTEMPTS } from '../../host/sandbox/mount-race.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { NO_TURN, type State } from './checkpoint.js';
import { type Connection, Refusal } from './connection.js';
import {
  type FileChange,
  seemsCutOff,
  type Thread,
  type Turn,
  threadSchema,
  turnSchema,
} from './protocol.js';
import { threadSettings } from './server.js';
import { placeholderName } from './titles.js';

const TURNS_A_PAGE = 20;
/** Several times the longest message. */
const ROLLOUT_TAIL_BYTES = 1024 * 1024;

/** A rollout has each message twice: first for the model, and then for the history that the server lists. */
const promptRecordSchema = z.object({
  payload: z.union([
    z.object({ role: z.literal('user'), content: z.array(z.object({ text: z.string().default('') })) }),
    z.object({ item: z.object({ type: z.literal('UserMessage') }) }),
  ]),
});

const joinedSchema = z.object({ thread: threadSchema, model: z.string() });
const confinedSchema = joinedSchema.extend({
  activePermissionProfile: z.object({ id: z.string() }).nullish(),
});

interface Activity {
  busy: boolean;
  /** The turn that runs, or is about to show. */
  turnId?: string;
  /** False if the server's answer was not understood. A turn that has not shown yet may then be missed. */
  proven: boolean;
}

/** The app-server's calls about threads. */
export class Threads {
  constructor(
    private readonly connection: Connection,
    private readonly session: RuntimeContext['session'],
  ) {}

  /** The thread works in the server's folder. Naming a `cwd` would mark it trusted in the user's config.toml. */
  async start(model: string | undefined): Promise<string> {
    return this.save(await this.confined('thread/start', { model }));
  }

  /**
   * Loads a thread from disk into a new server. Only one process may write to a thread, so one that another holds is
   * forked. Gives the id of what was loaded, or nothing if Codex no longer has the thread.
   */
  async loadOrFork(threadId: string, model: string | undefined): Promise<string | undefined> {
    const params = { threadId, model, excludeTurns: true };
    try {
      return (await this.confined('thread/resume', params)).id;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.reason.includes('no rollout found')) return undefined;
      if (!error.reason.includes('active writer')) throw error;
      return this.save(await this.confined('thread/fork', params));
    }
  }

  /** The TUI starts threads with the user's own settings, so the session's are put back. */
  async takeOver(thread: Thread, model: string | undefined): Promise<void> {
    await this.configure(thread.id, { ...threadSettings(this.session.profile), model });
    await this.save(thread);
  }

  /** Subscribes to a thread's events. The server then sends its open requests again. */
  async join(threadId: string): Promise<z.output<typeof joinedSchema>> {
    return joinedSchema.parse(await this.connection.call('thread/resume', { threadId, excludeTurns: true }));
  }

  async configure(threadId: string | undefined, settings: object): Promise<void> {
    await this.connection.call('thread/settings/update', { threadId, ...settings });
  }

  /** The threads in the server's memory, oldest first. */
  async loaded(): Promise<Thread[]> {
    const { data } = pageOf(z.string()).parse(await this.connection.call('thread/loaded/list', {}));
    const reads = await Promise.allSettled(data.sort().map((threadId) => this.read(threadId)));
    // One may be unloaded between the two calls.
    return reads.filter((read) => read.status === 'fulfilled').map((read) => read.value);
  }

  async read(threadId: string): Promise<Thread> {
    const result = await this.connection.call('thread/read', { threadId });
    return z.object({ thread: threadSchema }).parse(result).thread;
  }

  /**
   * In Codex 0.177, a thread's status and history lag behind a turn that it has taken. Its refusal of an empty
   * `turn/steer` does not, and names that turn. The server runs a thread's calls in the order of their arrival, from
   * whichever connection, so the answer covers each `turn/start` that came before.
   */
  async activity(threadId: string): Promise<Activity> {
    const reason = await this.connection
      .call('turn/steer', { threadId, expectedTurnId: 'none', input: [] })
      .then(
        () => '',
        (error: unknown) => {
          if (error instanceof Refusal) return error.reason;
          throw error;
        },
      );
    const turnId = /but found `(.+)`/.exec(reason)?.[1];
    if (turnId) return { busy: true, turnId, proven: true };
    const { status } = await this.read(threadId);
    return { busy: status.type === 'active', proven: reason.includes('no active turn') };
  }

  /** The turns that have not been reported to their end, oldest first. */
  unreadTurns(state: Readonly<State>): Promise<Turn[]> {
    return this.withTrueEnd(state.threadId ?? '', () => this.turnsAfter(state));
  }

  /** The texts that the model gets and the history does not list, since a turn was cut off between their two records. */
  async unlistedPrompts(threadId: string): Promise<string[]> {
    const { path } = await this.read(threadId);
    if (!path) return [];
    const tail = await readTail(path, ROLLOUT_TAIL_BYTES);
    const texts: string[] = [];
    for (const line of tail?.bytes.toString().split('\n').reverse() ?? []) {
      const { payload } = parseJson(promptRecordSchema, line) ?? {};
      if (payload && 'item' in payload) break;
      texts.push(...(payload?.content.map(({ text }) => text) ?? []));
    }
    return texts;
  }

  /** Oldest first. */
  newestTurns(threadId: string, count: number): Promise<Turn[]> {
    return this.withTrueEnd(threadId, async () => {
      const turns: Turn[] = [];
      for await (const turn of this.history(threadId, count)) if (turns.unshift(turn) === count) break;
      return turns;
    });
  }

  /**
   * The last turn that a thread had before Hero entered it. `prompted`: its newest turn is what drew Hero there,
   * whatever time that turn's id gives.
   */
  async lastTurnBefore(threadId: string, highestOldId: string, prompted: boolean): Promise<string> {
    let isNew = prompted;
    for await (const { id } of this.history(threadId)) {
      if (!isNew && id <= highestOldId) return id;
      isNew = false;
    }
    return NO_TURN;
  }

  /** A turn that seems cut off is so only if it is not running, and a reading after that finding shows the same. */
  private async withTrueEnd(threadId: string, read: () => Promise<Turn[]>): Promise<Turn[]> {
    for (let doubted: string | undefined; ; ) {
      const turns = await read();
      const last = turns.at(-1);
      if (!last || !seemsCutOff(last) || last.id === doubted) return turns;
      const { busy, turnId = last.id } = await this.activity(threadId);
      if (busy && turnId === last.id) return turns.with(-1, { ...last, status: 'inProgress' });
      doubted = last.id;
    }
  }

  private async turnsAfter({ threadId = '', lastTurnId, highestOldId }: Readonly<State>): Promise<Turn[]> {
    const turns: Turn[] = [];
    for await (const turn of this.history(threadId)) {
      if (turn.id === lastTurnId) return turns.reverse();
      turns.push(turn);
    }
    if (lastTurnId === NO_TURN) return turns.reverse();
    // Codex has lost that turn, or it was taken back at the terminal, or release 0.1 noted one of another thread.
    return turns.filter(({ id }) => id > highestOldId && id > (lastTurnId ?? '')).reverse();
  }

  /** Newest first. */
  private async *history(threadId: string, limit = TURNS_A_PAGE): AsyncGenerator<Turn> {
    const query = { threadId, itemsView: 'full', sortDirection: 'desc', limit };
    const seen = new Set<string>();
    for await (const listed of this.pages('thread/turns/list', query, turnSchema)) {
      const turn = asReview(listed) ?? listed;
      if (!seen.has(turn.id)) yield turn;
      seen.add(turn.id);
    }
  }

  /** An edit that waits for approval is not in the history. Only a resume shows it. */
  async pendingChanges(threadId: string, itemId: string): Promise<FileChange[] | undefined> {
    const initialTurnsPage = { limit: 1, itemsView: 'full', sortDirection: 'desc' };
    const params = { threadId, excludeTurns: true, initialTurnsPage };
    const resumed = await this.connection.call('thread/resume', params);
    const page = z.object({ initialTurnsPage: pageOf(turnSchema) }).safeParse(resumed).data?.initialTurnsPage;
    const item = page?.data.flatMap((turn) => turn.items).find(({ id }) => id === itemId);
    return item?.type === 'fileChange' ? item.changes : undefined;
  }

  /** A review is interrupted by the id of its inner turn, which Codex names as it refuses the other. */
  async interrupt(threadId: string, turnId: string, isReview = false): Promise<void> {
    try {
      await this.connection.call('turn/interrupt', { threadId, turnId });
    } catch (error) {
      const inner = isReview && error instanceof Refusal && /but found (\S+)/.exec(error.reason)?.[1];
      if (!inner) throw error;
      await this.interrupt(threadId, inner);
    }
  }

  /** An interrupt alone leaves the turn's commands running in the background. */
  async endCommands(threadId: string, itemIds: string[]): Promise<void> {
    const entry = z.object({ itemId: z.string(), processId: z.string() });
    const terminals = this.pages('thread/backgroundTerminals/list', { threadId }, entry);
    for await (const { itemId, processId } of terminals) {
      if (!itemIds.includes(itemId)) continue;
      await this.connection.call('thread/backgroundTerminals/terminate', { threadId, processId });
    }
  }

  /** The model that a person means by `typed`. */
  async findModel(typed: string): Promise<string> {
    const offered: string[] = [];
    const entry = z.object({ model: z.string(), hidden: z.boolean().optional() });
    for await (const { model, hidden } of this.pages('model/list', { includeHidden: true }, entry)) {
      if (model.toLowerCase() === typed.trim().toLowerCase()) return model;
      if (!hidden) offered.push(`\`${model}\``);
    }
    throw new HeroError(
      'invalid_input',
      `Codex has no model \`${typed}\`. Choose from ${offered.join(', ')}.`,
    );
  }

  private async confined(method: string, params: object): Promise<Thread> {
    const { profile } = this.session;
    const settings = threadSettings(profile);
    const result = confinedSchema.parse(await this.callThroughSandbox(method, { ...params, ...settings }));
    if (result.activePermissionProfile?.id === settings.permissions) return result.thread;
    throw new HeroError(
      'not_allowed',
      `Codex did not apply the \`${profile}\` profile. Check the sandbox settings in its config.toml.`,
    );
  }

  /** Codex reads a thread's AGENTS.md in a sandbox. */
  private async callThroughSandbox(method: string, params: object): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.connection.call(method, params);
      } catch (error) {
        if (attempt === MOUNT_ATTEMPTS || !(error instanceof Refusal && isMountFailure(error.reason)))
          throw error;
      }
    }
  }

  /** Puts a thread on disk. Gives its id. */
  private async save({ id, name }: Thread): Promise<string> {
    if (!name)
      await this.connection.call('thread/name/set', { threadId: id, name: placeholderName(this.session.id) });
    return id;
  }

  private async *pages<Entry extends z.ZodType>(method: string, query: object, entry: Entry) {
    let cursor: string | null | undefined;
    do {
      const page = pageOf(entry).parse(await this.connection.call(method, { ...query, cursor }));
      yield* page.data;
      cursor = page.nextCursor;
    } while (cursor);
  }
}

/**
 * Codex 0.177 lists a review only once it is over. From its start it lists an inner turn, which holds the reviewer's
 * prompt and never ends. That one stands in for the review.
 */
function asReview(turn: Turn): Turn | undefined {
  const { id, rootTurnId, items } = turn;
  const isInner = items.length === 1 && items[0]?.type === 'userMessage' && !items[0].clientId;
  if (!rootTurnId || rootTurnId === id || !isInner) return undefined;
  return { ...turn, id: rootTurnId, items: [{ type: 'enteredReviewMode', id }] };
}

function pageOf<Entry extends z.ZodType>(entry: Entry) {
  return z.object({ data: z.array(entry), nextCursor: z.string().nullish() });
}

/** Whether a person talks to this thread, which is not so for a sub-agent's or for the one that makes titles. */
export function isConversation(thread: Thread): boolean {
  return !thread.ephemeral && !thread.parentThreadId;
}
