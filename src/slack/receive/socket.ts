import type { ReceiverEvent } from '@slack/bolt';
import { SocketModeClient } from '@slack/socket-mode';
import type { Logger } from 'pino';
import { z } from 'zod';
import { parseJson } from '../../domain/json.js';
import { sdkLogger } from './sdk-logger.js';

/** The SDK would wait for ever, for the socket's address and for Slack's hello alike. */
const OPEN_TIMEOUT_MS = 10_000;

const controlFrame = z.discriminatedUnion('type', [
  z.object({ type: z.literal('hello'), num_connections: z.number().default(1) }),
  z.object({ type: z.literal('disconnect'), reason: z.string() }),
]);

export interface SocketOptions {
  appToken: string;
  apiUrl: string;
  log: Logger;
  /** `connections` counts all of the app's sockets, this one included. */
  onHello(connections: number): void;
  onEnvelope(envelope: ReceiverEvent): void;
}

/**
 * Holds one Socket Mode connection until it ends or `signal` aborts, and resolves with the reason once it is
 * closed. The SDK pings, and ends a socket that has gone silent. Its own reconnection stays off: that has no
 * cap on its delay, and a failure in it is an unhandled rejection.
 */
export async function holdSocket(options: SocketOptions, signal: AbortSignal): Promise<unknown> {
  const client = new SocketModeClient({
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

  let noHello: NodeJS.Timeout | undefined;
  const reason = await new Promise<unknown>((end) => {
    client.on('connecting', () => {
      noHello = setTimeout(end, OPEN_TIMEOUT_MS, 'Slack sent no hello');
    });
    // Only this raw event shows what a hello or a disconnect says.
    client.on('ws_message', (data: unknown) => {
      const frame = parseJson(controlFrame, String(data));
      if (frame?.type === 'disconnect') end(frame.reason);
      if (frame?.type !== 'hello') return;
      clearTimeout(noHello);
      options.onHello(frame.num_connections);
    });
    client.on('slack_event', ({ body, ack }: ReceiverEvent) => options.onEnvelope({ body, ack }));
    client.on('disconnected', () => end('the socket closed or went silent'));
    signal.addEventListener('abort', () => end(signal.reason));
    client.start().catch(end);
  });

  clearTimeout(noHello);
  await client.disconnect();
  return reason;
}
