import { z } from 'zod';
import type { SlackApi } from '../api.js';

const identity = z.object({ user_id: z.string() });
const authorized = z.object({ authorizations: z.array(identity.extend({ is_bot: z.boolean() })) });

/** The bot's own member id. Every event names it, so Slack is asked only if none has come yet. */
export class BotUser {
  private known?: string;

  constructor(
    private readonly api: SlackApi,
    private readonly signal: AbortSignal,
  ) {}

  learnFrom(envelopeBody: unknown): void {
    this.known ??= authorized
      .safeParse(envelopeBody)
      .data?.authorizations.find((user) => user.is_bot)?.user_id;
  }

  async id(): Promise<string> {
    this.known ??= identity.parse(await this.api.call('auth.test', {}, this.signal)).user_id;
    return this.known;
  }
}
