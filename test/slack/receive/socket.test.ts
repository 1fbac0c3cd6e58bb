import { once } from 'node:events';
import { createServer } from 'node:http';
import { pino } from 'pino';
import { expect, it, onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';
import { holdSocket } from '../../../src/front-ends/slack/receive/connection.js';

it('gives up on a socket that answers pings but never says hello', async () => {
  const server = createServer((_request, response) => response.end(JSON.stringify({ ok: true, url })));
  const sockets = new WebSocketServer({ server });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const host = `127.0.0.1:${server.address().port}`;
  const url = `ws://${host}/`;

  const options = { appToken: 'xapp-1', apiUrl: `http://${host}/`, log: pino({ enabled: false }) };
  expect(await holdSocket(options, new AbortController().signal)).toBe('Slack sent no hello');
  await expect.poll(() => sockets.clients.size).toBe(0);
});
