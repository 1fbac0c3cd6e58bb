import { z } from 'zod';
import { isAfter, sortable, timeOf } from '../../../domain/personal.js';
import { DAY_MS } from '../../../domain/time.js';
import { pagesOf, type SlackApi, slackErrorOf } from '../../slack/api.js';
import type { SweptMessage, ThreadMessage } from '../contract.js';
import { isCopyOf, notePieces } from '../wording.js';

/** `after:` counts whole days in the user's time zone, and leaves out the day that it names. */
const DATE_MARGIN_MS = 2 * DAY_MS;
/** Keeps a sweep within its time. The messages that are left over come with the next one. */
const LOOK_UPS_PER_SWEEP = 20;

interface Identity {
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
type SlackMessage = z.output<typeof slackMessage>;

const page = z.object({ messages: z.array(slackMessage) });
const authTest = z.object({ team_id: z.string(), user_id: z.string() });
const opened = z.object({ channel: z.object({ id: z.string() }) });

const searchPage = z.object({
  messages: z.object({
    matches: z.array(
      z.object({
        ts: z.string(),
        type: z.string().optional(),
        permalink: z.string().default(''),
        channel: z.object({ id: z.string(), name: z.string().optional(), is_im: z.boolean().optional() }),
      }),
    ),
    paging: z.object({ pages: z.number() }),
  }),
});
type Match = z.output<typeof searchPage>['messages']['matches'][number];

const TYPED_SUBTYPES = [undefined, 'file_share', 'thread_broadcast', 'me_message'];
const GONE = ['thread_not_found', 'message_not_found', 'channel_not_found'];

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
    const args = { channel, ts: threadTs };
    for await (const { messages } of pagesOf(this, 'conversations.replies', args, page)) {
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
    const note = `A draft for <${permalink.replaceAll('&', '&amp;')}|this thread>:\n${text}`;
    for (const piece of notePieces(note)) {
      // Both ways, or a draft that only begins like an earlier one would be lost.
      const isThere = messages.some((each) => isCopyOf(piece, each.text) && isCopyOf(each.text, piece));
      if (!isThere) await this.send(selfDm, undefined, piece);
    }
  }
}

/** Sweeps by Slack's search, the one call that finds new replies in old threads. */
export class Search {
  /** What the last sweep's messages turned out to be. `undefined`: deleted. */
  private known = new Map<string, SweptMessage | undefined>();

  constructor(private readonly account: Account) {}

  /** Direct messages, and `channels`. With no list, everything that the user can see. Oldest first. */
  async sweep(since: string, channels?: string[]): Promise<SweptMessage[]> {
    const places = channels ? ['is:dm', ...channels.map(inChannel)] : [''];
    const matches = new Map<string, Match>();
    for (const place of places) {
      for await (const match of this.matches(place, since))
        matches.set(`${sortable(match.ts)} ${match.channel.id}`, match);
    }

    const keys = [...matches.keys()].sort();
    for (const key of keys.filter((each) => !this.known.has(each)).slice(0, LOOK_UPS_PER_SWEEP)) {
      const match = matches.get(key);
      if (match) this.known.set(key, await this.lookUp(match));
    }
    this.known = new Map([...this.known].filter(([key]) => matches.has(key)));
    return keys.flatMap((key) => this.known.get(key) ?? []);
  }

  private async *matches(place: string, since: string): AsyncGenerator<Match> {
    const day = new Date(Math.max(0, timeOf(since) - DATE_MARGIN_MS)).toISOString().slice(0, 10);
    const args = { query: `${place} after:${day}`.trim(), sort: 'timestamp', sort_dir: 'desc', count: 100 };
    for (let page = 1; ; page++) {
      const { matches, paging } = searchPage.parse(
        await this.account.api.call('search.messages', { ...args, page }),
      ).messages;
      const newer = matches.filter(({ ts }) => isAfter(ts, since));
      yield* newer;
      if (newer.length < matches.length || page >= paging.pages) return;
    }
  }

  /** A match does not say whether an app wrote it, and only its permalink tells of its thread. */
  private async lookUp({ ts, type, permalink, channel }: Match): Promise<SweptMessage | undefined> {
    const { workspace, user: me, selfDm } = await this.account.whoAmI();
    const threadTs = /[?&]thread_ts=([\d.]+)/.exec(permalink)?.[1];
    const message = await this.account.message(channel.id, threadTs ?? ts, ts).catch((error: unknown) => {
      if (GONE.includes(slackErrorOf(error) ?? '')) return undefined;
      throw error;
    });
    if (!message) return undefined;
    // Slack's reference promises only the type.
    const isDm = type === 'im' || channel.is_im === true;
    return {
      workspace,
      channel: channel.id,
      channel_name: isDm ? undefined : channel.name,
      ts,
      thread_ts: message.thread_ts,
      user: message.user ?? message.bot_id ?? 'unknown',
      text: message.text,
      is_dm: isDm,
      is_self: message.user === me,
      is_self_dm: channel.id === selfDm,
      is_bot: Boolean(message.bot_id) || !TYPED_SUBTYPES.includes(message.subtype),
    };
  }
}

function inChannel(name: string): string {
  return /^[CG][A-Z\d]+$/.test(name) ? `in:<#${name}>` : `in:#${name.toLowerCase()}`;
}
