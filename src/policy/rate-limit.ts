const WINDOW_MS = 60_000;

/** Counts what each user did in the last minute. */
export class RateLimit {
  private readonly recent = new Map<string, number[]>();

  /** Counts one more, unless the user has reached `perMinute`. */
  admits(user: string, perMinute: number, now = performance.now()): boolean {
    const times = this.recent.get(user) ?? [];
    this.recent.set(user, times);
    while (times[0] !== undefined && times[0] <= now - WINDOW_MS) times.shift();
    if (times.length >= perMinute) return false;
    times.push(now);
    return true;
  }
}
