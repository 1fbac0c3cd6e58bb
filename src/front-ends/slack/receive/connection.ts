import { setTimeout as delay } from 'node:timers/promises';
import type { Receiver, ReceiverEvent } from '@slack/bolt';
import { SocketModeClient } from '@slack/socket-mode';
import { LogLevel, type Logger as SdkLogger, WebAPIRateLimitedError } from '@slack/web-api';
import type { Logger } from 'pino';
import { z } from 'zod';
import { socketDispatcher } from '../../../config/proxy.js';
import { type Finding, messageWithCause } from '../../../domain/errors.js';
import { parseJson } from '../../../domain/json.js';
import { fixForNetwork } from '../api.js';
import { STILL_CONNECTING } from '../findings.js';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 15_000;
/** A socket that lasted this long was sound, so the back-off starts afresh. */
const STEADY_MS = 2000;
/** Slack may go on counting a socket for this long after Hero has left it. */
const OVERLAP_MS = 60_000;
/** While Slack counts other connections, they are counted again after these times, the last of them over and over. */
const RECOUNT_MS = [5000, OVERLAP_MS, 300_000];
/** Slack closes a socket about 10 s after its warning. One that it has left open for this long, Hero closes. */
const RETIRING_MS = 15_000;
const TICK_MS = 2000;
/** A tick this late means that the machine slept. */
const SLEPT_MS = 10_000;

const SUBJECT = STILL_CONNECTING.subject;
const SHARED_FIX =
  'Stop the other daemon. To use both machines, take its Slack tokens away and have it join this one: see docs/fleet.md.';
/** The SDK would wait for ever, for the socket's address and for Slack's hello alike. */
const OPEN_TIMEOUT_MS = 10_000;

interface Options extends Omit<SocketOptions, 'onHello' | 'onRefresh'> {
  /** What was sent until now may have been missed. For a new socket it is called before the first envelope. */
  onGap(): void;
  /** Called when it is clear that something else holds a connection of this app. */
  onShared(finding: Finding): void;
}

/** Keeps one socket to Slack open, for ever. One that Slack wants replaced stays open beside its replacement. */
export class Connection implements Receiver {
  private attempt = new AbortController();
  private stopped = false;
  private running?: Promise<void>;
  private clock?: NodeJS.Timeout;
  private connectedAt?: number;
  private trouble?: string;
  private failures = 0;
  /** When each recent socket of ours ended, and whether Slack heard of that. */
  private leftAt: { at: number; closed: boolean }[] = [];
  /** Aborts when the socket that is up ends. */
  private socket = new AbortController();
  /** The other connections that the last hello counted, and those of them that cannot be Hero's own. */
  private others = 0;
  private foreign = 0;
  /** The sockets that Slack has asked to have replaced, and that are still open. Each resolves when it is closed. */
  private readonly retiring = new Map<AbortController, Promise<unknown>>();
  /** The one of them that is heard until the next hello, unless an attempt has failed since. */
  private outgoing?: AbortController;

  constructor(private readonly options: Options) {}

  init(): void {}

  async start(): Promise<void> {
    let lastTick = Date.now();
    this.clock = setInterval(() => {
      if (Date.now() - lastTick > SLEPT_MS) {
        this.failures = 0;
        this.closeAll('the machine woke from sleep');
      }
      lastTick = Date.now();
    }, TICK_MS);
    this.running = this.run();
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearInterval(this.clock);
    this.closeAll('Hero is stopping');
    await Promise.all([this.running, ...this.retiring.values()]);
  }

  get isUp(): boolean {
    return this.connectedAt !== undefined || this.outgoing !== undefined;
  }

  /** Whether events may be going to another connection. */
  get hasOthers(): boolean {
    return this.isUp && this.others > 0;
  }

  findings(): Finding[] {
    const { trouble } = this;
    if (this.isUp && this.foreign > 0) return [this.sharing()];
    if (this.isUp) return [{ level: 'ok', subject: SUBJECT, detail: 'Connected in Socket Mode.' }];
    if (trouble)
      return [
        { level: 'problem', subject: SUBJECT, detail: `Not connected: ${trouble}.`, fix: fixFor(trouble) },
      ];
    return [STILL_CONNECTING];
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      this.attempt = new AbortController();
      const { signal } = this.attempt;
      const reason = await this.hold(this.attempt);
      this.onClose(messageWithCause(reason));

      const isFirstRefresh = this.outgoing && this.failures === 0;
      const backOff = Math.min(FIRST_RETRY_MS * 2 ** this.failures++, LONGEST_RETRY_MS);
      const asked = reason instanceof WebAPIRateLimitedError ? reason.retryAfter * 1000 : 0;
      if (!isFirstRefresh) await delay(Math.max(backOff, asked), undefined, { signal }).catch(() => {});
    }
  }

  /** Resolves with the reason why another socket is needed. */
  private hold(socket: AbortController): Promise<unknown> {
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const onHello = (connections: number): void => this.onHello(connections);
      const onRefresh = (reason: string): void => {
        timer = setTimeout(() => socket.abort(), RETIRING_MS);
        this.retiring.set(socket, closed);
        this.outgoing = this.connectedAt === undefined ? undefined : socket;
        resolve(reason);
      };
      const closed = holdSocket({ ...this.options, onHello, onRefresh }, socket.signal)
        .catch((error: unknown) => error)
        .then((reason) => {
          clearTimeout(timer);
          const wasRetiring = this.retiring.delete(socket);
          if (wasRetiring) this.leftAt.push({ at: performance.now(), closed: true });
          // A replacement that has failed may have been given events.
          if (!wasRetiring || this.outgoing === socket) this.outgoing = undefined;
          resolve(reason);
        });
    });
  }

  private closeAll(reason: string): void {
    this.outgoing = undefined;
    for (const socket of [this.attempt, ...this.retiring.keys()]) socket.abort(reason);
  }

  private onHello(connections: number): void {
    const { log, onGap } = this.options;
    // Both ends vouch for the old socket: it is open here, and Slack counts it, and no other.
    const isSeamless =
      this.outgoing !== undefined && this.retiring.size === 1 && connections === 2 && this.others === 0;
    this.outgoing = undefined;
    this.connectedAt = performance.now();
    this.socket = new AbortController();
    this.trouble = undefined;
    log.info('Connected to Slack');

    this.leftAt = this.leftAt.filter(({ at }) => performance.now() - at < OVERLAP_MS);
    // Overlap excuses a new extra connection, but not one that was there before.
    const others = Math.max(0, connections - 1 - this.retiring.size);
    this.foreign = Math.max(others - this.leftAt.length, Math.min(others, this.foreign));
    this.others = others;
    if (this.foreign > 0) log.warn(`${this.sharing().detail} ${SHARED_FIX}`);
    if (!isSeamless) onGap();
    void this.recountWhileShared(this.socket.signal);
  }

  /** A hello may count a socket that is just closing, and no later frame says that another has gone. */
  private async recountWhileShared(signal: AbortSignal): Promise<void> {
    for (let round = 0; this.others > 0; round++) {
      await delay(RECOUNT_MS[round] ?? RECOUNT_MS.at(-1), undefined, { signal }).catch(() => {});
      const others = signal.aborted ? undefined : await this.countOthers(signal);
      if (signal.aborted) return;
      if (others === undefined) continue;
      this.others = others;
      const unclosed = this.leftAt.filter(({ at, closed }) => !closed && performance.now() - at < OVERLAP_MS);
      this.foreign = Math.max(0, others - unclosed.length);
      if (this.foreign > 0) this.options.onShared(this.sharing());
      // An event may have gone to the socket that did the counting.
      this.options.onGap();
    }
  }

  /** Opens a second socket for the sake of its hello. */
  private async countOthers(signal: AbortSignal): Promise<number | undefined> {
    const counted = new AbortController();
    let others: number | undefined;
    const onHello = (connections: number): void => {
      others = Math.max(0, connections - 2 - this.retiring.size);
      counted.abort();
    };
    await holdSocket({ ...this.options, onHello }, AbortSignal.any([signal, counted.signal])).catch(() => {});
    return others;
  }

  private onClose(reason: string): void {
    if (this.connectedAt !== undefined) {
      if (performance.now() - this.connectedAt > STEADY_MS) this.failures = 0;
      if (!isRefresh(reason)) this.leftAt.push({ at: performance.now(), closed: false });
      this.socket.abort();
      this.connectedAt = undefined;
    }
    if (this.stopped || reason === this.trouble) return;
    this.trouble = reason;
    if (isRefresh(reason)) {
      this.trouble = undefined;
      this.options.log.info('Slack asked for a fresh connection');
    } else {
      this.options.log.warn(`Not connected to Slack: ${reason}. ${fixFor(reason)}`);
    }
  }

  private sharing(): Finding {
    const detail = `Another daemon shares this Slack app (${this.foreign + 1} connections), and takes some of the messages meant for this one. Hero finds those within half a minute, but never sees the clicks and slash commands that go there.`;
    return { level: 'warning', subject: SUBJECT, detail, fix: SHARED_FIX };
  }
}

function isRefresh(reason: string): boolean {
  return reason === 'warning' || reason === 'refresh_requested';
}

function fixFor(trouble: string): string {
  const networkFix = fixForNetwork(trouble);
  if (networkFix) return networkFix;
  if (/auth|token|account_inactive|missing_scope/.test(trouble)) {
    return 'Slack refuses SLACK_APP_TOKEN. Make an app-level token with `connections:write`, run `hero setup` and restart Hero.';
  }
  if (trouble.includes('link_disabled')) return "Switch Socket Mode on in the Slack app's settings.";
  if (trouble.includes('too_many_websockets')) return SHARED_FIX;
  return 'Hero keeps trying, and then reads what it missed. If this lasts, check the network, and `HTTPS_PROXY` if it needs a proxy.';
}

const controlFrame = z.discriminatedUnion('type', [
  z.object({ type: z.literal('hello'), num_connections: z.number().default(1) }),
  z.object({ type: z.literal('disconnect'), reason: z.string() }),
]);

interface SocketOptions {
  appToken: string;
  apiUrl: string;
  /** It may name a proxy. */
  environment?: Record<string, string>;
  log: Logger;
  /** `connections` counts all of the app's sockets, this one included. */
  onHello(connections: number): void;
  onEnvelope(envelope: ReceiverEvent): void;
  /** With this, the socket stays open when Slack first asks for a new one. */
  onRefresh?(reason: string): void;
}

/**
 * Holds one Socket Mode connection until it ends or `signal` aborts, and resolves with the reason once it is
 * closed. The SDK pings, and ends a socket that has gone silent. Its own reconnection stays off: that has no
 * cap on its delay, and a failure in it is an unhandled rejection.
 */
export async function holdSocket(options: SocketOptions, signal: AbortSignal): Promise<unknown> {
  const closed = new AbortController();
  const client = new SocketModeClient({
    dispatcher: await socketDispatcher(options.environment ?? {}, closed.signal),
    appToken: options.appToken,
    autoReconnectEnabled: false,
    logger: sdkLogger(options.log),
    clientOptions: {
      slackApiUrl: options.apiUrl,
      timeout: OPEN_TIMEOUT_MS,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
    },
  });

  let { onRefresh } = options;
  let noHello: NodeJS.Timeout | undefined;
  const reason = await new Promise<unknown>((end) => {
    client.on('connecting', () => {
      noHello = setTimeout(end, OPEN_TIMEOUT_MS, 'Slack sent no hello');
    });
    // Only this raw event shows what a hello or a disconnect says. The SDK's own listener (3.2.0) would close the
    // socket at any disconnect, so it is not given those.
    const sdkListeners = client.listeners('ws_message');
    client.removeAllListeners('ws_message').on('ws_message', (data: unknown, ...rest: unknown[]) => {
      const frame = parseJson(controlFrame, String(data));
      if (frame?.type === 'disconnect') {
        if (onRefresh && isRefresh(frame.reason)) onRefresh(frame.reason);
        else end(frame.reason);
        onRefresh = undefined;
        return;
      }
      for (const listener of sdkListeners) listener(data, ...rest);
      if (frame?.type !== 'hello') return;
      clearTimeout(noHello);
      options.onHello(frame.num_connections);
    });
    client.on('slack_event', ({ body, ack }: ReceiverEvent) => options.onEnvelope({ body, ack }));
    client.on('disconnected', () => end('the socket closed or went silent'));
    signal.addEventListener('abort', () => end(signal.reason));
    if (signal.aborted) end(signal.reason);
    else client.start().catch(end);
  });

  clearTimeout(noHello);
  await client.disconnect();
  closed.abort();
  return reason;
}

/**
 * The SDK's complaints go to the debug log, because Hero reports each failure in its own words. Its debug
 * lines go nowhere: they hold whole payloads.
 */
export function sdkLogger(log: Logger): SdkLogger {
  const note = (...parts: unknown[]): void => log.debug(`Slack SDK: ${parts.join(' ')}`);
  const ignore = (): void => {};
  return {
    debug: ignore,
    info: ignore,
    warn: note,
    error: note,
    getLevel: () => LogLevel.WARN,
    setLevel: ignore,
    setName: ignore,
  };
}
