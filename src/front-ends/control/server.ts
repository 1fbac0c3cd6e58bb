// HTTP over a Unix socket that only the daemon's user can open. Whoever reaches it is an admin.
//
//   POST /commands/<verb>    the verb's input, run as the local user
//   POST /bridge/<verb>      `{ proof, input }`, run with the rights of that bridge
//   POST /engine/<method>    the arguments of an `Engine` method, as an array
//   GET  /engine/open?<Stream as JSON>, with `Upgrade`: the connection becomes the stream
//
// Bodies are JSON. A failure has status 400 and the body `{ error }`.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmod, unlink } from 'node:fs/promises';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import { type Duplex, pipeline } from 'node:stream';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { z } from 'zod';
import { type Engine, MAX_BODY_BYTES } from '../../api/engine.js';
import { createSocketFolder, socketExists } from '../../config/sockets.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { SerialJob } from '../../domain/async.js';
import { codeOf, type ErrorData, HeroError, messageOf } from '../../domain/errors.js';

const UPKEEP_MS = 1000;
/** Room for a message's files, in base64. */
const MAX_ENGINE_BODY_BYTES = 48 * 1024 * 1024;

const bridgeCall = z.object({
  proof: z.object({
    token: z.string().optional(),
    key: z.string().min(32),
    pid: z.int(),
    parentPid: z.int(),
    hasSessionVariable: z.boolean(),
  }),
  input: z.unknown().optional(),
});

/** Serves the CLI and the bridge. The caller holds the daemon's lock, so a socket that is already there is a dead daemon's. */
export async function serveControl(socketPath: string, engine: Engine): Promise<{ stop(): Promise<void> }> {
  const server = createServer(getRequestListener(routesOf(engine).fetch, { overrideGlobalObjects: false }));
  const streams = new Set<Duplex>();
  server.on('upgrade', (request, socket) => {
    streams.add(socket);
    socket.on('error', () => socket.destroy()).on('close', () => streams.delete(socket));
    void serveStream(engine, request.url ?? '', socket);
  });
  const listen = async (): Promise<void> => {
    await createSocketFolder(dirname(socketPath));
    await removeSocket(socketPath);
    await once(server.listen(socketPath), 'listening');
    await chmod(socketPath, 0o600);
  };
  await listen();

  // With a long HERO_HOME the socket is in /tmp, where a cleaner may remove it. Calls under way go on.
  const upkeep = new SerialJob(
    async () => {
      if (await socketExists(socketPath)) return;
      server.close();
      await listen();
    },
    // It is tried again, and `inspect` tells of it meanwhile.
    () => {},
  );
  const timer = setInterval(() => void upkeep.request(), UPKEEP_MS).unref();

  return {
    async stop() {
      clearInterval(timer);
      await upkeep.idle();
      server.close().closeAllConnections();
      for (const stream of streams) stream.destroy();
      await removeSocket(socketPath);
    },
  };
}

function routesOf(engine: Engine): Hono {
  const app = new Hono();
  const limit = bodyLimit({ maxSize: MAX_BODY_BYTES });
  app.post('/commands/:verb', limit, async (http) => {
    const caller = { actor: { via: 'cli', id: LOCAL_USER }, traceId: `cli:${randomUUID()}` } as const;
    const input = await http.req.json();
    return http.json({ reply: await engine.run({ caller, verb: http.req.param('verb'), input }) });
  });
  app.post('/bridge/:verb', limit, async (http) => {
    const { proof, input } = bridgeCall.parse(await http.req.json());
    const caller = { ...(await engine.read('bridgeCaller', proof)), traceId: `bridge:${randomUUID()}` };
    return http.json({ reply: await engine.run({ caller, verb: http.req.param('verb'), input }) });
  });
  app.post('/engine/:method', bodyLimit({ maxSize: MAX_ENGINE_BODY_BYTES }), async (http) => {
    const method = z.enum(['run', 'follow', 'read', 'report']).parse(http.req.param('method'));
    const args = z.array(z.unknown()).parse(await http.req.json());
    if (method === 'follow') args[1] = http.req.raw.signal;
    return http.json({ reply: await Reflect.apply(engine[method], engine, args) });
  });
  app.onError((error, http) => http.json(failureOf(error), 400));
  return app;
}

async function serveStream(engine: Engine, url: string, socket: Duplex): Promise<void> {
  try {
    const stream = await engine.open(JSON.parse(decodeURIComponent(url.slice(url.indexOf('?') + 1))));
    socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: hero-stream\r\n\r\n');
    // The server keeps a socket half open, and a client that hangs up has finished with the stream.
    socket.on('end', () => socket.destroy());
    pipeline(socket, stream, socket, () => stream.destroy());
  } catch (error) {
    socket.end(`HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n${JSON.stringify(failureOf(error))}`);
  }
}

function failureOf(error: unknown): { error: ErrorData } {
  return {
    error: error instanceof HeroError ? error.data : { code: 'invalid_input', message: messageOf(error) },
  };
}

/** Not by `rm`, which stats it: right after a socket's stat, Node 20 loads packages behind a symlink as empty. */
async function removeSocket(path: string): Promise<void> {
  await unlink(path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
}
