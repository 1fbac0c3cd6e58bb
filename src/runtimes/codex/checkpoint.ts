import { randomBytes } from 'node:crypto';
import { appendFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { sha256 } from '../../domain/digest.js';
import type { EventOf } from '../../domain/events.js';
import type { RuntimeContext, RuntimeEvent } from '../kit/runtime.js';

/** What the store puts in place of a secret, in any string of a checkpoint. */
const REDACTED = '[redacted]';

/** The `lastTurnId` of a thread that is told from its first turn. */
export const NO_TURN = '';

const messageSchema = z.object({
  clientId: z.string(),
  text: z.string(),
  /** Of the text as it was written. Release 0.1 stored none. */
  digest: z.string().optional(),
  /** The turn that took it, and whether it began that turn. */
  taken: z.object({ turnId: z.string(), first: z.boolean() }).optional(),
  /** Codex is known not to have it. With neither this nor `taken`, it may or may not have arrived. */
  unsent: z.boolean().optional(),
  /** It was sent to a server that has died since. */
  orphaned: z.boolean().optional(),
});
export type Message = z.output<typeof messageSchema>;

const requestSchema = z.object({
  id: z.string(),
  source: z.enum(['server', 'plan', 'screen']),
  turnId: z.string().optional(),
  /** For a request of the server's: what it asks, and the tool call that it is about. */
  type: z.string().optional(),
  itemId: z.string().optional(),
  /** For a dialog: the digest of its screen. */
  screen: z.string().optional(),
  /** For a dialog: it goes away without an answer. */
  withdrawn: z.boolean().optional(),
});
export type OpenRequest = z.output<typeof requestSchema>;

const stateSchema = z.object({
  /** Prefixes request ids, because each app-server counts its requests from 0. */
  launch: z.string(),
  /** The boot of the machine in which the server runs, where the system names it. */
  boot: z.string().optional(),
  threadId: z.guid().optional(),
  /** A thread from outside Hero, which the next launch takes over. */
  localThreadId: z.string().optional(),
  /** `closed`: the TUI has yet to be opened on this thread. `starting`: it has not shown its composer. */
  terminal: z.enum(['closed', 'starting', 'up']),
  model: z.string().optional(),
  /** This was salvaged from a checkpoint that did not parse, and says nothing of what has been told. */
  damaged: z.boolean().optional(),

  /** The last turn that was told to its end, or that came before Hero entered the thread. */
  lastTurnId: z.string().optional(),
  /**
   * The highest id that Hero knew when it entered the thread. Ids are UUIDv7, which sort by the machine's clock, so
   * their order is used only where Codex gives no other.
   */
  floor: z.string(),
  turn: z
    .object({
      id: z.string(),
      /** The id that its events carry. */
      toldAs: z.string(),
      /** Its newest finished items. */
      told: z.array(z.string()),
      /** The titles of its unfinished steps, by id. */
      running: z.record(z.string(), z.string()),
      /** The client id of the message that began it, if that was known at its start. */
      openedBy: z.string().optional(),
      plan: z.string().optional(),
      compacted: z.boolean().optional(),
    })
    .optional(),

  /** Hero has asked for a new thread, and has not entered it yet. */
  clearing: z.boolean().optional(),
  /** The last `!compact`, which is offered again if a daemon dies before it has passed on the outcome. */
  compaction: z
    .object({
      status: z.enum(['requested', 'done', 'interrupted', 'failed', 'lost', 'overdue']),
      turnId: z.string().optional(),
    })
    .optional(),

  /** Messages for Codex that its history does not show yet. */
  outbox: z.array(messageSchema),
  /** The client ids of the newest messages that have left the outbox. */
  delivered: z.array(z.string()),

  requests: z.array(requestSchema),
  /** The newest requests that Hero has answered. */
  answered: z.array(z.string()),
  /** What "Allow for session" has granted: by the digest of each thing, the id of the request that was answered so. */
  grants: z.record(z.string(), z.string()).default({}),
});
export type State = z.output<typeof stateSchema>;

export function emptyState(): State {
  return {
    launch: randomBytes(4).toString('hex'),
    terminal: 'closed',
    floor: '',
    outbox: [],
    delivered: [],
    requests: [],
    answered: [],
    grants: {},
  };
}

/** Undefined only if there is no checkpoint. */
export function savedState(checkpoint: unknown): State | undefined {
  if (checkpoint === undefined) return undefined;
  const state = stateSchema.safeParse(checkpoint).data ?? salvage(checkpoint);
  if (state.model?.includes(REDACTED)) state.model = undefined;
  // Release 0.1 stored a dialog's text.
  for (const request of state.requests) {
    if (request.screen && !/^[\da-f]{64}$/.test(request.screen)) request.screen = sha256(request.screen);
  }
  return state;
}

/** Reads the ids from the text, which finds them in JSON that is cut short too. */
function salvage(checkpoint: unknown): State {
  const text = typeof checkpoint === 'string' ? checkpoint : JSON.stringify(checkpoint);
  const field = (name: string, value: string) => new RegExp(`"${name}": ?"(${value})"`).exec(text)?.[1];
  const uuid = String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;
  const empty = emptyState();
  return {
    ...empty,
    damaged: true,
    launch: field('launch', String.raw`[\da-f]{8}`) ?? empty.launch,
    threadId: field('threadId', uuid),
    localThreadId: field('localThreadId', uuid),
    terminal: 'starting',
  };
}

/** The conversation goes on from the last launch; its requests do not. */
export function stateForLaunch({ checkpoint, session }: RuntimeContext, boot?: string): State {
  const saved = savedState(checkpoint) ?? emptyState();
  // A power cut can take the end of Codex's history, and that of the checkpoint, so neither proves a message unread.
  const sameBoot = boot !== undefined && boot === saved.boot;
  return {
    ...saved,
    launch: emptyState().launch,
    boot,
    model: saved.model ?? session.model,
    terminal: 'closed',
    clearing: undefined,
    compaction: undefined,
    outbox: saved.outbox.map(({ taken, unsent, ...message }) =>
      sameBoot ? { ...message, taken, unsent, orphaned: !unsent } : { ...message, orphaned: true },
    ),
    requests: [],
    answered: [],
  };
}

/** Only Linux has one in a file. */
export function bootId(): Promise<string | undefined> {
  return readFile('/proc/sys/kernel/random/boot_id', 'utf8').then(
    (text) => text.trim(),
    () => undefined,
  );
}

/** False if the store took a secret out of it. */
export function isIntact({ text, digest }: Message): boolean {
  return digest ? sha256(text) === digest : !text.includes(REDACTED);
}

export type Tell = (event: RuntimeEvent) => void;
export type ClosedHow = EventOf<'request.closed'>['how'];
type Change = (state: State, tell: Tell) => void;

/** Inputs and answers are given one at a time, so only the last few can be offered again. */
const RECENT_IDS = 32;

export function remember(ids: string[], id: string, limit = RECENT_IDS): void {
  if (!ids.includes(id)) ids.push(id);
  if (ids.length > limit) ids.shift();
}

/**
 * The checkpoint. It is stored only together with the events that its changes stand for. On a full disk both wait in
 * memory, because Codex's own history may be on the same disk. If the daemon dies then, that history is read again.
 */
export class Ledger {
  private current: State;
  /** Set while the stored checkpoint is older than `current`. */
  private backlog: RuntimeEvent[] | undefined;
  private closed = false;

  constructor(
    private readonly context: Pick<RuntimeContext, 'report' | 'log'>,
    state: State,
    readonly sent: SentLog,
  ) {
    this.current = state;
  }

  get state(): Readonly<State> {
    return this.current;
  }

  get hasBacklog(): boolean {
    return this.backlog !== undefined;
  }

  /** Records what has happened. What cannot be stored now waits for `retry` or `commit`. */
  update(change: Change): void {
    const { next, events } = this.prepare(change);
    this.current = next;
    const waiting = this.backlog;
    this.backlog = waiting ?? [];
    this.backlog.push(...events);
    if (!waiting) this.retry();
  }

  /** Records what Hero is about to do. If this throws, nothing was told and nothing has changed. */
  commit(change: Change = () => {}): void {
    const { next, events } = this.prepare(change);
    this.store(events, next);
  }

  retry(): void {
    if (!this.backlog || this.closed) return;
    try {
      this.store([], this.current);
    } catch (error) {
      this.context.log.warn({ err: error }, 'cannot store what Codex said; trying again soon');
    }
  }

  close(): void {
    this.retry();
    this.closed = true;
  }

  /** `report` may call back into the driver, which must not find the same backlog again. */
  private store(events: RuntimeEvent[], next: State): void {
    const { backlog, current } = this;
    this.backlog = undefined;
    this.current = next;
    try {
      this.context.report([...(backlog ?? []), ...events], next);
    } catch (error) {
      this.backlog = backlog;
      this.current = current;
      throw error;
    }
  }

  private prepare(change: Change): { next: State; events: RuntimeEvent[] } {
    if (this.closed) throw new Error('The Codex driver is detached.');
    const next = structuredClone(this.current);
    const events: RuntimeEvent[] = [];
    change(next, (event) => {
      // Hero settled this request itself, and a restored database has no record of that.
      const forgotten =
        event.kind === 'request.closed' && event.how !== 'answered' && this.sent.has(event.requestId);
      events.push(forgotten ? { ...event, how: 'unknown' } : event);
    });
    return { next, events };
  }
}

/** Closes the open requests that `which` picks. One that Hero answered closes as `answered`. */
export function closeRequests(
  state: State,
  tell: Tell,
  how: ClosedHow,
  which: (request: OpenRequest) => boolean,
): void {
  for (const { id } of state.requests.filter(which)) {
    tell({ kind: 'request.closed', requestId: id, how: state.answered.includes(id) ? 'answered' : how });
  }
  state.requests = state.requests.filter((request) => !which(request));
}

const REMOVED = '-';

/**
 * The ids of the messages that Hero has sent to Codex, and of the requests that it has settled. They are kept in the
 * session's folder, so they tell what a database that was restored from a backup has forgotten. A line that cannot be
 * written costs only that, so nothing fails by it.
 */
export class SentLog {
  private readonly ids = new Set<string>();

  private constructor(private readonly file: string) {}

  static async open(dir: string): Promise<SentLog> {
    const log = new SentLog(join(dir, 'codex-sent'));
    const text = await readFile(log.file, 'utf8').catch(() => '');
    for (const line of text.split('\n')) log.apply(line);
    return log;
  }

  has(id: string): boolean {
    return this.ids.has(id);
  }

  add(id: string): Promise<void> {
    return this.append(id);
  }

  remove(id: string): Promise<void> {
    return this.append(REMOVED + id);
  }

  private async append(line: string): Promise<void> {
    this.apply(line);
    // The line break comes first, in case a full disk has cut the last line short.
    await appendFile(this.file, `\n${line}`, { mode: 0o600 }).catch(() => {});
  }

  private apply(line: string): void {
    if (line.startsWith(REMOVED)) this.ids.delete(line.slice(REMOVED.length));
    else this.ids.add(line);
  }
}
