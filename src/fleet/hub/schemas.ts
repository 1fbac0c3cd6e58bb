// All that the hub takes from a machine. What does not fit never reaches the journal, whose readers all threads share.

import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { REPO_NAME } from '../../config/values.js';
import { FRONT_ENDS } from '../../domain/actor.js';
import { ERROR_CODES } from '../../domain/errors.js';
import type { Draft, HeroEvent } from '../../domain/events.js';
import type { MachineFacts } from '../../domain/machine.js';
import { answerSchema, type Request } from '../../domain/request.js';
import { PROFILES, type SessionFacts, type State, TRANSITIONS } from '../../domain/session.js';
import { BATCH_ENTRIES, CHUNK_BYTES } from '../protocol.js';

type Whole<Type> = Type extends object ? { [Key in keyof Type]-?: Whole<Type[Key]> } : Type;

/** Does not compile if the schema lacks one of the type's optional fields, which it would silently drop. */
function schemaOf<Type>() {
  return <Schema extends z.ZodType<Type>>(
    schema: Schema & (Whole<z.output<Schema>> extends Whole<Type> ? unknown : never),
  ): Schema => schema;
}

const text = z.string();
const name = z.string().max(300);
const line = z.string().max(20_000);
const flag = z.boolean().optional();
const amount = z.number().min(0).max(1e15);
const whole = z.int().min(0);
const listOf = <Item extends z.ZodType>(item: Item, most = 200): z.ZodArray<Item> => z.array(item).max(most);
const opaque = z.record(name, z.union([name, z.boolean()]).optional());
const profile = z.enum(PROFILES);
const state = z.enum(Object.keys(TRANSITIONS) as [State, ...State[]]);
const repoName = name.regex(REPO_NAME);
const word = z.string().regex(/^[\w.+-]{1,40}$/);
/** It becomes a folder's name on the hub. */
const sessionId = z.string().regex(/^[a-z][a-z0-9]{5}$/);
const link = z.url({ protocol: /^https?$/ }).max(3000);

const request = schemaOf<Request>()(
  z.discriminatedUnion('type', [
    z.object({
      type: z.literal('approval'),
      title: text,
      detail: text,
      format: z.enum(['command', 'diff', 'text']),
      reason: text.optional(),
      warning: text.optional(),
      sessionScope: text.optional(),
      offersAutonomy: flag,
    }),
    z.object({
      type: z.literal('proposal'),
      title: text,
      text,
      block: text.optional(),
      warnings: listOf(text).optional(),
      fields: listOf(
        z.object({ name, label: name, value: line, multiline: flag, optional: flag }),
        20,
      ).optional(),
      choices: listOf(name, 100),
      decline: name.optional(),
      danger: flag,
      adminOnly: flag,
      adminChoices: listOf(name).optional(),
    }),
    z.object({
      type: z.literal('question'),
      questions: listOf(
        z.object({
          text,
          header: text.optional(),
          options: listOf(z.object({ label: text, description: text.optional() })),
          multiple: z.boolean(),
          field: z
            .object({
              name: line,
              type: z.enum(['string', 'number', 'integer', 'boolean', 'array']),
              hint: text.optional(),
              optional: flag,
              initial: listOf(text).optional(),
              values: listOf(z.union([text, z.boolean()])).optional(),
              min: z.number().optional(),
              max: z.number().optional(),
              format: name.optional(),
            })
            .optional(),
        }),
        50,
      ),
      form: z.object({ server: line, message: text }).optional(),
    }),
    z.object({ type: z.literal('plan'), markdown: text }),
    z.object({ type: z.literal('dialog'), screen: text, freeKeys: listOf(name).optional() }),
  ]),
);

const facts = schemaOf<SessionFacts>()(
  z.object({
    profile: profile.optional(),
    model: name.optional(),
    branch: name.optional(),
    sharesCheckout: flag,
    usage: z
      .object({
        inputTokens: amount.optional(),
        outputTokens: amount.optional(),
        contextPercent: amount.optional(),
        costUsd: amount.optional(),
      })
      .optional(),
    verbose: flag,
    guests: listOf(word).optional(),
    awaitsReply: flag,
  }),
);

const buttons = listOf(
  z.object({
    label: line,
    verb: word,
    input: z.record(name, z.union([line, z.number(), z.boolean()])).optional(),
  }),
  100,
).optional();
const people = listOf(word).optional();
const ofTurn = { turnId: name };
const ofInput = { inputId: whole };
const source = opaque.optional();

/** The hub writes these for itself. */
type OwnKinds = `slack.${string}` | `personal.${string}` | 'daemon' | 'journal.pruned' | 'session.created';

const event = schemaOf<Exclude<HeroEvent, { kind: OwnKinds }>>()(
  z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('turn.started'), ...ofTurn, inputs: listOf(whole, 10_000).optional() }),
    z.object({
      kind: z.literal('turn.ended'),
      ...ofTurn,
      outcome: z.enum(['done', 'interrupted', 'failed', 'lost']),
      exitCode: z.int().optional(),
      error: text.optional(),
    }),
    z.object({ kind: z.literal('prompt.typed'), text, scheduled: flag }),
    z.object({ kind: z.literal('reply.awaited'), question: text }),
    z.object({ kind: z.literal('output'), turnId: name.optional(), text }),
    z.object({ kind: z.literal('output.skipped'), turnId: name.optional(), bytes: whole }),
    z.object({ kind: z.literal('message'), ...ofTurn, messageId: name, markdown: text }),
    z.object({
      kind: z.literal('step'),
      ...ofTurn,
      stepId: name,
      title: text,
      status: z.enum(['running', 'done', 'failed']),
      output: text.optional(),
    }),
    z.object({ kind: z.literal('files.changed'), summary: text, turn: whole.optional() }),
    z.object({
      kind: z.literal('file'),
      name: line,
      title: line,
      snapshot: name.regex(/^[\w-]+$/),
      bytes: whole,
      isImage: flag,
    }),
    z.object({
      kind: z.literal('notice'),
      level: z.enum(['info', 'warning', 'error']),
      text,
      block: text.optional(),
      link: z.object({ text: line, url: link }).optional(),
      buttons,
      key: line.optional(),
      advice: line.optional(),
      withdraws: listOf(name, 20).optional(),
      mention: flag,
      people,
    }),
    z.object({ kind: z.literal('session.state'), from: state, to: state, reason: text.optional() }),
    z.object({ kind: z.literal('session.changed'), facts }),
    z.object({ kind: z.literal('session.titled'), title: name }),
    z.object({ kind: z.literal('session.ended'), chainHead: name }),
    z.object({ kind: z.literal('input.queued'), ...ofInput, text, source, summary: text.optional() }),
    z.object({
      kind: z.literal('input.held'),
      ...ofInput,
      why: z.enum(['starting', 'paused', 'request', 'busy']),
      isReason: z.boolean().optional(),
      source,
    }),
    z.object({ kind: z.literal('input.dispatched'), ...ofInput }),
    z.object({ kind: z.literal('input.joined'), ...ofInput, ...ofTurn }),
    z.object({ kind: z.literal('input.accepted'), ...ofInput, program: line.optional(), source }),
    z.object({
      kind: z.literal('input.refused'),
      ...ofInput,
      why: text,
      action: name.optional(),
      secret: flag,
      source,
    }),
    z.object({ kind: z.literal('input.uncertain'), ...ofInput, why: text, action: name.optional(), source }),
    z.object({ kind: z.literal('request.opened'), requestId: name, request }),
    z.object({ kind: z.literal('request.answered'), requestId: name, answer: answerSchema }),
    z.object({
      kind: z.literal('request.closed'),
      requestId: name,
      how: z.enum(['answered', 'terminal', 'withdrawn', 'expired', 'unknown']),
    }),
    z.object({ kind: z.literal('command'), verb: name, input: z.unknown() }),
    z.object({ kind: z.literal('command.refused'), verb: text, code: z.enum(ERROR_CODES), why: text }),
    z.object({
      kind: z.literal('schedule'),
      id: name,
      what: z.enum(['due', 'done', 'failed', 'paused']),
      detail: text.optional(),
    }),
    z.object({ kind: z.literal('journal.erased'), seqs: listOf(whole) }),
  ]),
);

export const eventSchema = z.union([event, z.object({ kind: z.literal('session.created') })]);
export type MachineEvent = z.output<typeof eventSchema>;

const going = { reason: line.optional(), turnId: name.optional() };
const ended = {
  phase: z.literal('ended'),
  endedAt: amount,
  mirror: z.enum(['following', 'retired']).optional(),
};

export const sessionSchema = z.intersection(
  facts.extend({
    id: sessionId,
    runtime: word,
    inputKind: z.enum(['commands', 'prose']),
    repo: repoName,
    cwd: line,
    profile,
    confined: z.boolean(),
    streaming: z.enum(['live', 'batch']),
    worktree: z
      .object({
        commonDir: line,
        base: name,
        upstream: name.optional(),
        fromFork: z.literal(true).optional(),
        gitDir: line.optional(),
        kept: flag,
      })
      .optional(),
    parentId: sessionId.optional(),
    startedBy: name.optional(),
    bridgeWithheld: flag,
    title: name.optional(),
    createdAt: amount,
    activeAt: amount,
    origin: z.object({ place: opaque }).optional(),
    waitingInputs: whole,
    launchedAt: amount.optional(),
  }),
  z.union([
    z.object({ phase: z.literal('active'), state: state.exclude(['closed', 'archived']), ...going }),
    z.object({ phase: z.literal('stopped'), state: z.literal('closed') }),
    z.object({
      phase: z.literal('mirrored'),
      state: z.literal('closed'),
      mirror: z.literal('following'),
      turnId: name.optional(),
    }),
    z.object({ ...ended, state: z.enum(['closing', 'closed']), ...going }),
    z.object({ ...ended, state: z.literal('archived'), archivedAt: amount }),
  ]),
);
export type MachineSession = z.output<typeof sessionSchema>;

const shown = text.max(1_000_000);
export const draftSchema = schemaOf<Draft>()(
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('tail'), turnId: name.optional(), text: shown }),
    z.object({ type: z.literal('screen'), turnId: name.optional(), text: shown }),
    z.object({ type: z.literal('message'), ...ofTurn, messageId: name, text: shown }),
  ]),
);

const actor = z.object({
  via: z.enum([...FRONT_ENDS, 'terminal', 'runtime', 'hero']),
  id: name,
});

/** Its events, sessions and drafts are each checked later, so that a bad one costs only itself. */
export const newsSchema = z.object({
  entries: listOf(
    z.object({ sessionId, actor, traceId: name.optional(), event: z.unknown() }),
    BATCH_ENTRIES,
  ),
  sessions: listOf(z.unknown(), BATCH_ENTRIES),
  drafts: listOf(z.object({ sessionId, draft: z.unknown().optional() }), 10_000),
  position: z.object({ seq: whole, hash: name.optional(), at: amount.optional() }),
  draftsAfter: amount,
});

const errorSchema = z.object({ code: z.enum(ERROR_CODES), message: text.max(200_000) });

const reply = schemaOf<Reply>()(
  z.object({
    text: shown,
    block: shown.optional(),
    list: listOf(z.object({ title: line, url: link.optional(), detail: line }), 2000).optional(),
    isPrivate: flag,
    data: z.unknown().optional(),
    people,
    proposal: z.object({ sessionId, requestId: name, request: request.options[1] }).optional(),
    file: z.object({ name: line, base64: text }).optional(),
  }),
);

export const outcomeSchema = z.object({ reply: reply.optional(), error: errorSchema.optional(), seq: whole });
export const sessionIdsSchema = listOf(sessionId, 10_000);
export const chunkSchema = z.object({ base64: text.max(2 * CHUNK_BYTES) });

/** What every version of the protocol has in its heartbeat. */
export const versionedSchema = z.object({ protocol: whole, version: word, link: word });

export const heartbeatSchema = versionedSchema.extend({
  now: amount,
  isLeaving: flag,
  facts: schemaOf<MachineFacts>()(
    z.object({
      version: word,
      load: amount,
      cores: whole.min(1),
      sessions: whole,
      maxSessions: whole,
      repos: listOf(z.object({ name: repoName, runtime: word, profile, worktree: z.boolean() }), 500),
      runtimes: listOf(word, 20),
      widestProfile: profile,
      users: listOf(word, 2000).optional(),
    }),
  ),
});

export const resultSchema = z.object({
  id: name,
  result: z.unknown().optional(),
  error: errorSchema.optional(),
});
