import { HERO } from '../../../domain/actor.js';
import { SerialJob } from '../../../domain/async.js';
import type { Finding } from '../../../domain/errors.js';
import { reasonOf } from '../api.js';
import { callAudited, type SlackContext } from '../context.js';
import { listChannels } from './repo-channels.js';

/** Whoever invites the bot need not touch Hero. */
const RETRY_MS = 30_000;

/** Gets the bot into each channel that a watch names, and stores its id. It creates none. */
export class WatchedChannels {
  /** By channel name, why it is not watched. */
  private readonly troubles = new Map<string, string>();
  private readonly job: SerialJob;
  private retry?: NodeJS.Timeout;

  /** `onBound` is told of a channel that is new, where a message may have come since its watch was written. */
  constructor(
    private readonly context: SlackContext,
    private readonly onBound: () => void,
  ) {
    const { log, signal } = context;
    this.job = new SerialJob(
      () => this.pass(),
      (err) => signal.aborted || log.error({ err }, 'Could not set up the watches'),
    );
  }

  bind(): Promise<void> {
    return this.job.request();
  }

  findings(): Finding[] {
    return this.names.map((name) => {
      const [subject, trouble] = [`Watch on #${name}`, this.troubles.get(name)];
      if (!trouble) return { level: 'ok', subject, detail: 'A matching message there starts an agent.' };
      const fix = 'Type `/invite @Hero` in that channel, or correct its name in hero.toml.';
      return { level: 'problem', subject, detail: `It sees nothing: ${trouble}.`, fix };
    });
  }

  private get names(): string[] {
    return [...new Set(this.context.settings().watches.map(({ channel }) => channel))];
  }

  private async pass(): Promise<void> {
    const { context, names } = this;
    const { watchedChannels } = context.tables;
    clearTimeout(this.retry);
    for (const name of watchedChannels.keys()) if (!names.includes(name)) watchedChannels.delete(name);
    const since = Date.now();
    let listing: ReturnType<typeof listChannels> | undefined;
    for (const name of names) {
      try {
        listing ??= listChannels(context);
        const known = watchedChannels.get(name);
        // By its id first, so that renaming it in Slack changes nothing.
        const found =
          (await listing).find(({ id }) => id === known?.id) ??
          (await listing).find((each) => each.name === name);
        if (!found) throw new Error('there is no such channel, or it is private');
        if (!found.is_member)
          await callAudited('conversations.join', { channel: found.id }, { actor: HERO }, context);
        if (found.id !== known?.id) {
          watchedChannels.set(name, { id: found.id, since });
          this.onBound();
        }
        this.troubles.delete(name);
      } catch (error) {
        context.signal.throwIfAborted();
        if (!this.troubles.has(name)) context.log.warn(`Cannot watch #${name}: ${reasonOf(error)}`);
        this.troubles.set(name, reasonOf(error));
      }
    }
    if (names.some((name) => this.troubles.has(name)))
      this.retry = setTimeout(() => void this.bind(), RETRY_MS).unref();
  }
}
