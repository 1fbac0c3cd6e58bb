import { once } from 'node:events';
import { createServer, type ListenOptions, type Server, type Socket } from 'node:net';
import type { HostFilter } from './hosts.js';

/** A SOCKS client begins with its version, and an HTTP client with a letter. */
const SOCKS_VERSIONS = [4, 5];

/**
 * Starts sandbox-runtime's HTTP and SOCKS proxies behind one listener. They are loaded at the first connection, which
 * spares most sessions their time and memory.
 */
export async function startProxy(where: ListenOptions, filter: () => Promise<HostFilter>): Promise<Server> {
  let loading: ReturnType<typeof loadProxies> | undefined;
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    socket.on('error', () => {});
    socket.once('readable', async () => {
      loading ??= filter().then(loadProxies);
      // Hero's files may be missing for a moment, during an upgrade.
      const proxies = await loading.catch(() => {
        loading = undefined;
      });
      const first: Buffer | null = socket.read(1);
      if (!proxies || !first) return void socket.destroy();
      socket.unshift(first);
      proxies[SOCKS_VERSIONS.includes(first.readUInt8()) ? 'socks' : 'http'](socket);
    });
  });
  await once(server.listen(where), 'listening');
  return server;
}

export function portOf(server: Server): number {
  const address = server.address();
  if (typeof address !== 'object' || !address) throw new Error('The server listens on no port.');
  return address.port;
}

async function loadProxies(hosts: HostFilter): Promise<Record<'http' | 'socks', (socket: Socket) => void>> {
  const [{ createHttpProxyServer }, { createSocksProxyServer }, { resolveParentProxy }, guards] =
    await Promise.all([
      import('@anthropic-ai/sandbox-runtime/dist/sandbox/http-proxy.js'),
      import('@anthropic-ai/sandbox-runtime/dist/sandbox/socks-proxy.js'),
      import('@anthropic-ai/sandbox-runtime/dist/sandbox/parent-proxy.js'),
      import('@anthropic-ai/sandbox-runtime/dist/sandbox/resolved-address-guard.js'),
    ]);
  const options = {
    filter: (port: number, host: string) => hosts.allows(host, port),
    parentProxy: resolveParentProxy(),
    // It checks the very address that is dialled, so a name cannot change its answer in between.
    lookupFor: (port: number) =>
      guards.createResolvedAddressGuard({ allowedDomains: hosts.rules.listed }).lookupFor(port),
  };
  const [http, socks] = [createHttpProxyServer(options), createSocksProxyServer(options)];
  return {
    http: (socket) => http.emit('connection', socket),
    socks: (socket) => socks.handleConnection(socket),
  };
}
