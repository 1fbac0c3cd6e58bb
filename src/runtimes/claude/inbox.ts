import { realpath, stat, writeFile } from 'node:fs/promises';
import { join, resolve, sep } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import { codeOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { readLines, readUntrusted } from '../../host/files/untrusted-file.js';

const PAYLOAD_BYTES = 16 * 1024 * 1024;
const ORDER_BYTES = 16 * 1024;
const DIFFED_FILE_BYTES = 2 * 1024 * 1024;

/**
 * The file's name, the hook's pid, and Claude Code's. A full disk can leave a line unfinished, and the next is then
 * joined to it. So this matches from the end, and takes no more of a name than the ten characters that hook.sh gives.
 */
const ORDER_LINE = /(\w{1,10}) ([1-9]\d{0,8}) ([1-9]\d{0,8})$/;

/** What a waiting hook prints to leave the choice to the terminal. */
const NO_DECISION = '{}';

export const INTERRUPTION = { behavior: 'deny', message: 'The user interrupted.', interrupt: true };

/** The files through which the daemon and Claude Code talk. hook.sh and status-line.sh use the same names. */
export function pathsOf(sessionDir: string) {
  const root = join(sessionDir, 'claude');
  return {
    root,
    settings: join(root, 'settings.json'),
    /** What the agent is told whenever a conversation starts, resumes or is compacted. */
    instructions: join(root, 'instructions.txt'),
    inbox: join(root, 'inbox'),
    order: join(root, 'inbox', 'order.log'),
    usage: join(root, 'inbox', 'usage.json'),
    answers: join(root, 'answers'),
    /** The id of the last `dialog` request, for when the checkpoint is lost. */
    lastDialog: join(root, 'last-dialog'),
    /** While it exists, no tool starts and no turn ends. */
    typingFlag: join(root, 'typing'),
    /** While it exists, the results of tools wait a moment before they go to the model. */
    waitingFlag: join(root, 'waiting'),
  };
}

export type Paths = ReturnType<typeof pathsOf>;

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
  hook('Elicitation', {
    mcp_server_name: z.string(),
    message: z.string(),
    requested_schema: z.unknown().optional(),
    url: z.string().optional(),
  }),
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

export const HOOK_NAMES: HookName[] = hookSchema.options.map((option) => option.shape.hook_event_name.value);

const namedSchema = z.object({ hook_event_name: z.enum(HOOK_NAMES) });

/** A hook's payload, and what was found out beside it. */
export interface Arrival<Name extends HookName = HookName> {
  /** The name of its inbox file, which is also the name of its answer file. */
  id: string;
  hook: Hook & { hook_event_name: Name };
  at: number;
  hookPid: number;
  claudePid: number;
  /** For a request to change a file: its text now, or `null` if there is no such file. Missing if unread. */
  fileText?: string | null;
  /** For a prompt that Hero did not type. */
  author?: Author;
}

/** Who is behind a prompt: someone at the terminal, the agent's own schedule, or other work that has news. */
export type Author = 'person' | 'schedule' | 'program';

export interface Entry {
  /** The name of its file. */
  id: string;
  claudePid: number;
  /** Missing if there is a fault, or if Hero does not know the hook. */
  arrival?: Arrival;
  fault?: 'missing' | 'unreadable';
  /** The name of a hook that Hero listens to, whose payload is not as expected. */
  changedHook?: HookName;
}

/** The hooks after `cursor`, in order. A malformed line has no entry. */
export async function* readInbox(
  paths: Paths,
  cursor: number,
  cwd: string,
): AsyncGenerator<{ cursor: number; entry?: Entry }> {
  for (let offset = cursor; ; ) {
    const { lines, end } = await readLines(paths.order, ORDER_BYTES, offset);
    if (end === offset) return;
    if (lines.length === 0) yield { cursor: end };
    for (const line of lines) yield { cursor: line.end, entry: await readEntry(paths, line.text, cwd) };
    offset = end;
  }
}

async function readEntry(paths: Paths, line: string, cwd: string): Promise<Entry | undefined> {
  const [, id, hookPid, claudePid] = ORDER_LINE.exec(line) ?? [];
  if (!id) return undefined;
  const entry = { id, claudePid: Number(claudePid) };

  const file = await readUntrusted(join(paths.inbox, id), PAYLOAD_BYTES);
  if (!file) return { ...entry, fault: 'missing' };
  const payload = parseJson(z.unknown(), file.bytes.toString());
  if (payload === undefined) return file.size > PAYLOAD_BYTES ? entry : { ...entry, fault: 'unreadable' };
  const hook = hookSchema.safeParse(payload).data;
  if (!hook) {
    const name = namedSchema.safeParse(payload).data?.hook_event_name;
    return name ? { ...entry, changedHook: name } : entry;
  }

  const fileText = await textToChange(hook, cwd);
  return { ...entry, arrival: { ...entry, hook, at: file.modifiedAt, hookPid: Number(hookPid), fileText } };
}

/** Only files in the session's folder are read: a request must not make the daemon show what the agent cannot see. */
async function textToChange(hook: Hook, cwd: string): Promise<Arrival['fileText']> {
  if (hook.hook_event_name !== 'PermissionRequest') return undefined;
  const path = hook.tool_input.file_path;
  if (typeof path !== 'string') return undefined;

  try {
    const real = await realpath(resolve(cwd, path));
    const file = real.startsWith(cwd + sep) ? await readUntrusted(real, DIFFED_FILE_BYTES) : undefined;
    return file && file.size <= DIFFED_FILE_BYTES ? file.bytes.toString() : undefined;
  } catch (error) {
    return codeOf(error) === 'ENOENT' ? null : undefined;
  }
}

/** The file stays until the next launch, as the record that this request was answered. */
export async function writeDecision(paths: Paths, requestId: string, decision: object): Promise<void> {
  await writeFileAtomic(join(paths.answers, requestId), outputOf(decision), { mode: 0o600, fsync: false });
}

/** The same for a form. */
export async function writeFormResult(paths: Paths, requestId: string, result: object): Promise<void> {
  const output = JSON.stringify({ hookSpecificOutput: { hookEventName: 'Elicitation', ...result } });
  await writeFileAtomic(join(paths.answers, requestId), output, { mode: 0o600, fsync: false });
}

/** What Hero has told the request's hook, if anything. */
export async function decisionOn(
  paths: Paths,
  requestId: string,
): Promise<'answered' | 'withdrawn' | undefined> {
  const path = join(paths.answers, requestId);
  const file = /^\w+$/.test(requestId)
    ? await readUntrusted(path, outputOf(INTERRUPTION).length + 1)
    : undefined;
  if (!file || file.size <= NO_DECISION.length) return undefined;
  return file.bytes.toString() === outputOf(INTERRUPTION) ? 'withdrawn' : 'answered';
}

function outputOf(decision: object): string {
  return JSON.stringify({ hookSpecificOutput: { hookEventName: 'PermissionRequest', decision } });
}

/** A "Yes" at the terminal leaves the hook waiting. This lets it go. */
export async function releaseHook(paths: Paths, requestId: string): Promise<void> {
  if (await decisionOn(paths, requestId)) return;
  await writeFileAtomic(join(paths.answers, requestId), NO_DECISION, { mode: 0o600, fsync: false });
}

/** Now, for comparison with Claude Code's timestamps. Like the time of a hook it is a file's, and not the daemon's. */
export async function machineTime(sessionDir: string): Promise<number> {
  const file = join(sessionDir, 'clock');
  await writeFile(file, '', { mode: 0o600 });
  return Math.floor((await stat(file)).mtimeMs);
}
