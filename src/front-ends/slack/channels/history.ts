import { z } from 'zod';
import { pagesOf } from '../api.js';
import type { SlackContext } from '../context.js';
import { markedMessage } from '../metadata.js';

/** How far back a channel is read for its threads' roots. */
const MOST_PAGES = 3;

const historyPage = z.object({
  messages: z.array(
    markedMessage.extend({ thread_ts: z.string().optional(), latest_reply: z.string().optional() }),
  ),
});

type Reader = Pick<SlackContext, 'api' | 'signal'>;

/** Newest first. */
export function historyOf(channel: string, reader: Reader) {
  return pagesOf(reader, 'conversations.history', { channel }, historyPage);
}

/** By root, the `ts` of a thread's newest message. A root that is deleted or far back is missing. */
export async function latestReplies(
  channel: string,
  roots: string[],
  reader: Reader,
): Promise<Map<string, string>> {
  const latest = new Map<string, string>();
  let pages = 0;
  for await (const { messages } of historyOf(channel, reader)) {
    for (const { ts, latest_reply, reply_count } of messages)
      if (latest_reply || !reply_count) latest.set(ts, latest_reply ?? ts);
    const oldest = messages.at(-1)?.ts;
    if (++pages === MOST_PAGES || (oldest && roots.every((ts) => ts >= oldest))) break;
  }
  return latest;
}
