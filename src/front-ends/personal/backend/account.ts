import { z } from 'zod';
import type { SlackApi } from '../../slack/api.js';
import { pagesOf } from '../../slack/api.js';
import type { ThreadMessage } from '../contract.js';
import { isCopyOf, notePieces } from '../wording.js';

export interface Identity {
  workspace: string;
  user: string;
  selfDm: string;
}

const slackMessage = z.object({
  ts: z.string(),
  thread_ts: z.string().optional(),
  user: z.string().optional(),
  bot_id: z.string().nullish(),
  subtype: z.string().optional(),
  text: z.string().default(''),
});
export type SlackMessage = z.output<typeof slackMessage>;

const page = z.object({ messages: z.array(slackMessage) });
const authTest = z.object({ team_id: z.string(), user_id: z.string() });
const opened = z.object({ channel: z.object({ id: z.string() }) });

/** The user's own Slack account. */
export class Account {
  private identity?: Identity;

  constructor(readonly api: SlackApi) {}

  async whoAmI(): Promise<Identity> {
    if (this.identity) return this.identity;
    const { team_id: workspace, user_id: user } = authTest.parse(await this.api.call('auth.test'));
    const { channel } = opened.parse(await this.api.call('conversations.open', { users: user }));
    this.identity = { workspace, user, selfDm: channel.id };
    return this.identity;
  }

  /** Nothing if it has been deleted. */
  async message(channel: string, threadTs: string, ts: string): Promise<SlackMessage | undefined> {
    const args = { channel, ts: threadTs, oldest: ts, latest: ts, inclusive: true };
    return page
      .parse(await this.api.call('conversations.replies', args))
      .messages.find((each) => each.ts === ts);
  }

  /** The newest `limit`, oldest first. */
  async readThread(channel: string, threadTs: string, limit: number): Promise<ThreadMessage[]> {
    const me = (await this.whoAmI()).user;
    // The root heads every page.
    const found = new Map<string, ThreadMessage>();
    for await (const { messages } of pagesOf(
      this,
      'conversations.replies',
      { channel, ts: threadTs },
      page,
    )) {
      for (const { ts, user, bot_id, text } of messages) {
        found.set(ts, { ts, user: user ?? bot_id ?? 'unknown', text, is_self: user === me });
      }
    }
    return [...found.values()].slice(-limit);
  }

  /** Slack would fetch a link to unfurl it, and an agent may have put something private in its address. */
  async send(channel: string, threadTs: string | undefined, text: string): Promise<string> {
    const args = { channel, thread_ts: threadTs, text, unfurl_links: false, unfurl_media: false };
    return z.object({ ts: z.string() }).parse(await this.api.call('chat.postMessage', args)).ts;
  }

  /** Slack has no API for drafts, so this writes a note in the self-DM. Asked again, it writes no second one. */
  async draft(channel: string, threadTs: string, text: string): Promise<void> {
    const { selfDm } = await this.whoAmI();
    const linked = await this.api.call('chat.getPermalink', { channel, message_ts: threadTs });
    const { permalink } = z.object({ permalink: z.string() }).parse(linked);
    const { messages } = page.parse(
      await this.api.call('conversations.history', { channel: selfDm, limit: 20 }),
    );
    for (const piece of notePieces(
      `A draft for <${permalink.replaceAll('&', '&amp;')}|this thread>:\n${text}`,
    )) {
      // Both ways, or a draft that only begins like an earlier one would be lost.
      const isThere = messages.some((note) => isCopyOf(piece, note.text) && isCopyOf(note.text, piece));
      if (!isThere) await this.send(selfDm, undefined, piece);
    }
  }
}
