// The parts of the app-server's protocol that Hero reads. `codex app-server generate-ts` prints all of it.
import { z } from 'zod';

export const rpcIdSchema = z.union([z.number(), z.string()]);
export type RpcId = z.output<typeof rpcIdSchema>;

export const text = z.string().nullish();
export const partsSchema = z.array(z.object({ type: z.string(), text }));

export const fileChangeSchema = z.object({
  path: z.string(),
  kind: z.object({ type: z.string(), move_path: text }),
  diff: z.string(),
});
export type FileChange = z.output<typeof fileChangeSchema>;

export function item<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), id: z.string(), status: text, ...shape });
}

const knownItemSchema = z.discriminatedUnion('type', [
  item('userMessage', { clientId: text, content: partsSchema }),
  item('agentMessage', { text: z.string() }),
  item('plan', { text: z.string() }),
  item('enteredReviewMode', {}),
  item('exitedReviewMode', { review: z.string() }),
  item('commandExecution', { command: z.string(), source: text, aggregatedOutput: text }),
  item('fileChange', { changes: z.array(fileChangeSchema) }),
  item('mcpToolCall', {
    server: z.string(),
    tool: z.string(),
    result: z.object({ content: z.array(z.object({ text })) }).nullish(),
    error: z.object({ message: z.string() }).nullish(),
  }),
  item('dynamicToolCall', { tool: z.string() }),
  item('collabAgentToolCall', { tool: z.string(), prompt: text }),
  item('webSearch', { query: text }),
  item('imageView', { path: z.string() }),
  item('imageGeneration', { savedPath: text }),
  item('contextCompaction', {}),
]);
export type Item = z.output<typeof knownItemSchema>;

/** An item of a kind that Hero does not know becomes undefined. */
const itemSchema = knownItemSchema.optional().catch(undefined);

const turnErrorSchema = z.object({ message: z.string(), codexErrorInfo: z.unknown().optional() });
export type TurnError = z.output<typeof turnErrorSchema>;

export const turnSchema = z.object({
  id: z.string(),
  rootTurnId: text,
  status: z.string(),
  error: turnErrorSchema.nullish(),
  completedAt: z.number().nullish(),
  items: z.array(itemSchema).transform((items) => items.filter((each) => each !== undefined)),
});
export type Turn = z.output<typeof turnSchema>;

/** A turn whose server was killed reads as interrupted, with no end time. So may one that is starting or ending. */
export function seemsCutOff({ status, completedAt }: Turn): boolean {
  return status === 'interrupted' && !completedAt;
}

const statusSchema = z.object({ type: z.string() });

export const threadSchema = z.object({
  id: z.string(),
  name: text,
  ephemeral: z.boolean(),
  parentThreadId: text,
  forkedFromId: text,
  /** Its rollout file. */
  path: text,
  status: statusSchema,
});
export type Thread = z.output<typeof threadSchema>;

const tokensSchema = z.object({ totalTokens: z.number(), inputTokens: z.number(), outputTokens: z.number() });

const hookRunSchema = z.object({
  eventName: z.string(),
  sourcePath: text,
  status: z.string(),
  entries: z.array(z.object({ kind: z.string(), text: z.string() })),
});
export type HookRun = z.output<typeof hookRunSchema>;

function notification<Method extends string, Shape extends z.ZodRawShape>(method: Method, shape: Shape) {
  return z.object({ method: z.literal(method), params: z.object(shape) });
}

const inThread = { threadId: z.string() };
const inTurn = { ...inThread, turnId: z.string() };

export const notificationSchema = z.discriminatedUnion('method', [
  notification('thread/started', { thread: threadSchema }),
  notification('thread/status/changed', { ...inThread, status: statusSchema }),
  notification('thread/name/updated', { ...inThread, threadName: text }),
  notification('hook/completed', { ...inThread, turnId: text, run: hookRunSchema }),
  notification('thread/settings/updated', { ...inThread, threadSettings: z.object({ model: z.string() }) }),
  notification('thread/tokenUsage/updated', {
    ...inThread,
    tokenUsage: z.object({
      total: tokensSchema,
      last: tokensSchema,
      modelContextWindow: z.number().nullish(),
    }),
  }),
  notification('turn/started', { ...inThread, turn: turnSchema }),
  notification('turn/completed', { ...inThread, turn: turnSchema }),
  notification('item/started', { ...inTurn, item: knownItemSchema }),
  notification('item/completed', { ...inTurn, item: knownItemSchema }),
  notification('item/agentMessage/delta', { ...inTurn, itemId: z.string(), delta: z.string() }),
  notification('error', { ...inTurn, error: turnErrorSchema, willRetry: z.boolean() }),
  notification('serverRequest/resolved', { requestId: rpcIdSchema }),
]);
export type Notification = z.output<typeof notificationSchema>;

const METHODS: string[] = notificationSchema.options.map(({ shape }) => shape.method.value);
const ITEM_TYPES: string[] = knownItemSchema.options.map(({ shape }) => shape.type.value);
const aboutItemSchema = z.object({ item: z.object({ type: z.string() }) });

/** Whether Hero reads notifications of this kind, so that one which does not parse has changed its form. */
export function isNeeded({ method, params }: { method: string; params?: unknown }): boolean {
  const type = aboutItemSchema.safeParse(params).data?.item.type;
  return METHODS.includes(method) && (type === undefined || ITEM_TYPES.includes(type));
}

/** A skill is named in the text too. */
export function textOf(parts: z.output<typeof partsSchema>): string {
  return parts
    .filter(({ type }) => type !== 'skill')
    .map((part) => part.text ?? `[${part.type}]`)
    .join('\n');
}
