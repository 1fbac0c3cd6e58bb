import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { Gateway } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import type { Cause } from '../../domain/actor.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import type { Store } from '../../engine/store.js';
import { roleOf } from '../../policy/roles.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import { storageError } from '../../store/database.js';
import { type SlackApi, slackErrorOf } from './api.js';

/** Slack waits 3 s for an acknowledgement, the way there and back included. */
const QUICK_MS = 1500;

/** What each part of the receiving side works with. */
export interface SlackContext {
  settings(): Settings;
  store: Store;
  gateway: Gateway;
  runtimes: ReadonlyMap<string, Pick<Runtime, 'reads'>>;
  api: SlackApi;
  log: Logger;
  /** Aborts when the front end stops. */
  signal: AbortSignal;
}

/** For the few things that are done before the gateway is asked, and so cannot rely on its refusal. */
export function isListed(user: string, settings: Settings): boolean {
  return roleOf(user, settings) !== 'stranger';
}

/** Any failure, in words for the user. */
export function explained(error: unknown, { store, log }: SlackContext): HeroError {
  const known = error instanceof HeroError ? error : storageError(error, store.path);
  if (known) return known;
  log.error({ err: error }, 'Failed to handle something from Slack');
  return new HeroError('internal', `Hero failed: ${messageOf(error)}. Try again, or run \`/hero doctor\`.`);
}

/** The result of `work`, if it comes in time to go with the acknowledgement. */
export function ifQuick<Result>(work: Promise<Result>): Promise<Result | undefined> {
  return Promise.race([work, delay(QUICK_MS, undefined, { ref: false })]);
}

/** Audits a call that was made. It never throws: the call may have been the news that the disk is full. */
export function recordSent(
  call: Omit<EventOf<'slack.sent'>, 'kind'>,
  cause: Cause,
  { store, api, log, signal }: SlackContext,
): void {
  if (api.repeatsFailure(`${call.method} ${call.channel} ${cause.trail}`, call.error)) return;
  try {
    store.disk.audit(undefined, { kind: 'slack.sent', ...call }, cause);
  } catch (error) {
    if (!signal.aborted) log.error(`Could not audit ${call.method}: ${messageOf(error)}`);
  }
}

/** Makes a call that changes something in Slack, and audits it whether or not it works. */
export async function callAudited(
  method: string,
  args: { channel?: string } & Record<string, unknown>,
  cause: Cause,
  context: SlackContext,
): Promise<object> {
  const { channel } = args;
  try {
    const answer = await context.api.call(method, args, context.signal);
    const ts = 'ts' in answer && typeof answer.ts === 'string' ? answer.ts : undefined;
    recordSent({ method, channel, ts }, cause, context);
    return answer;
  } catch (error) {
    recordSent({ method, channel, error: slackErrorOf(error) ?? messageOf(error) }, cause, context);
    throw error;
  }
}

const identity = z.object({ user_id: z.string() });
const workspace = z.object({ url: z.url() });
const authorized = z.object({ authorizations: z.array(identity.extend({ is_bot: z.boolean() })) });

/** The bot's own member id. Every event names it, so Slack is asked only if none has come yet. */
export class BotUser {
  known?: string;
  private url?: string;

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
    this.url ??= workspace.parse(await this.api.call('auth.test', {}, this.signal)).url;
    return this.url;
  }

  async id(): Promise<string> {
    this.known ??= identity.parse(await this.api.call('auth.test', {}, this.signal)).user_id;
    return this.known;
  }
}
