import { z } from 'zod';
import { isMemberId } from '../../domain/actor.js';
import { withDeadline } from '../../domain/async.js';
import { messageOf } from '../../domain/errors.js';
import { oneLine } from '../../domain/text.js';
import { HOUR_MS } from '../../domain/time.js';
import { pagesOf } from './api.js';
import type { BotUser, SlackContext } from './context.js';
import type { Person } from './tables.js';

const FRESH_MS = HOUR_MS;
const NAME_CHARS = 60;
/** A reply is not held up for longer by a look-up that it can do without. */
const LOOK_UP_MS = 3000;

const words = z.string().nullish();
const userSchema = z.object({
  user: z.object({
    name: words,
    tz: words,
    is_restricted: z.boolean().nullish(),
    profile: z.object({ display_name: words, real_name: words }).nullish(),
  }),
});
const channelSchema = z.object({
  channel: z.object({ is_private: z.boolean().nullish(), is_channel: z.boolean().nullish() }),
});
const membersPage = z.object({ members: z.array(z.string()) });

/** What Slack says of its members. An app without the scope `users:read` does without their names. */
export class People {
  constructor(
    private readonly context: SlackContext,
    private readonly botUser: BotUser,
  ) {}

  /** Asks Slack at most once an hour. Never rejects. */
  async get(id: string): Promise<Person | undefined> {
    const { tables, log, signal } = this.context;
    const known = tables.people.get(id);
    if (known && Math.abs(Date.now() - known.at) < FRESH_MS) return known;
    const asking = this.ask(id).catch((error: unknown) => {
      if (!signal.aborted) log.debug(`Could not look up ${id}: ${messageOf(error)}`);
    });
    await withDeadline(asking, LOOK_UP_MS);
    return signal.aborted ? known : tables.people.get(id);
  }

  /** Whether they are in the channel, or could open it without being invited. False when Slack cannot say. */
  async mayRead(user: string, channel: string): Promise<boolean> {
    const { api, signal } = this.context;
    try {
      for await (const { members } of pagesOf(
        this.context,
        'conversations.members',
        { channel, limit: 1000 },
        membersPage,
      )) {
        if (members.includes(user)) return true;
      }
      const { channel: info } = channelSchema.parse(
        await api.call('conversations.info', { channel }, signal),
      );
      return info.is_channel === true && !info.is_private && (await this.get(user))?.isGuest === false;
    } catch {
      return false;
    }
  }

  private async ask(id: string): Promise<void> {
    const { api, tables, signal } = this.context;
    if (!isMemberId(id) || !(await this.botUser.hasScope('users:read'))) return;
    const { user } = userSchema.parse(await api.call('users.info', { user: id }, signal));
    signal.throwIfAborted();
    tables.people.set(id, {
      name: oneLine(user.profile?.display_name || user.profile?.real_name || user.name || id, NAME_CHARS),
      timeZone: user.tz ?? undefined,
      isGuest: user.is_restricted === true,
      at: Date.now(),
    });
  }
}
