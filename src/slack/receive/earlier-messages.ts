import { z } from 'zod';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { QuotedMessage } from '../../policy/untrusted.js';
import type { InboxMessage } from '../../store/slack-inbox.js';
import { slackErrorOf } from '../api.js';
import { pagesOf } from '../pages.js';
import type { Receiving } from './receiving.js';
import { fromMrkdwn } from './text/mrkdwn.js';

const words = z.string().nullish();

const messageSchema = z.object({
  ts: z.string(),
  user: words,
  username: words,
  bot_profile: z.object({ name: words }).nullish(),
  text: words,
  /** Alerts from other apps often say everything here. */
  attachments: z.array(z.object({ title: words, text: words, fallback: words })).nullish(),
  files: z.array(z.object({ name: words })).nullish(),
});

const pageSchema = z.object({ messages: z.array(messageSchema) });

/** What people and other apps wrote in the thread before this message, oldest first. */
export async function earlierMessages(
  { channel, threadTs, ts }: InboxMessage,
  botUserId: string,
  receiving: Receiving,
): Promise<QuotedMessage[]> {
  // The root heads every page.
  const found = new Map<string, QuotedMessage>();
  const args = { channel, ts: threadTs, latest: ts };
  try {
    for await (const page of pagesOf(receiving, 'conversations.replies', args, pageSchema)) {
      for (const message of page.messages) {
        if (message.ts < ts && message.user !== botUserId) found.set(message.ts, quoted(message));
      }
    }
  } catch (cause) {
    const why = slackErrorOf(cause) ?? messageOf(cause);
    throw new HeroError(
      'unavailable',
      `Hero could not read this thread (${why}), so nothing was started. Mention it again, or run \`/hero doctor\`.`,
      { cause },
    );
  }
  return [...found.values()].filter(({ text }) => text !== '');
}

function quoted(message: z.output<typeof messageSchema>): QuotedMessage {
  const lines = [
    message.text,
    ...(message.attachments ?? []).flatMap(({ title, text, fallback }) => [title, text ?? fallback]),
    ...(message.files ?? []).map(({ name }) => `(a file that you do not have: ${name ?? 'no name'})`),
  ];
  return {
    author: message.bot_profile?.name ?? message.username ?? message.user ?? 'unknown',
    text: fromMrkdwn(lines.filter(Boolean).join('\n')),
  };
}
