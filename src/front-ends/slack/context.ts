import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import { type About, audit, type Caller, type FrontEndContext } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import type { Cause } from '../../domain/actor.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import type { Session } from '../../domain/session.js';
import { roleOf } from '../../policy/roles.js';
import { storageError } from '../../store/database.js';
import { reasonOf, type SlackApi } from './api.js';
import type { SlackTables } from './tables.js';

/** Slack waits 3 s for an acknowledgement, the way there and back included. */
const QUICK_MS = 1500;

/** What each part of the Slack front end works with. */
export interface SlackContext extends FrontEndContext {
  about: About;
  tables: SlackTables;
  api: SlackApi;
  /** Aborts when the front end stops. */
  signal: AbortSignal;
}

/** For the few things that are done before the engine is asked, and so cannot rely on its refusal. */
export function isListed(user: string, settings: Settings): boolean {
  return roleOf(user, settings) !== 'stranger';
}

/** Any failure, in words for the user. */
export function explained(error: unknown, { db, log }: SlackContext): HeroError {
  const known = error instanceof HeroError ? error : storageError(error, db.path);
  if (known) return known;
  log.error({ err: error }, 'Failed to handle something from Slack');
  return new HeroError('internal', `Hero failed: ${messageOf(error)}. Try again, or run \`/hero doctor\`.`);
}

/** The result of `work`, if it comes in time to go with the acknowledgement. */
export function ifQuick<Result>(work: Promise<Result>): Promise<Result | undefined> {
  return Promise.race([work, delay(QUICK_MS, undefined, { ref: false })]);
}

/** Audits a call that was made. */
export function recordSent(
  call: Omit<EventOf<'slack.sent'>, 'kind'>,
  cause: Cause,
  context: SlackContext,
): void {
  if (context.api.repeatsFailure(`${call.method} ${call.channel} ${cause.traceId}`, call.error)) return;
  if (!context.signal.aborted) audit(context, undefined, { kind: 'slack.sent', ...call }, cause);
}

/** Someone who gives a command in `channel`. */
export function callerIn(
  channel: string,
  user: string,
  traceId: string,
  { tables, settings }: SlackContext,
): Caller {
  const repo = tables.repoOf(channel, settings().repos)?.name;
  return { actor: { via: 'slack', id: user }, traceId, origin: { place: { channel } }, repo };
}

/** The session that a command started, if it started one. The journal's reader may not have come to it yet. */
export async function sessionStartedIn(
  traceId: string,
  { engine, tables }: SlackContext,
): Promise<Session | undefined> {
  const [session] = await engine.read('sessions', { startedIn: traceId });
  if (session) tables.sessions.save(session);
  return session;
}

/** Makes a call that changes something in Slack, and audits it whether or not it works. */
export async function callAudited(
  method: string,
  args: { channel?: string } & Record<string, unknown>,
  cause: Cause,
  context: SlackContext,
): Promise<{ ts?: string }> {
  const { channel } = args;
  try {
    const answer = await context.api.call(method, args, context.signal);
    const ts = 'ts' in answer && typeof answer.ts === 'string' ? answer.ts : undefined;
    recordSent({ method, channel, ts }, cause, context);
    return { ...answer, ts };
  } catch (error) {
    recordSent({ method, channel, error: reasonOf(error) }, cause, context);
    throw error;
  }
}

const identity = z.object({ user_id: z.string() });
const installation = identity.extend({
  url: z.url(),
  response_metadata: z.object({ scopes: z.array(z.string()).optional() }).optional(),
});
const authorized = z.object({ authorizations: z.array(identity.extend({ is_bot: z.boolean() })) });

/** The bot's own member id. Every event names it, so Slack is asked only if none has come yet. */
export class BotUser {
  known?: string;
  private installation?: z.output<typeof installation>;

  constructor(
    private readonly api: SlackApi,
    private readonly signal: AbortSignal,
  ) {}

  learnFrom(envelopeBody: unknown): void {
    this.known ??= authorized
      .safeParse(envelopeBody)
      .data?.authorizations.find((user) => user.is_bot)?.user_id;
  }

  /** False while the id is not known. */
  isMentionedIn(text: string): boolean {
    return [...text.matchAll(/<@(\w+)[|>]/g)].some(([, id]) => id === this.known);
  }

  /** Where links to its workspace's messages begin. It ends in a slash. */
  async workspaceUrl(): Promise<string> {
    return (await this.ask()).url;
  }

  /** An app that was made from an older manifest lacks the newer scopes. */
  async hasScope(scope: string): Promise<boolean> {
    return (await this.ask()).response_metadata?.scopes?.includes(scope) ?? true;
  }

  async id(): Promise<string> {
    this.known ??= (await this.ask()).user_id;
    return this.known;
  }

  private async ask(): Promise<z.output<typeof installation>> {
    this.installation ??= installation.parse(await this.api.call('auth.test', {}, this.signal));
    return this.installation;
  }
}
