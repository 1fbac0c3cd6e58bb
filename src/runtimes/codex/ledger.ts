import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { RuntimeContext, RuntimeEvent } from '../runtime.js';

const stateSchema = z.object({
  /** Prefixes request ids, because each app-server counts its requests from 0. */
  launch: z.string(),
  threadId: z.string().optional(),
  /** A thread from outside Hero, which the next launch takes over. */
  localThreadId: z.string().optional(),
  /** `closed`: the TUI has yet to be opened on this thread. `starting`: it has not shown its composer. */
  terminal: z.enum(['closed', 'starting', 'up']),
  model: z.string().optional(),

  /** The last turn that was told to its end. */
  lastTurnId: z.string().optional(),
  /** Ids are UUIDv7, so they sort by time. Turns older than this came before Hero entered the thread. */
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
      plan: z.string().optional(),
    })
    .optional(),

  /** Messages for Codex that its history does not show yet. */
  outbox: z.array(
    z.object({
      clientId: z.string(),
      text: z.string(),
      /** The turn that took it, and whether it began that turn. Without one, it waits to be sent. */
      taken: z.object({ turnId: z.string(), first: z.boolean() }).optional(),
    }),
  ),
  /** The client ids of the newest messages that have left the outbox. */
  delivered: z.array(z.string()),

  requests: z.array(
    z.object({
      id: z.string(),
      source: z.enum(['server', 'plan', 'screen']),
      turnId: z.string().optional(),
      screen: z.string().optional(),
    }),
  ),
  /** The newest requests that Hero has answered. */
  answered: z.array(z.string()),
});

export type State = z.output<typeof stateSchema>;
export type Tell = (event: RuntimeEvent) => void;

/** Inputs and answers are given one at a time, so only the last few can be offered again. */
const RECENT_IDS = 32;

export function remember(ids: string[], id: string, limit = RECENT_IDS): void {
  if (!ids.includes(id)) ids.push(id);
  if (ids.length > limit) ids.shift();
}

/** The checkpoint. It changes only together with the events that the change stands for. */
export class Ledger {
  private current: State;
  private closed = false;

  constructor(
    private readonly context: Pick<RuntimeContext, 'report'>,
    state: State,
  ) {
    this.current = state;
  }

  get state(): Readonly<State> {
    return this.current;
  }

  /** If this throws, nothing was told and nothing has changed. */
  update(change: (state: State, tell: Tell) => void): void {
    if (this.closed) throw new Error('The Codex driver is detached.');
    const next = structuredClone(this.current);
    const events: RuntimeEvent[] = [];
    change(next, (event) => events.push(event));
    this.context.report(events, next);
    this.current = next;
  }

  close(): void {
    this.closed = true;
  }
}

export function savedState(checkpoint: unknown): State | undefined {
  return stateSchema.safeParse(checkpoint).data;
}

/** The conversation goes on from the last launch; its requests do not. */
export function stateForLaunch({ checkpoint, session }: RuntimeContext): State {
  const saved = savedState(checkpoint);
  return {
    floor: '',
    outbox: [],
    delivered: [],
    ...saved,
    model: saved?.model ?? session.model,
    launch: randomBytes(4).toString('hex'),
    terminal: 'closed',
    requests: [],
    answered: [],
  };
}

/** Closes the open requests that `which` picks. One that Hero answered closes as `answered`. */
export function closeRequests(
  state: State,
  tell: Tell,
  how: 'terminal' | 'withdrawn',
  which: (request: State['requests'][number]) => boolean,
): void {
  for (const { id } of state.requests.filter(which)) {
    tell({ kind: 'request.closed', requestId: id, how: state.answered.includes(id) ? 'answered' : how });
  }
  state.requests = state.requests.filter((request) => !which(request));
}
