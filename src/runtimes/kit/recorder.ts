import { isDeepStrictEqual } from 'node:util';
import type { CheckpointCodec } from './checkpoint.js';
import type { ClosedHow, RuntimeContext, RuntimeEvent } from './runtime.js';

/** A private copy of a runtime's state to edit, and the events to store with it. */
export class Change<State> {
  readonly events: RuntimeEvent[] = [];

  constructor(readonly state: State) {}

  readonly emit = (event: RuntimeEvent): void => {
    this.events.push(event);
  };
}

type Edit<State> = (change: Change<State>) => void;

/** Not a `HeroError`, which would refuse an input that the next daemon has to look into. */
export function detachedError(): Error {
  return new Error('The driver is detached.');
}

/** Holds an agent's state, and stores it only together with the events that its changes stand for. */
export abstract class Recorder<State extends object> {
  /** The events that wait to be stored. Set while the stored checkpoint is out of date. */
  private backlog?: RuntimeEvent[];
  closed = false;

  constructor(
    readonly context: RuntimeContext,
    private readonly codec: CheckpointCodec<State>,
    protected current: State,
  ) {}

  get state(): Readonly<State> {
    return this.current;
  }

  get hasBacklog(): boolean {
    return this.backlog !== undefined;
  }

  /** Stores a change, after any backlog. If this throws, as on a full disk, nothing has changed. */
  commit(edit: Edit<State> = () => {}): void {
    this.store(this.prepare(edit));
  }

  /** Commits new values for some fields. */
  set(fields: Partial<State>): void {
    this.commit(({ state }) => Object.assign(state, fields));
  }

  /** Makes a change in memory. It is stored with the next commit, so a full disk does not stop it. */
  stage(edit: Edit<State>): void {
    const { state, events } = this.prepare(edit);
    this.backlog ??= [];
    this.backlog.push(...events);
    this.current = state;
    this.changed();
  }

  /** Makes a change, and stores it if it can. Otherwise it waits for `retry` or `commit`. */
  update(edit: Edit<State>): void {
    const { hasBacklog } = this;
    this.stage(edit);
    if (!hasBacklog) this.retry();
  }

  retry(): void {
    try {
      if (this.backlog && !this.closed) this.commit();
    } catch (err) {
      this.context.log.warn({ err }, 'could not store what the agent said; it is kept for the next try');
    }
  }

  /** From now on a change throws. */
  close(): void {
    this.retry();
    this.closed = true;
  }

  /** How a request really ended, where Hero knows better than the agent. */
  protected abstract outcomeOf(requestId: string, reported: ClosedHow): ClosedHow;

  protected copy(state: State): State {
    return structuredClone(state);
  }

  /** Called after each change that took effect. */
  protected changed(): void {}

  protected prepare(edit: Edit<State>): Change<State> {
    if (this.closed) throw detachedError();
    const change = new Change(this.copy(this.current));
    edit(change);
    for (const event of change.events)
      if (event.kind === 'request.closed') event.how = this.outcomeOf(event.requestId, event.how);
    return change;
  }

  /** Gives the events that it stored, or undefined if there was nothing to store. */
  protected store({ state, events }: Change<State>): RuntimeEvent[] | undefined {
    const { backlog, current } = this;
    if (!backlog && events.length === 0 && isDeepStrictEqual(state, current)) return undefined;

    const all = [...(backlog ?? []), ...events];
    // `report` may call back into the driver, which must not find the same backlog again.
    this.backlog = undefined;
    this.current = state;
    try {
      this.context.report(all, this.codec.encode(state));
    } catch (error) {
      this.backlog = backlog;
      this.current = current;
      throw error;
    }
    this.changed();
    return all;
  }
}
