import { z } from 'zod';
import type { Cause } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import { slackErrorOf } from '../api.js';
import { callAudited } from './audit.js';
import type { Receiving } from './receiving.js';

/** A burst of starts in one channel shares one look-up. */
const REMEMBER_MS = 3000;

const INVITE =
  'Hero cannot post here, so nothing was started. Invite it with `/invite @Hero`, or use a channel that it is in, and try again.';
const ARCHIVED = 'This channel is archived, so nothing was started. Use another channel.';

const infoSchema = z.object({
  channel: z.object({
    is_member: z.boolean().optional(),
    is_im: z.boolean().optional(),
    is_private: z.boolean().optional(),
    is_archived: z.boolean().optional(),
  }),
});

/** Gets the bot into a channel before a session's thread is started there. */
export class Membership {
  private readonly checks = new Map<string, Promise<void>>();

  constructor(private readonly receiving: Receiving) {}

  /** Throws what to do if the bot cannot get in. */
  ensure(channel: string, cause: Cause): Promise<void> {
    const known = this.checks.get(channel);
    if (known) return known;

    const check = this.enter(channel, cause);
    const forget = (): boolean => this.checks.delete(channel);
    check.then(() => setTimeout(forget, REMEMBER_MS).unref(), forget);
    this.checks.set(channel, check);
    return check;
  }

  private async enter(channel: string, cause: Cause): Promise<void> {
    const { api, signal } = this.receiving;
    const info = await api.call('conversations.info', { channel }, signal).catch((error: unknown) => {
      // To a bot, a private channel that it is not in does not exist.
      if (slackErrorOf(error) === 'channel_not_found') throw new HeroError('unavailable', INVITE);
      throwIfTokenRefused(error);
    });
    // When Slack cannot say, the session starts, and delivery keeps trying to post its card.
    const found = infoSchema.safeParse(info).data?.channel;
    if (found?.is_archived) throw new HeroError('unavailable', ARCHIVED);
    if (!found || found.is_member || found.is_im) return;
    if (found.is_private) throw new HeroError('unavailable', INVITE);

    await callAudited('conversations.join', { channel }, cause, this.receiving).catch((error: unknown) => {
      throw new HeroError('unavailable', INVITE, { cause: error });
    });
  }
}

function throwIfTokenRefused(error: unknown): void {
  const refusal = slackErrorOf(error) ?? '';
  if (!/^(invalid_auth|token_revoked|token_expired|account_inactive)$/.test(refusal)) return;
  throw new HeroError(
    'unavailable',
    `Slack refuses Hero's bot token (\`${refusal}\`), so nothing was started. \`/hero doctor\` says how to fix it.`,
  );
}
