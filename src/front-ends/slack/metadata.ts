// What Hero leaves on messages in Slack. It outlasts the database, so it shows what a restored one has forgotten.

import { z } from 'zod';

/** On a reply that a runtime has accepted. */
export const ACCEPTED_REACTION = 'eyes';

/** Slack drops metadata whose type holds a dot. */
const METADATA_TYPE = 'hero_message';

const payloadSchema = z.object({
  /** Names the post, so that it can be looked for before it is sent again. */
  id: z.string().optional(),
  session: z.string().optional(),
  /** The `ts` of each message that it answers, with commas between. */
  answers: z.string().optional(),
  /** The same for those of them that were meant for a password prompt. */
  secrets: z.string().optional(),
  /** The same for those that ran on a full disk, ahead of replies that had to wait. */
  overtakers: z.string().optional(),
});
type Payload = z.output<typeof payloadSchema>;

export const markedMessage = z.looseObject({
  ts: z.string(),
  user: z.string().nullish(),
  metadata: z
    .object({ event_type: z.literal(METADATA_TYPE), event_payload: payloadSchema })
    .optional()
    .catch(undefined),
  reactions: z.array(z.object({ name: z.string(), users: z.array(z.string()).default([]) })).catch([]),
});
type MarkedMessage = z.output<typeof markedMessage>;

export const markedPage = z.object({ messages: z.array(markedMessage) });

export function metadataOf(payload: Payload): object {
  return { event_type: METADATA_TYPE, event_payload: payload };
}

/** The value of `answers` for a post of these parts. */
export function answersFor(parts: { traceId?: string }[]): string | undefined {
  const stamps = parts.flatMap(
    ({ traceId = '' }) => /^slack:\w+:(\d+\.\d{6})(?::|$)/.exec(traceId)?.[1] ?? [],
  );
  return [...new Set(stamps)].join() || undefined;
}

/** Nothing unless the bot itself posted the message. */
export function payloadOf({ user, metadata }: MarkedMessage, botUserId: string): Payload | undefined {
  return user === botUserId ? metadata?.event_payload : undefined;
}

/** By `ts`, the messages that Slack shows Hero to have taken. */
export type Taken = Map<string, 'taken' | 'secret' | 'overtook'>;

/** Adds those that `message` shows: itself, or the ones that it answers. */
export function noteTaken(taken: Taken, message: MarkedMessage, botUserId: string): Taken {
  const { answers, secrets, overtakers } = payloadOf(message, botUserId) ?? {};
  const isAccepted = message.reactions.some(
    ({ name, users }) => name === ACCEPTED_REACTION && users.includes(botUserId),
  );
  for (const ts of isAccepted ? [message.ts] : (answers?.split(',') ?? []))
    taken.set(ts, taken.get(ts) ?? 'taken');
  for (const ts of overtakers?.split(',') ?? []) taken.set(ts, 'overtook');
  for (const ts of secrets?.split(',') ?? []) taken.set(ts, 'secret');
  return taken;
}
