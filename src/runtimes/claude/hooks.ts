import { z } from 'zod';

const id = z.string().min(1).max(200);

/** `agent_id` is there when a subagent fired the hook. */
const common = { prompt_id: id.optional(), agent_id: id.optional(), permission_mode: z.string().optional() };
const tool = { tool_name: id, tool_input: z.record(z.string(), z.unknown()) };

function hook<Name extends string, Shape extends z.ZodRawShape>(name: Name, shape: Shape) {
  return z.object({ hook_event_name: z.literal(name), ...common, ...shape });
}

/** The hooks that Hero listens to, and the fields that it uses. Anything else is ignored. */
export const hookSchema = z.discriminatedUnion('hook_event_name', [
  hook('SessionStart', { session_id: z.guid(), transcript_path: z.string(), model: id.optional() }),
  hook('UserPromptSubmit', { prompt: z.string() }),
  hook('MessageDisplay', {
    message_id: id,
    index: z.int().nonnegative(),
    final: z.boolean(),
    delta: z.string(),
  }),
  hook('PreToolUse', { ...tool, tool_use_id: id }),
  hook('PermissionRequest', { ...tool, permission_suggestions: z.array(z.unknown()).nullish() }),
  hook('PostToolUse', { tool_use_id: id, tool_response: z.unknown().optional() }),
  hook('PostToolUseFailure', { tool_use_id: id, error: z.string().optional() }),
  hook('PostToolBatch', {
    tool_calls: z.array(z.object({ tool_use_id: id, tool_response: z.unknown().optional() })),
  }),
  hook('Stop', { last_assistant_message: z.string().nullish() }),
  hook('StopFailure', { error: z.string().optional(), last_assistant_message: z.string().nullish() }),
  hook('SubagentStop', {}),
  hook('PostCompact', { trigger: z.string().optional() }),
]);

export type Hook = z.output<typeof hookSchema>;
export type HookName = Hook['hook_event_name'];
export type HookOf<Name extends HookName> = Extract<Hook, { hook_event_name: Name }>;

export const HOOK_NAMES: HookName[] = hookSchema.options.map((option) => option.shape.hook_event_name.value);

/** A hook's payload, and what was found out beside it. */
export interface Arrival<Payload extends Hook = Hook> {
  /** The name of its inbox file, which is also the name of its answer file. */
  id: string;
  hook: Payload;
  at: number;
  hookPid: number;
  claudePid: number;
  /** For a request to change a file: its text now, or `null` if there is no such file. Missing if unread. */
  fileText?: string | null;
}
