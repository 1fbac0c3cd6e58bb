import { setTimeout as delay } from 'node:timers/promises';
import {
  LogLevel,
  type WebAPICallResult,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
} from '@slack/web-api';
import { Budgets } from './send/budget.js';

export interface SlackApiOptions {
  botToken: string;
  apiUrl: string;
  /** Multiplies every rate limit. */
  rateScale?: number;
  timeoutMs?: number;
}

type Args = Record<string, unknown>;

const TIMEOUT_MS = 15_000;
const UPLOAD_TIMEOUT_MS = 120_000;
const TRIES_WHEN_LIMITED = 5;
const REMEMBERED_FAILURES = 10_000;
/** An error's text may differ each time. */
const ERRORS_IN_A_ROW = 5;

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

function channelOf(args: Args): string | undefined {
  return typeof args.channel === 'string' ? args.channel : undefined;
}
