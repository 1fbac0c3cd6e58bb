import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmod, rm, unlink } from 'node:fs/promises';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Caller, Gateway } from '../commands/gateway.js';
import { MAX_BODY_BYTES } from '../commands/gateway.js';
import { LOCAL_USER } from '../domain/actor.js';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';
import { type BridgeProof, bridgeCall } from './protocol.js';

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
  // Not `rm`, which stats it: right after a socket's stat, Node 20 loads packages behind a symlink as empty.
  await unlink(socketPath).catch((error: unknown) => {
    if (codeOf(error) !== 'ENOENT') throw error;
  });
  await once(server.listen(socketPath), 'listening');
  await chmod(socketPath, 0o600);
  return {
    async stop() {
      server.close().closeAllConnections();
      await rm(socketPath, { force: true });
    },
  };
}
