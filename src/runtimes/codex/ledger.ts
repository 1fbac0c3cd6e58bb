import type { EventOf } from '../../domain/events.js';
import type { RuntimeContext, RuntimeEvent } from '../kit/runtime.js';
import type { OpenRequest, State } from './checkpoint.js';
import type { SentLog } from './sent-log.js';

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
