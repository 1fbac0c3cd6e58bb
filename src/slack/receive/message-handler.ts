import type { Reply } from '../../commands/gateway.js';
import { HERO } from '../../domain/actor.js';
import type { EventOf } from '../../domain/events.js';
import type { Session } from '../../domain/session.js';
import type { InboxMessage, SlackInbox } from '../../store/slack-inbox.js';
import type { BotUser } from './bot-user.js';
import { callerOf, EDIT_NOT_RUN } from './intake.js';
import type { PrivateReplies } from './private-replies.js';
import type { Purpose } from './purpose.js';
import { explained, isListed, type Receiving } from './receiving.js';
import { typedText } from './text/typed-text.js';

const HOW_TO_START =
  'There is no session here. Start one with `/hero start <runtime> <repo>` and reply in its thread. `/hero help` lists the commands.';
const NOTHING_TO_SEND = 'That message holds no text to pass on. `!help` lists the commands.';

type Notice = EventOf<'notice'>;

interface Options extends Receiving {
  inbox: SlackInbox;
  privately: PrivateReplies;
  botUser: BotUser;
}

/** Takes one stored message to the gateway, and its answer to the thread. */
export class MessageHandler {
  constructor(private readonly options: Options) {}

  /** If this throws, the message stays in the inbox. Handling it again is safe: its trail takes effect once. */
  async handle(message: InboxMessage, purpose: Exclude<Purpose, { type: 'undecided' }>): Promise<void> {
    const { store, inbox, privately } = this.options;
    if (purpose.type !== 'reply') {
      inbox.finish(message);
      if (purpose.type === 'hint') privately.tellSparingly(message, HOW_TO_START);
      return;
    }

    const notices = await this.say(message, purpose.session);
    const cause = { actor: HERO, trail: callerOf(message).trail };
    store.transaction(() => {
      for (const notice of notices) store.journal.append(purpose.session.id, notice, cause);
      inbox.finish(message);
    });
  }

  private async say(message: InboxMessage, session: Session): Promise<Notice[]> {
    const { gateway, privately, botUser, settings } = this.options;
    if (message.edited) {
      void privately.tell(message, EDIT_NOT_RUN);
      return [];
    }

    const botUserId = message.text.trimStart().startsWith('<@') ? await botUser.id() : undefined;
    const text = typedText(message, { reads: session.reads, botUserId });
    if (text.trim() === '') {
      if (message.files.length > 0 && isListed(message.user, settings())) return filesNotice(message);
      privately.tellSparingly(message, NOTHING_TO_SEND);
      return [];
    }

    try {
      const reply = await gateway.say(text, { ...callerOf(message), sessionId: session.id });
      return [...replyNotice(reply), ...filesNotice(message)];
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

function filesNotice({ files }: InboxMessage): Notice[] {
  if (files.length === 0) return [];
  const text = `Attached files were not passed on to the session: ${files.join(', ')}. Paste their text instead.`;
  return [{ kind: 'notice', level: 'warning', text }];
}
