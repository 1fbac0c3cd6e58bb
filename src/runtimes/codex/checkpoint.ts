import { randomBytes } from 'node:crypto';
import { appendFile, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import {
  CheckpointCodec,
  type CheckpointFormat,
  digestSchema,
  renameFields,
  salvage,
} from '../kit/checkpoint.js';
import { noteFormatChange } from '../kit/format-change.js';
import { Recorder, type Change as StateChange } from '../kit/recorder.js';
import type { ClosedHow, RuntimeContext, RuntimeEvent } from '../kit/runtime.js';

/** What the store puts in place of a secret, in any string of a checkpoint. */
export const REDACTED = '[redacted]';

/** The `lastTurnId` of a thread that is reported from its first turn. */
export const NO_TURN = '';

/** Inputs and answers are given one at a time, so only the last few can be offered again. */
export const RECENT_IDS = 32;

/** Begins a line of the `SentLog` that takes an id back. */
const REMOVED = '-';

const messageSchema = z.object({
  clientId: z.string(),
  text: z.string(),
  /** The skill that it runs. */
  skill: z.object({ name: z.string(), path: z.string() }).optional(),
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
  screen: digestSchema.optional(),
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
  /** The thread that was held outside Hero. Its name may tell of prompts that were never shown here. */
  inheritedThreadId: z.string().optional(),
  /** `closed`: the TUI has yet to be opened on this thread. `starting`: it has not shown its composer. */
  terminal: z.enum(['closed', 'starting', 'up']),
  model: z.string().optional(),
  /** Whether the server was started with Hero's bridge. */
  hasBridge: z.boolean().optional(),
  /** This was salvaged from a checkpoint that did not parse, and says nothing of what has been reported. */
  damaged: z.boolean().optional(),

  /** The last turn that was reported to its end, or that came before Hero entered the thread. */
  lastTurnId: z.string().optional(),
  /**
   * The highest id that Hero knew when it entered the thread. Ids are UUIDv7, which sort by the machine's clock, so
   * their order is used only where Codex gives no other.
   */
  highestOldId: z.string(),
  turn: z
    .object({
      id: z.string(),
      /** The id that its events carry. */
      emittedAs: z.string(),
      /** Its newest finished items. */
      emitted: z.array(z.string()),
      /** The titles of its unfinished steps, by id. */
      running: z.record(z.string(), z.string()),
      /** The client id of the message that began it, if that was known at its start. */
      openedBy: z.string().optional(),
      plan: z.string().optional(),
      compacted: z.boolean().optional(),
      isReview: z.boolean().optional(),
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

  /** The client id of the input for which Hero has asked for a review that has not shown yet. */
  reviewFor: z.string().optional(),

  /** Messages for Codex that its history does not show yet. */
  outbox: z.array(messageSchema),
  /** The client ids of the newest messages that have left the outbox. */
  delivered: z.array(z.string()),

  requests: z.array(requestSchema),
  /** The newest requests that Hero has answered. */
  answered: z.array(z.string()),
  /** What "Allow for session" has granted: by the digest of each thing, the id of the request that was answered so. */
  grants: z.record(z.string(), z.string()).default({}),

  /** The digests of the newest notices about the user's hooks. */
  hookNotices: z.array(z.string()).default([]),
  /** The formats that Hero has said it cannot read. */
  unreadable: z.array(z.string()).default([]),
});
export type State = z.output<typeof stateSchema>;

export type Change = StateChange<State>;

const FORMAT: CheckpointFormat<State> = {
  schema: stateSchema,
  secret: [],
  upgrade: (fields) => renameFields(fields, { floor: 'highestOldId', told: 'emitted', toldAs: 'emittedAs' }),
};

export function emptyState(launch = randomBytes(4).toString('hex')): State {
  return {
    launch,
    terminal: 'closed',
    highestOldId: '',
    outbox: [],
    delivered: [],
    requests: [],
    answered: [],
    grants: {},
    hookNotices: [],
    unreadable: [],
  };
}

/** Undefined only if there is no checkpoint. */
export function savedState({ checkpoint, dir }: RuntimeContext): State | undefined {
  if (checkpoint === undefined) return undefined;
  const state = new CheckpointCodec(FORMAT, dir).decode(checkpoint) ?? salvagedState(checkpoint);
  if (state.model?.includes(REDACTED)) state.model = undefined;
  return state;
}

function salvagedState(checkpoint: unknown): State {
  const field = (name: string, value: string) =>
    salvage(checkpoint, new RegExp(`"${name}": ?"(${value})"`))[0];
  const uuid = String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;
  return {
    ...emptyState(field('launch', String.raw`[\da-f]{8}`)),
    damaged: true,
    threadId: field('threadId', uuid),
    localThreadId: field('localThreadId', uuid),
    terminal: 'starting',
  };
}

/** The conversation goes on from the last launch; its requests do not. */
export function stateForLaunch(context: RuntimeContext, boot?: string): State {
  const saved = savedState(context) ?? emptyState();
  // A power cut can take the end of Codex's history, and that of the checkpoint, so neither proves a message unread.
  const sameBoot = boot !== undefined && boot === saved.boot;
  return {
    ...saved,
    launch: emptyState().launch,
    boot,
    model: saved.model ?? context.session.model,
    terminal: 'closed',
    clearing: undefined,
    compaction: undefined,
    reviewFor: undefined,
    outbox: saved.outbox.map(({ taken, unsent, ...message }) =>
      sameBoot ? { ...message, taken, unsent, orphaned: !unsent } : { ...message, orphaned: true },
    ),
    requests: [],
    answered: [],
  };
}

/**
 * On a full disk the state and its events wait in memory, because Codex's own history may be on the same disk. If the
 * daemon dies then, that history is read again.
 */
export class CodexRecorder extends Recorder<State> {
  constructor(
    context: RuntimeContext,
    state: State,
    readonly sent: SentLog,
  ) {
    super(context, new CheckpointCodec(FORMAT, context.dir), state);
  }

  emit(event: RuntimeEvent): void {
    this.update(({ emit }) => emit(event));
  }

  /** Like `set`, for what has happened already, and so has to be kept on a full disk too. */
  note(fields: Partial<State>): void {
    this.update(({ state }) => Object.assign(state, fields));
  }

  noteUnreadable(what: string): void {
    this.update((change) => noteFormatChange(change, 'Codex', what));
  }

  closeRequest(requestId: string, how: ClosedHow): void {
    this.update((change) => closeRequests(change, how, ({ id }) => id === requestId));
  }

  /** A restored database has no record of the requests that Hero has settled since the backup. */
  protected outcomeOf(requestId: string, reported: ClosedHow): ClosedHow {
    return reported !== 'answered' && this.sent.has(requestId) ? 'unknown' : reported;
  }
}

/** Closes the open requests that `which` picks. One that Hero answered closes as `answered`. */
export function closeRequests(
  { state, emit }: Change,
  how: ClosedHow,
  which: (request: OpenRequest) => boolean,
): void {
  for (const { id } of state.requests.filter(which)) {
    emit({ kind: 'request.closed', requestId: id, how: state.answered.includes(id) ? 'answered' : how });
  }
  state.requests = state.requests.filter((request) => !which(request));
}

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

  remove(id: string): Promise<void> {
    return this.add(REMOVED + id);
  }

  async add(line: string): Promise<void> {
    this.apply(line);
    // The line break comes first, in case a full disk has cut the last line short.
    await appendFile(this.file, `\n${line}`, { mode: 0o600 }).catch(() => {});
  }

  private apply(line: string): void {
    if (line.startsWith(REMOVED)) this.ids.delete(line.slice(REMOVED.length));
    else this.ids.add(line);
  }
}
