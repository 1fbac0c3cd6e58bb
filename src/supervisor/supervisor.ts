import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { type Limits, storeLimits } from './limits.js';
import { runPass } from './pass.js';
import type { PassContext, PassReport } from './pass-context.js';
import { deedsInWords } from './report-words.js';

const PASS_INTERVAL_MS = 10 * 60_000;
/** Replies sent while the daemon was down are read back first, so that their sessions are not taken for idle. */
const FIRST_PASS_MS = 60_000;

/** The daemon's passes: on a slow timer and on request, one at a time. */
export class Supervisor {
  private readonly inTurn = pLimit(1);
  private timer?: NodeJS.Timeout;
  private readonly stopping = new AbortController();

  constructor(
    private readonly context: PassContext & { limits: Limits },
    private readonly log: Logger,
  ) {}

  start(): void {
    storeLimits(this.context.store, this.context.limits);
    this.schedule(FIRST_PASS_MS);
  }

  pass(): Promise<PassReport> {
    return this.inTurn(async () => {
      const report = await runPass(this.context, { signal: this.stopping.signal });
      for (const deed of deedsInWords(report)) this.log.info(deed);
      for (const problem of report.problems) this.log.warn(problem);
      return report;
    });
  }

  async stop(): Promise<void> {
    clearTimeout(this.timer);
    this.stopping.abort();
    await this.inTurn(() => {});
  }

  private schedule(waitMs: number): void {
    this.timer = setTimeout(() => {
      this.schedule(PASS_INTERVAL_MS);
      void this.pass();
    }, waitMs);
  }
}
