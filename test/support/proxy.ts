import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { TLSSocket } from 'node:tls';

/**
 * An HTTP proxy on loopback that wants a password, and takes any host name for this machine. `targets` are what it was
 * asked for. With `tls`, a key and a certificate, it ends each tunnel's TLS itself, as one that inspects traffic does.
 */
export async function startProxy(tls = undefined) {
  const password = 'open-sesame-42';
  const targets = [];
  const tunnels = new Set();
  const server = createServer((_request, response) => response.writeHead(405).end());
  server.on('connect', (request, client) => {
    client.on('error', () => {});
    if (request.headers['proxy-authorization'] !== `Basic ${btoa(`hero:${password}`)}`)
      return void client.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    targets.push(request.url);
    const upstream = connect(Number(request.url.split(':').at(-1)), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      const inner = tls ? new TLSSocket(client, { isServer: true, ...tls }).on('error', () => {}) : client;
      inner.pipe(upstream).pipe(inner);
    });
    tunnels.add(client);
    upstream.on('error', () => client.destroy());
    client.on('close', () => tunnels.delete(client) && upstream.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  return {
    host,
    password,
    url: `http://hero:${password}@${host}`,
    targets,
    tunnels,
    close() {
      for (const client of tunnels) client.destroy();
      server.close();
    },
  };
}
