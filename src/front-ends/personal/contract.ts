// The four tools, as Hero reads their results. docs/personal.md describes them for whoever writes a backend.
import { z } from 'zod';

export const SWEEP = 'slack_sweep_messages';
export const READ_THREAD = 'slack_read_thread';
export const SEND = 'slack_send_message';
export const DRAFT = 'slack_create_draft';
export const TOOLS = [SWEEP, READ_THREAD, SEND, DRAFT] as const;
export type ToolName = (typeof TOOLS)[number];

export const timestamp = z.string().regex(/^\d{1,12}(\.\d{1,9})?$/);

const id = z.string().min(1).max(200);
const flag = z.boolean().catch(false);

const threadMessage = z.object({
  ts: timestamp,
  user: id.catch('unknown'),
  text: z.string().catch(''),
  is_self: flag,
});

export const sweptMessage = threadMessage.extend({
  workspace: id.catch(''),
  channel: id,
  channel_name: id.optional().catch(undefined),
  thread_ts: timestamp.optional().catch(undefined),
  is_dm: flag,
  is_self_dm: flag,
  is_bot: flag,
});

export type ThreadMessage = z.output<typeof threadMessage>;
export type SweptMessage = z.output<typeof sweptMessage>;

/** One message that cannot be read costs only itself. */
function validItems<Item>(item: z.ZodType<Item>) {
  return z.array(z.unknown()).transform((items) => items.flatMap((each) => item.safeParse(each).data ?? []));
}

export const sweepResult = z.object({
  messages: validItems(sweptMessage),
  self_dm: id.optional().catch(undefined),
});
export const threadResult = z.object({ messages: validItems(threadMessage) });
export const sendResult = z.object({ ts: timestamp });
