import type { Reply } from '../../commands/gateway.js';
import { commandLineIn } from '../../commands/words.js';
import { HERO } from '../../domain/actor.js';
import type { EventOf } from '../../domain/events.js';
import type { Session } from '../../domain/session.js';
import type { InboxMessage, SlackInbox } from '../../store/slack-inbox.js';
import type { BotUser } from './bot-user.js';
import { attachmentsOf } from './downloads.js';
import type { FullDisk } from './full-disk.js';
import { callerOf, EDIT_NOT_RUN } from './intake.js';
import type { LostThreads } from './lost-threads.js';
import type { Openings } from './openings.js';
import type { PrivateReplies } from './private-replies.js';
import type { Purpose } from './purpose.js';
import { explained, type Receiving } from './receiving.js';
import { typedText } from './text/typed-text.js';

const NOTHING_TO_SEND = 'That message holds no text to pass on. `!help` lists the commands.';

type Notice = EventOf<'notice'>;

interface Options extends Receiving {
  inbox: SlackInbox;
  privately: PrivateReplies;
  botUser: BotUser;
  openings: Openings;
  fullDisk: FullDisk;
  lostThreads: LostThreads;
}

/** Takes one stored message to the gateway, and its answer to the thread. */
export class MessageHandler {
  constructor(private readonly options: Options) {}

  /** If this throws, the message stays in the inbox. Handling it again is safe: its trail takes effect once. */
  async handle(message: InboxMessage, purpose: Exclude<Purpose, { type: 'undecided' }>): Promise<void> {
    const { store, inbox, openings, fullDisk, lostThreads } = this.options;
    const { trail } = callerOf(message);
    // A message that started a session just before a crash now looks like a reply to it.
    if (store.sessions.byTrail(trail) || (await fullDisk.hasRun(message))) return inbox.finish(message);
    if (purpose.type === 'chatter') {
      lostThreads.checkSoon(message);
      return inbox.finish(message);
    }
    if (purpose.type === 'opening')
      return (await lostThreads.stopsOpening(message)) ? inbox.finish(message) : openings.handle(message);

    const notices = await this.say(message, purpose.session);
    const cause = { actor: HERO, trail };
    store.transaction(() => {
      for (const notice of notices) store.journal.append(purpose.session.id, notice, cause);
      inbox.finish(message);
    });
  }

  private async say(message: InboxMessage, session: Session): Promise<Notice[]> {
    const { gateway, privately, botUser } = this.options;
    if (message.edited) {
      void privately.tell(message, EDIT_NOT_RUN);
      return [];
    }

    const botUserId = message.text.trimStart().startsWith('<@') ? await botUser.id() : undefined;
    const text = typedText(message, { reads: session.reads, botUserId });
    const attachments = attachmentsOf(message.files, this.options);
    if (text.trim() === '' && !attachments) {
      privately.tellSparingly(message, NOTHING_TO_SEND);
      return [];
    }

    try {
      const doubt = this.options.fullDisk.doubtOf(message, session) ?? message.doubt;
      const reply = await gateway.say(text, {
        ...callerOf(message),
        sessionId: session.id,
        attachments,
        doubt,
      });
      return [...replyNotice(reply), ...filesNotice(message, text)];
    } catch (error) {
      const failure = explained(error, this.options);
      if (failure.code === 'storage' || this.options.signal.aborted) throw failure;
      // Not an `error`, which would call the owner: whoever just typed this is looking.
      if (failure.code !== 'not_allowed')
        return [{ kind: 'notice', level: 'warning', text: failure.message }];
      privately.tellSparingly(message, failure.message);
      return [];
    }
  }
}

function replyNotice({ text, block }: Reply): Notice[] {
  return text || block ? [{ kind: 'notice', level: 'info', text, block }] : [];
}

/** Of the commands, only these two read a message's files. */
function filesNotice({ files }: InboxMessage, text: string): Notice[] {
  const line = commandLineIn(text);
  if (files.length === 0 || !line || /^(send|start)\s/i.test(line)) return [];
  const words = 'A command takes no files. Attach them to a plain reply.';
  return [{ kind: 'notice', level: 'warning', text: words }];
}
