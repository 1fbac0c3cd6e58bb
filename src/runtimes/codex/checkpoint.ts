import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { sha256 } from '../../domain/digest.js';
import type { RuntimeContext } from '../kit/runtime.js';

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
