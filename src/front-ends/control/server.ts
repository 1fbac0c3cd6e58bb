import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmod, unlink } from 'node:fs/promises';
import { createServer } from 'node:http';
import { dirname } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Caller, Gateway } from '../../api/engine.js';
import { MAX_BODY_BYTES } from '../../api/engine.js';
import { createSocketFolder, socketExists } from '../../config/sockets.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { SerialJob } from '../../domain/async.js';
import { codeOf, HeroError, messageOf } from '../../domain/errors.js';
import { type BridgeProof, bridgeCall } from './protocol.js';

const UPKEEP_MS = 1000;

/** Serves the CLI and the bridge. The caller holds the daemon's lock, so a socket that is already there is a dead daemon's. */
export async function serveControl(
  socketPath: string,
  gateway: Gateway,
  identify: (proof: BridgeProof) => Promise<Omit<Caller, 'trail'>>,
): Promise<{ stop(): Promise<void> }> {
  const app = new Hono();
  app.use(bodyLimit({ maxSize: MAX_BODY_BYTES }));
  app.post('/commands/:verb', async (http) => {
    const caller = { actor: { via: 'cli', id: LOCAL_USER }, trail: `cli:${randomUUID()}` } as const;
    return http.json({ reply: await gateway.run(http.req.param('verb'), await http.req.json(), caller) });
  });
  app.post('/bridge/:verb', async (http) => {
    const { proof, input } = bridgeCall.parse(await http.req.json());
    const caller = { ...(await identify(proof)), trail: `bridge:${randomUUID()}` };
    return http.json({ reply: await gateway.run(http.req.param('verb'), input, caller) });
  });
  app.onError((error, http) => {
    const code = error instanceof HeroError ? error.code : 'invalid_input';
    return http.json({ error: { code, message: messageOf(error) } }, 400);
  });

  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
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
      await removeSocket(socketPath);
    },
  };
}

/** Not by `rm`, which stats it: right after a socket's stat, Node 20 loads packages behind a symlink as empty. */
async function removeSocket(path: string): Promise<void> {
  await unlink(path).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
}
