import { execFile } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Octokit } from '@octokit/core';
import type { PaginateInterface } from '@octokit/plugin-paginate-rest';
import ms from 'ms';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { Settings } from '../../config/settings.js';
import { timeoutSignal } from '../../domain/async.js';
import { type ErrorCode, HeroError, messageOf } from '../../domain/errors.js';
import { oneLine, tailOf } from '../../domain/text.js';
import { HOUR_MS } from '../../domain/time.js';

const API_VERSION = '2022-11-28';
const TIMEOUT_MS = 15_000;
/** What GitHub asks for between two writes, and after a limit that names no time. */
const WRITE_GAP_MS = 1000;
const BACK_OFF_MS = 60_000;
const LONGEST_WAIT_MS = HOUR_MS;
const CACHED_PAGES = 1000;
const MOST_ITEMS = 1000;
const LOG_CHARS = 200_000;

type Params = Record<string, unknown>;
type Client = Octokit & { paginate: PaginateInterface };
type Response = Awaited<ReturnType<Octokit['request']>>;

/** A repository on GitHub. */
export interface Slug {
  owner: string;
  repo: string;
}

/** `status` is missing if no answer came, or if the answer was a rate limit. */
export class GitHubError extends HeroError {
  constructor(
    code: ErrorCode,
    message: string,
    readonly status?: number,
  ) {
    super(code, message);
  }
}

const failureSchema = z.object({
  response: z.object({
    status: z.number(),
    headers: z.record(z.string(), z.string()),
    data: z
      .object({
        message: z.string().default(''),
        errors: z.array(z.union([z.string(), z.object({ message: z.string().default('') })])).catch([]),
      })
      .catch({ message: '', errors: [] }),
  }),
});

/** GitHub's REST API with the operator's token: one call at a time, conditional where it can be, and within the limits. */
export class GitHub {
  /** The hourly limit, as of the last answer. */
  quota?: { limit: number; remaining: number; resetsAt: number };
  /** How many calls were made, and how many of those counted towards that limit. */
  readonly calls = { all: 0, counted: 0 };
  private client?: Promise<Client>;
  private readonly inTurn = pLimit(1);
  /** By address, the least recently used first. */
  private readonly pages = new Map<string, Response>();
  private blockedUntil = 0;
  private strikes = 0;
  private wroteAt = -Infinity;

  /** `onToken` is told of a token that came from `gh`, so that it is redacted too. */
  constructor(
    private readonly settings: () => Pick<Settings, 'github' | 'environment'>,
    private readonly onToken: (token: string) => void,
  ) {}

  /** The repository that one of these git addresses names, if it is on GitHub. */
  slugOf(...addresses: string[]): Slug | undefined {
    const hosts = [
      'github.com',
      'ssh.github.com',
      this.host,
      new URL(this.settings().github.apiUrl).hostname,
    ];
    for (const address of addresses) {
      const [, host = '', owner, repo] =
        /^(?:[\w+]+:\/\/)?(?:[^@/]+@)?([^:/]+)(?::\d+(?=\/))?[:/](?:.*\/)?([\w.-]+)\/([\w.-]+?)(?:\.git)?\/?$/.exec(
          address,
        ) ?? [];
      if (owner && repo && hosts.includes(host.toLowerCase())) return { owner, repo };
    }
    return undefined;
  }

  async call<Value>(schema: z.ZodType<Value>, route: string, params: Params): Promise<Value> {
    const { data } = await (await this.connect()).request(route, params);
    return parsed(schema, data);
  }

  async list<Item>(schema: z.ZodType<Item>, route: string, params: Params): Promise<Item[]> {
    const items: Item[] = [];
    for await (const { data } of (await this.connect()).paginate.iterator(route, {
      ...params,
      per_page: 100,
    })) {
      items.push(...parsed(z.array(schema), data));
      if (items.length >= MOST_ITEMS) break;
    }
    return items;
  }

  /** The end of the text that a route redirects to. That address gets no token. */
  async tailAt(route: string, params: Params): Promise<string> {
    const { headers } = await (await this.connect()).request(route, {
      ...params,
      request: { redirect: 'manual' },
    });
    const { ok, body } = await fetch(`${headers.location}`, { signal: timeoutSignal(TIMEOUT_MS) });
    if (!ok || !body) throw new GitHubError('unavailable', 'GitHub no longer has that log.');
    let text = '';
    for await (const piece of body.pipeThrough(new TextDecoderStream()))
      text = tailOf(text + piece, LOG_CHARS);
    return text;
  }

  /** Where its web pages and git repos are. */
  private get host(): string {
    return new URL(this.settings().github.apiUrl).hostname.replace(/^api\./, '');
  }

  private connect(): Promise<Client> {
    this.client ??= this.createClient().catch((error: unknown) => {
      this.client = undefined;
      throw error;
    });
    return this.client;
  }

  private async createClient(): Promise<Client> {
    const auth = await this.token();
    // Loaded late, since many a daemon never needs them.
    const [{ Octokit }, { paginateRest }] = await Promise.all([
      import('@octokit/core'),
      import('@octokit/plugin-paginate-rest'),
    ]);
    const baseUrl = this.settings().github.apiUrl.replace(/\/$/, '');
    const client = new (Octokit.plugin(paginateRest))({ auth, baseUrl, userAgent: 'hero-harness' });
    client.hook.wrap('request', (request, options) =>
      this.inTurn(async () => {
        const { url } = client.request.endpoint.parse(options);
        const known = options.method === 'GET' ? this.pages.get(url) : undefined;
        await this.awaitTurn(options.method);
        Object.assign(options.headers, {
          accept: 'application/vnd.github+json',
          'x-github-api-version': API_VERSION,
          ...(known && { 'if-none-match': known.headers.etag }),
        });
        options.request = { ...options.request, signal: timeoutSignal(TIMEOUT_MS) };
        const response = await Promise.resolve(request(options)).then(
          (answer) => this.noteAnswer(answer),
          (error: unknown) => this.recover(error, known),
        );
        if (options.method === 'GET' && response.headers.etag) this.remember(url, response);
        // Paging rewrites what it is given.
        return structuredClone(response);
      }),
    );
    return client;
  }

  private async token(): Promise<string> {
    const { github, environment } = this.settings();
    if (github.token) return github.token;
    const options = { cwd: '/', env: environment, timeout: TIMEOUT_MS };
    const printed = await promisify(execFile)(
      'gh',
      ['auth', 'token', '--hostname', this.host],
      options,
    ).catch(() => undefined);
    const token = printed?.stdout.trim();
    if (!token) {
      const text =
        "Hero has no GitHub token. Run `gh auth login` on Hero's machine, or set `GITHUB_TOKEN` in its `.env` and restart it.";
      throw new GitHubError('invalid_settings', text, 401);
    }
    this.onToken(token);
    return token;
  }

  private async awaitTurn(method: string): Promise<void> {
    if (performance.now() < this.blockedUntil) throw this.limitError();
    this.calls.all++;
    if (method === 'GET') return;
    await delay(Math.max(0, this.wroteAt + WRITE_GAP_MS - performance.now()));
    this.wroteAt = performance.now();
  }

  private noteAnswer<Answer extends Pick<Response, 'status' | 'headers'>>(answer: Answer): Answer {
    const [limit = 0, remaining = 0, reset = 0] = ['limit', 'remaining', 'reset'].map((name) =>
      Number(answer.headers[`x-ratelimit-${name}`]),
    );
    if (limit > 0) this.quota = { limit, remaining, resetsAt: reset * 1000 };
    if (answer.status !== 304) this.calls.counted++;
    if (answer.status < 400) this.strikes = 0;
    return answer;
  }

  private remember(url: string, response: Response): void {
    this.pages.delete(url);
    this.pages.set(url, response);
    const [oldest = ''] = this.pages.keys();
    if (this.pages.size > CACHED_PAGES) this.pages.delete(oldest);
  }

  /** Octokit throws at a 304 too. */
  private recover(error: unknown, known?: Response): Response {
    const response = failureSchema.safeParse(error).data?.response;
    if (!response)
      throw new GitHubError(
        'unavailable',
        `Hero could not reach GitHub (${oneLine(messageOf(error), 200)}). Check the network, and try again.`,
      );
    const { status, headers, data } = this.noteAnswer(response);
    if (status === 304 && known) return known;

    const isSpent = headers['x-ratelimit-remaining'] === '0';
    if (
      status === 429 ||
      (status === 403 && (isSpent || headers['retry-after'] || /rate limit/i.test(data.message)))
    ) {
      const named =
        Number(headers['retry-after']) * 1000 || (isSpent && (this.quota?.resetsAt ?? 0) - Date.now());
      const wait = named && named > 0 ? named : BACK_OFF_MS * 2 ** this.strikes++;
      this.blockedUntil = performance.now() + Math.min(wait, LONGEST_WAIT_MS);
      throw this.limitError();
    }
    // `gh` may have a newer token by the next call.
    if (status === 401) this.client = undefined;
    const reasons = data.errors.map((each) => (typeof each === 'string' ? each : each.message));
    const said = oneLine([data.message, ...reasons].filter(Boolean).join(': '), 500).replace(/\.$/, '');
    throw new GitHubError(
      'unavailable',
      `GitHub answered ${status}: "${said}". ${adviceFor(status)}`,
      status,
    );
  }

  private limitError(): GitHubError {
    const wait = ms(Math.max(1000, Math.ceil(this.blockedUntil - performance.now())), { long: true });
    return new GitHubError(
      'limit_reached',
      `The token has reached GitHub's rate limit. Try again in ${wait}.`,
    );
  }
}

function adviceFor(status: number): string {
  if (status === 401) return "Renew `GITHUB_TOKEN`, or run `gh auth login` on Hero's machine.";
  if (status === 403 || status === 404)
    return "Check that it exists, and that Hero's token may write the repo's contents and pull requests.";
  return status >= 500 ? 'Try again in a while.' : 'Fix that, and try again.';
}

function parsed<Value>(schema: z.ZodType<Value>, data: unknown): Value {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  throw new GitHubError('unavailable', "Hero cannot read GitHub's answer. Check `GITHUB_API_URL`.");
}
