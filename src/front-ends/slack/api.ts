import { setTimeout as delay } from 'node:timers/promises';
import {
  LogLevel,
  type WebAPICallResult,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
} from '@slack/web-api';
import { z } from 'zod';
import { codeOf, messageOf, messageWithCause } from '../../domain/errors.js';

const TIMEOUT_MS = 15_000;
const UPLOAD_TIMEOUT_MS = 120_000;
const TRIES_WHEN_LIMITED = 5;
const REMEMBERED_FAILURES = 10_000;
/** An error's text may differ each time. */
const ERRORS_IN_A_ROW = 5;
const PAGE_SIZE = 200;
const NEW_TOKEN = 'Reinstall the Slack app, run `npm run setup` with the new bot token, and restart Hero.';
const INVITE = 'Invite the bot to the channel with `/invite`, or end the session.';
const SLACK_FAULT =
  /^(internal_error|fatal_error|service_unavailable|request_timeout|unknown_error|team_added_to_org)$/;
const UNREADABLE = /^(thread_not_found|channel_not_found|not_in_channel|is_archived|missing_scope)$/;
const NO_CONNECTION = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;

interface SlackApiOptions {
  botToken: string;
  apiUrl: string;
  /** Multiplies every rate limit. */
  rateScale?: number;
  timeoutMs?: number;
}

type Args = Record<string, unknown>;

/** Slack's Web API behind the rate budgets that all of Hero shares. */
export class SlackApi {
  /** It never retries, because the SDK's retries post twice. Calls made on it pass no budget. */
  readonly client: WebClient;
  readonly budgets: Budgets;
  /** By kind of call, the errors that it has had since it last worked. */
  private readonly failures = new Map<string, Set<string>>();

  constructor({ botToken, apiUrl, rateScale = 1, timeoutMs = TIMEOUT_MS }: SlackApiOptions) {
    this.budgets = new Budgets(rateScale);
    this.client = new WebClient(botToken, {
      slackApiUrl: apiUrl,
      retryConfig: { retries: 0 },
      timeout: timeoutMs,
      rejectRateLimitedCalls: true,
      logLevel: LogLevel.ERROR,
    });
  }

  /** Waits for budget, then calls. Only a 429 is tried again, since it is sure to have had no effect. */
  async call(method: string, args: Args = {}, signal?: AbortSignal): Promise<WebAPICallResult> {
    for (let tries = 1; ; tries++) {
      const wait = (): number => this.budgets.wait(method, channelOf(args));
      while (wait() > 0) await delay(wait(), undefined, { signal });
      try {
        return await this.callNow(method, args);
      } catch (error) {
        if (!(error instanceof WebAPIRateLimitedError) || tries === TRIES_WHEN_LIMITED) throw error;
      }
    }
  }

  /** One attempt, for a caller that has asked `budgets` itself. */
  async callNow(method: string, args: Args): Promise<WebAPICallResult> {
    this.budgets.spend(method, channelOf(args));
    try {
      return await this.client.apiCall(method, args);
    } catch (error) {
      if (error instanceof WebAPIRateLimitedError) {
        this.budgets.block(method, channelOf(args), error.retryAfter * 1000);
      }
      throw error;
    }
  }

  /** Notes how a kind of call went. True if it has failed this way since it last worked, which is not worth a record. */
  repeatsFailure(kind: string, error: string | undefined): boolean {
    const errors = this.failures.get(kind) ?? new Set();
    this.failures.delete(kind);
    if (error === undefined) return false;
    const [oldest = ''] = this.failures.keys();
    if (this.failures.size >= REMEMBERED_FAILURES) this.failures.delete(oldest);
    const isRepeat = errors.has(error) || errors.size >= ERRORS_IN_A_ROW;
    this.failures.set(kind, isRepeat ? errors : errors.add(error));
    return isRepeat;
  }

  /** Sends a file's bytes to the address that `files.getUploadURLExternal` gave. */
  async upload(url: string, content: Blob, filename: string): Promise<void> {
    const body = new FormData();
    body.append('body', content, filename);
    const response = await fetch(url, {
      method: 'POST',
      body,
      headers: { authorization: `Bearer ${this.client.token}` },
      redirect: 'error',
      signal: AbortSignal.timeout(UPLOAD_TIMEOUT_MS),
    });
    await response.text();
    if (!response.ok) throw new Error(`Slack answered an upload with HTTP ${response.status}`);
  }
}

/** Slack's own name for a refusal, such as `not_in_channel`. Undefined for a network or HTTP failure. */
export function slackErrorOf(error: unknown): string | undefined {
  return error instanceof WebAPIPlatformError ? error.data.error : undefined;
}

/** That name, or else the error's message. */
export function reasonOf(error: unknown): string {
  return slackErrorOf(error) ?? messageWithCause(error);
}

function channelOf(args: Args): string | undefined {
  return typeof args.channel === 'string' ? args.channel : undefined;
}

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

export interface Failure {
  /**
   * - `limited`, `unreachable`: the call had no effect, and may work later.
   * - `lost`: it ended with no clear answer, and may have had its effect.
   * - `stalled`: it never ended, and may have its effect even now.
   * - `barred`: nothing can be sent here until a person acts.
   * - `rejected`: this one call will never work.
   */
  kind: 'limited' | 'unreachable' | 'lost' | 'stalled' | 'barred' | 'rejected';
  /** Slack's name for it, or the network's. */
  error: string;
}

/** What a person must do, for each error that bars a thread. */
const FIXES: [RegExp, string][] = [
  [/^(invalid_auth|not_authed|token_revoked|token_expired|account_inactive)$/, NEW_TOKEN],
  [/^missing_scope$/, 'Update the app from slack-manifest.json and reinstall it.'],
  [/^(is_archived|channel_is_archived|is_inactive)$/, 'Unarchive the channel, or end the session.'],
  [/^(not_in_channel|channel_not_found)$/, INVITE],
  [
    /^(restricted_action.*|no_permission|access_denied|ekm_access_denied|team_access_not_granted|message_limit_exceeded)$/,
    'Ask a workspace admin to let the app post there, or end the session.',
  ],
];

export function fixFor(error: string): string | undefined {
  return FIXES.find(([pattern]) => pattern.test(error))?.[1];
}

/** For a failure that says what between Hero and Slack is at fault. */
export function fixForNetwork(reason: string): string | undefined {
  if (/proxy/i.test(reason))
    return "The proxy turned Hero away. Check `HTTPS_PROXY`, its password, and that it allows Slack's hosts.";
  if (!/certificate/i.test(reason)) return undefined;
  return "If a proxy inspects TLS here, export `NODE_EXTRA_CA_CERTS` with the path of its CA's certificate.";
}

export function failureOf(thrown: unknown): Failure {
  if (thrown instanceof WebAPIRateLimitedError) return { kind: 'limited', error: 'ratelimited' };

  const error = slackErrorOf(thrown);
  if (error !== undefined) {
    // The SDK gives a body that is not JSON, such as a proxy's error page, as the error's name.
    if (!/^\w+$/.test(error)) return { kind: 'lost', error: 'an answer that is not from Slack' };
    if (/^rate_?limited$/.test(error)) return { kind: 'unreachable', error };
    return { kind: SLACK_FAULT.test(error) ? 'lost' : fixFor(error) ? 'barred' : 'rejected', error };
  }

  const original = thrown instanceof WebAPIRequestError ? thrown.original : thrown;
  if (original instanceof Error && original.name === 'TimeoutError')
    return { kind: 'stalled', error: 'timeout' };
  const code = original instanceof Error ? codeOf(original.cause) : undefined;
  return {
    kind: code && NO_CONNECTION.test(code) ? 'unreachable' : 'lost',
    error: code ?? messageOf(thrown),
  };
}

export function mayHaveWorked({ kind }: Failure): boolean {
  return kind === 'lost' || kind === 'stalled';
}

/** Asking again would not help. */
export function isUnreadable(error: unknown): boolean {
  return UNREADABLE.test(slackErrorOf(error) ?? '');
}

export function unlessUnreadable(error: unknown): void {
  if (!isUnreadable(error)) throw error;
}

export function isNoThread({ error }: Failure): boolean {
  return /^(thread_not_found|message_not_found|cannot_reply_to_message|invalid_thread_ts)$/.test(error);
}

interface Rate {
  burst: number;
  perSecond: number;
}

/** A burst and a minute's refill add up to the tier, so no minute ever holds more than Slack allows. */
const tier = (perMinute: number): Rate => ({ burst: perMinute / 5, perSecond: (perMinute * 0.8) / 60 });

const TIER_3 = tier(50);
const RATES: [RegExp, Rate][] = [
  [/^chat\.postMessage$/, { burst: 3, perSecond: 1 }],
  [
    /^(reactions\.remove|search\.messages|users\.list|conversations\.(create|list|archive|setTopic))$/,
    tier(20),
  ],
  [
    /^(chat\.(postEphemeral|getPermalink)|views\..*|files\..*|users\.info|conversations\.members|auth\.test)$/,
    tier(100),
  ],
];

interface Bucket extends Rate {
  tokens: number;
  filledAt: number;
  blockedUntil: number;
}

/** Slack's rate limits: one token bucket for each method, and for posts one for each channel. */
export class Budgets {
  private readonly buckets = new Map<string, Bucket>();

  constructor(
    private readonly scale = 1,
    private readonly now: () => number = () => performance.now(),
  ) {}

  /** Milliseconds until a call may go and still leave `spare` calls for more urgent ones. */
  wait(method: string, channel?: string, spare = 0): number {
    const bucket = this.bucket(method, channel);
    const missing = Math.min(1 + spare, bucket.burst) - bucket.tokens;
    return Math.ceil(Math.max(0, bucket.blockedUntil - this.now(), (missing / bucket.perSecond) * 1000));
  }

  /** Whether Hero's own calls, and not a Retry-After, have left no more than `spare`. */
  isLow(method: string, spare: number): boolean {
    return this.bucket(method).blockedUntil <= this.now() && this.wait(method, undefined, spare) > 0;
  }

  spend(method: string, channel?: string): void {
    this.bucket(method, channel).tokens -= 1;
  }

  /** Honours a Retry-After. One call may go when it has passed. */
  block(method: string, channel: string | undefined, ms: number): void {
    const bucket = this.bucket(method, channel);
    bucket.blockedUntil = Math.max(bucket.blockedUntil, this.now() + ms);
    bucket.tokens = Math.min(bucket.tokens, 0);
  }

  private bucket(method: string, channel?: string): Bucket {
    const key = method === 'chat.postMessage' ? `${method} ${channel}` : method;
    const bucket = this.buckets.get(key) ?? this.fullBucket(method);
    const now = this.now();
    const gained = ((now - bucket.filledAt) / 1000) * bucket.perSecond;
    bucket.tokens = Math.min(bucket.burst, bucket.tokens + gained);
    bucket.filledAt = now;
    this.buckets.set(key, bucket);
    return bucket;
  }

  private fullBucket(method: string): Bucket {
    const rate = RATES.find(([pattern]) => pattern.test(method))?.[1] ?? TIER_3;
    const burst = Math.max(1, rate.burst * this.scale);
    const perSecond = rate.perSecond * this.scale;
    return { burst, perSecond, tokens: burst, filledAt: this.now(), blockedUntil: 0 };
  }
}
