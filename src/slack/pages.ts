import { z } from 'zod';
import type { SlackApi } from './api.js';

const PAGE_SIZE = 200;

const paged = z.object({ response_metadata: z.object({ next_cursor: z.string().optional() }).optional() });

/** Each page of a listing, fetched when the one before it has been used. */
export async function* pagesOf<Page>(
  { api, signal }: { api: SlackApi; signal?: AbortSignal },
  method: string,
  args: Record<string, unknown>,
  schema: z.ZodType<Page>,
): AsyncIterable<Page> {
  let cursor: string | undefined;
  do {
    const answer = await api.call(method, { limit: PAGE_SIZE, ...args, cursor }, signal);
    signal?.throwIfAborted();
    yield schema.parse(answer);
    cursor = paged.parse(answer).response_metadata?.next_cursor;
  } while (cursor);
}
