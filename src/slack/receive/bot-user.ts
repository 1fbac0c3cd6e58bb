import { z } from 'zod';
import type { SlackApi } from '../api.js';

const identity = z.object({ user_id: z.string() });
const workspace = z.object({ url: z.url() });
const authorized = z.object({ authorizations: z.array(identity.extend({ is_bot: z.boolean() })) });

/** The bot's own member id. Every event names it, so Slack is asked only if none has come yet. */
export class BotUser {
  known?: string;
  private url?: string;

  constructor(
    private readonly api: SlackApi,
    private readonly signal: AbortSignal,
  ) {}

  learnFrom(envelopeBody: unknown): void {
    this.known ??= authorized
      .safeParse(envelopeBody)
      .data?.authorizations.find((user) => user.is_bot)?.user_id;
  }

  /** False while the id is not known. */
  isMentionedIn(text: string): boolean {
    return [...text.matchAll(/<@(\w+)[|>]/g)].some(([, id]) => id === this.known);
  }

  /** Where links to its workspace's messages begin. It ends in a slash. */
  async workspaceUrl(): Promise<string> {
    this.url ??= workspace.parse(await this.api.call('auth.test', {}, this.signal)).url;
    return this.url;
  }

  async id(): Promise<string> {
    this.known ??= identity.parse(await this.api.call('auth.test', {}, this.signal)).user_id;
    return this.known;
  }
}
