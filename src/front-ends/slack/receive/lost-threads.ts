import pLimit from 'p-limit';
import { HERO } from '../../../domain/actor.js';
import { messageOf } from '../../../domain/errors.js';
import { timeOf } from '../../../domain/personal.js';
import { pagesOf, unlessUnreadable } from '../api.js';
import { callAudited, isListed } from '../context.js';
import { markedPage, metadataOf, payloadOf } from '../metadata.js';
import { renderNotice } from '../render/notice.js';
import { type InboxContext, type InboxMessage, traceOf } from './inbox.js';

const NOTICE_ID = 'lost-thread';
const REMEMBERED_THREADS = 1000;

/** Answers in the thread of a session that the database has lost, where a reply would else meet silence. */
export class LostThreads {
  private readonly inTurn = pLimit(1);
  /** By thread: false if it is not Hero's, and else the `ts` of the newest notice in it. */
  private readonly checked = new Map<string, string | false>();

  constructor(private readonly context: InboxContext) {}

  /** For a message that would be taken for talk between people. */
  checkSoon(message: InboxMessage): void {
    const { log, signal } = this.context;
    if (message.ts === message.threadTs) return;
    this.check(message).catch((error: unknown) => {
      if (!signal.aborted) log.warn(`Could not look whether a thread is Hero's: ${messageOf(error)}`);
    });
  }

  /** Whether a message that would start a session was meant for a lost one. A new mention does start one. */
  async stopsOpening(message: InboxMessage): Promise<boolean> {
    const { about, botUser } = this.context;
    const isOld = message.doubt !== undefined || timeOf(message.ts) <= (about.rollback?.until ?? 0);
    const isReply = message.ts !== message.threadTs && !botUser.isMentionedIn(message.text);
    return (isOld || isReply) && (await this.check(message).catch(unlessUnreadable)) === true;
  }

  private async check(message: InboxMessage): Promise<boolean> {
    const { about, tables, settings, botUser } = this.context;
    const { channel, threadTs, user, parentUser, doubt } = message;
    if (!isListed(user, settings()) || tables.sessions.inThread(channel, threadTs)) return false;
    // Any other thread is not worth a call to Slack.
    if (!doubt && !about.rollback && parentUser !== (await botUser.id())) return false;
    return this.inTurn(() => this.readThread(message));
  }

  private async readThread(message: InboxMessage): Promise<boolean> {
    const { engine, botUser } = this.context;
    const { channel, threadTs, ts } = message;
    const key = `${channel}:${threadTs}`;
    const known = this.checked.get(key);
    if (known === false || (known && known > ts)) return known !== false;

    const botUserId = await botUser.id();
    let session: string | undefined;
    let noticeTs = '';
    const args = { channel, ts: threadTs, include_all_metadata: true };
    for await (const { messages } of pagesOf(this.context, 'conversations.replies', args, markedPage)) {
      for (const each of messages) {
        const payload = payloadOf(each, botUserId);
        session = payload?.session ?? session;
        if (payload?.id === NOTICE_ID) noticeTs = each.ts;
      }
    }
    const isLost = session !== undefined && (await engine.read('sessions', { id: session })).length === 0;
    if (isLost && noticeTs < ts) noticeTs = await this.post(message, session ?? '');

    const [oldest = ''] = this.checked.keys();
    if (this.checked.size >= REMEMBERED_THREADS) this.checked.delete(oldest);
    this.checked.set(key, isLost && noticeTs);
    return isLost;
  }

  private async post(message: InboxMessage, session: string): Promise<string> {
    const cause = this.context.about.rollback
      ? 'its database was restored or replaced'
      : 'its database was replaced, or another Hero shares this Slack app';
    const text = [
      `⚠️ Replies here do not run: Hero has no record of session \`${session}\`, because ${cause}.`,
      'To go on, mention Hero here or use `/hero start`. What the session wrote is still in its folder.',
      `For a day after a restore, \`hero attach ${session}\` reaches its terminal, if that still runs.`,
    ].join(' ');
    const { channel, threadTs } = message;
    const metadata = metadataOf({ id: NOTICE_ID });
    const args = { channel, thread_ts: threadTs, ...renderNotice({ text }), metadata };
    const posted = await callAudited(
      'chat.postMessage',
      args,
      { actor: HERO, traceId: traceOf(message) },
      this.context,
    );
    return posted.ts ?? '';
  }
}
