import { z } from 'zod';
import { type CheckpointFormat, digestSchema, renameFields } from '../kit/checkpoint.js';
import type { Change as StateChange } from '../kit/recorder.js';
import { grantSchema } from './grants.js';

/** The length of the lists that recognise what comes late or twice. */
export const RECENT = 8;

const conversation = z.object({
  id: z.guid(),
  transcript: z.string(),
  prompted: z.boolean().default(false),
  /** When Hero entered it. What hooks did before that is no news. */
  since: z.number().optional(),
  /** The prompt that the transcript has got to. */
  promptId: z.string().optional(),
  /** The digest of its title, and whether a person chose that. */
  title: z.object({ digest: z.string(), isChosen: z.boolean() }).optional(),
  /** How far the transcript has been read, and what it has added up to. */
  offset: z.number().default(0),
  inputTokens: z.number().default(0),
  outputTokens: z.number().default(0),
  lastUsage: z.object({ id: z.string(), input: z.number(), output: z.number() }).optional(),
});

const message = z.object({
  id: z.string(),
  pieces: z.array(z.object({ index: z.number(), text: z.string() })),
  /** Known once the final piece is in, which may be before the others. */
  count: z.number().optional(),
});

const turn = z.object({
  id: z.string(),
  promptId: z.string().optional(),
  startedAt: z.number(),
  /** The newest prompt that it has taken before the model's first words. */
  prompt: z.object({ at: z.number(), digest: z.string() }).optional(),
  /** Whether the model has said or done anything in it. */
  underway: z.boolean().optional(),
  /** Tools have ended, and the model has yet to answer. Queued prompts go to it with their results. */
  sendsResults: z.boolean().optional(),
  /** Some of its hooks are missing, perhaps its Stop too. */
  hasGap: z.boolean().optional(),
  unfinished: z.array(message),
  /** The newest message reported since tools last ran. */
  lastSaid: z.string().optional(),
  /** A Stop that came before the last pieces of its message, and waits for them. */
  stop: z.object({ id: z.string(), at: z.number(), answer: z.string() }).optional(),
});

const tool = z.object({
  id: z.string(),
  name: z.string(),
  title: z.string(),
  inputDigest: z.string(),
  agentId: z.string().optional(),
  startedAt: z.number(),
  asked: z.boolean().optional(),
});

const request = z.object({
  id: z.string(),
  type: z.enum(['approval', 'question', 'plan', 'form']),
  at: z.number(),
  hookPid: z.number(),
  agentId: z.string().optional(),
  toolId: z.string().optional(),
  /** The tool's input, for the tools whose answer must repeat it. For a form, what the server asked. */
  input: z.record(z.string(), z.unknown()).optional(),
  grants: z.array(grantSchema),
});

const dialog = z.object({
  id: z.string(),
  digest: digestSchema,
  /** It offered no keys to press, like a screen that shows while Claude Code starts. */
  isPassive: z.boolean().optional(),
});

const sent = z.object({
  inputId: z.number(),
  digest: z.string(),
  at: z.number(),
  /**
   * `queued`: Claude Code has it, and its hook is still to come. `orphaned`: the pane that may have it is gone.
   * `returned`: a hook blocked it in mid-turn. `rejected`: it names a command that Claude Code has not loaded.
   */
  status: z.enum(['unknown', 'queued', 'arrived', 'orphaned', 'returned', 'rejected']),
  /** How often it has been returned, and typed again. */
  retries: z.number().optional(),
});

const queuedPrompt = z.object({
  digest: z.string(),
  at: z.number(),
  /** Missing for a prompt that was typed at the terminal. */
  inputId: z.number().optional(),
  /** Set once it has left the queue to open a turn, of which no hook has come yet. */
  promptId: z.string().optional(),
  /** The transcript shows it in the queue, so no hook has blocked it. */
  isRecorded: z.boolean().optional(),
  /** How often it could have left the queue, and the transcript did not show that. */
  misses: z.number().default(0),
});

const checkpointSchema = z.object({
  cursor: z.number(),
  /** `started`: SessionStart has fired. `ready`: the composer has been seen too. */
  phase: z.enum(['launched', 'started', 'ready']).default('launched'),
  pid: z.number().optional(),
  /** Of the launch before this one. */
  formerPid: z.number().optional(),
  /** Hooks are missing, and the status file has yet to say what they would have. */
  hasGap: z.boolean().optional(),
  conversation: conversation.optional(),
  /** A conversation from outside Hero, which the next launch takes over. */
  local: z.object({ id: z.guid(), transcript: z.string() }).optional(),
  /** What the conversation is a fork of. Until the fork has a prompt of its own, each launch forks anew. */
  forkOf: z.object({ id: z.guid(), at: z.number() }).optional(),
  /** The conversation was a mirror's. Its title may tell of prompts that the thread was never shown. */
  wasMirrored: z.boolean().optional(),
  turn: turn.optional(),
  /** Hooks overlap, so some arrive after their turn has ended. These recognise them. */
  endedPrompts: z.array(z.object({ id: z.string(), stopped: z.boolean() })).default([]),
  emittedMessages: z.array(z.string()).default([]),
  /** Kept only if it was reported without all its pieces. */
  lastAnswer: z.string().default(''),
  tools: z.array(tool).default([]),
  requests: z.array(request).default([]),
  dialog: dialog.optional(),
  /** What "Allow for session" has granted. Each launch gets it again. */
  grants: z.array(grantSchema).default([]),
  /** Hero's newest inputs, noted before they are typed. */
  sent: z.array(sent).default([]),
  /** When a prompt last joined Claude Code's queue, if no turn has begun since. */
  queuedAt: z.number().optional(),
  /** The prompts in Claude Code's queue, oldest first. */
  queue: z.array(queuedPrompt).default([]),
  /** The digests of the newest scheduled prompts. */
  firedTasks: z.array(z.string()).default([]),
  compactions: z.number().default(0),
  skillReloads: z.number().default(0),
  /** The digests of the newest notices about the user's hooks. */
  hookNotices: z.array(z.string()).default([]),
  /** The formats that Hero has said it cannot read. */
  unreadable: z.array(z.string()).default([]),
  model: z.string().optional(),
  /** Whether it was last in plan mode, in which it is then started again. */
  planning: z.boolean().default(false),
  usage: z.record(z.string(), z.number().optional()).default({}),
});

/** All that the runtime knows of a session. It is stored with the events that it led to. */
export type Checkpoint = z.output<typeof checkpointSchema>;
export type Conversation = z.output<typeof conversation>;
export type Turn = z.output<typeof turn>;
export type Message = z.output<typeof message>;
export type Tool = z.output<typeof tool>;
export type OpenRequest = z.output<typeof request>;

export type Change = StateChange<Checkpoint>;

export const FORMAT: CheckpointFormat<Checkpoint> = {
  schema: checkpointSchema,
  secret: ['turn', 'tools', 'requests', 'lastAnswer', 'grants'],
  upgrade: (fields) =>
    renameFields(fields, { fate: 'status', gist: 'digest', toldMessages: 'emittedMessages' }),
};

export function emptyCheckpoint(): Checkpoint {
  return checkpointSchema.parse({ cursor: 0 });
}

export type ConversationStart = Pick<Conversation, 'id' | 'transcript' | 'since'>;

export function conversationOf({ id, transcript, since = Date.now() }: ConversationStart): Conversation {
  return { id, transcript, since, prompted: false, offset: 0, inputTokens: 0, outputTokens: 0 };
}
