/** Runs one job whenever it is asked to, never twice at once. Requests made during a run share the next run. */
export class SerialJob {
  private running?: Promise<void>;
  private again = false;

  constructor(
    private readonly job: () => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Resolves after a run that began later than this call. Never rejects. */
  request(): Promise<void> {
    this.again = true;
    this.running ??= this.drain();
    return this.running;
  }

  async idle(): Promise<void> {
    await this.running;
  }

  private async drain(): Promise<void> {
    // The caller may be inside a transaction, which has to commit first.
    await undefined;
    while (this.again) {
      this.again = false;
      await this.job().catch(this.onError);
    }
    this.running = undefined;
  }
}
