import pLimit from 'p-limit';

/** A read that never overlaps itself. Unlike a `SerialJob`, it tells each caller how their own run went. */
export class SharedRead {
  private readonly inTurn = pLimit(1);
  private next?: Promise<void>;

  constructor(private readonly read: () => Promise<void>) {}

  /** Settles as a run that begins after this call does. Callers share a run that has yet to begin. */
  request(): Promise<void> {
    this.next ??= this.inTurn(() => {
      this.next = undefined;
      return this.read();
    });
    return this.next;
  }

  idle(): Promise<void> {
    return this.inTurn(() => {});
  }
}
