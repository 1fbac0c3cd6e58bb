// The way into a sandbox's own loopback. Each connection is an HTTP/2 stream on one inherited descriptor.

import type { ClientHttp2Session } from 'node:http2';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';

const PORT_BYTES = 2;

export function joinStreams(one: Duplex, other: Duplex): void {
  pipeline(one, other, () => {});
  pipeline(other, one, () => {});
}

/** A port in the sandbox whose relay listens on that Unix socket or, without one, on the machine's own loopback. */
export interface ServerAddress {
  port: number;
  relaySocket?: string;
}

export function connectToServer({ port, relaySocket }: ServerAddress): Socket {
  if (!relaySocket) return connectToLocalhost(port);
  const socket = connect({ path: relaySocket, allowHalfOpen: true });
  const header = Buffer.alloc(PORT_BYTES);
  header.writeUInt16BE(port);
  socket.write(header);
  return socket;
}

/** Dev servers listen on either loopback address. */
function connectToLocalhost(port: number): Socket {
  const addresses = [
    { address: '127.0.0.1', family: 4 },
    { address: '::1', family: 6 },
  ];
  return connect({
    host: 'localhost',
    port,
    allowHalfOpen: true,
    autoSelectFamily: true,
    lookup: (_host, _options, found) => found(null, addresses),
  });
}

/** The end outside the sandbox. It only ever opens streams, so the sandbox can reach nothing through it. */
export function createRelay(channel: Duplex): Server {
  let session: Promise<ClientHttp2Session> | undefined;
  return createServer({ allowHalfOpen: true }, (socket) => {
    socket.on('error', () => {});
    socket.once('readable', async () => {
      session ??= import('node:http2').then((http2) =>
        http2.connect('http://localhost', { createConnection: () => channel }).on('error', () => {}),
      );
      const open = await session;
      const header: Buffer | null = socket.read(PORT_BYTES);
      if (header?.length !== PORT_BYTES || open.closed || open.destroyed) return void socket.destroy();
      joinStreams(socket, open.request({ ':method': 'POST', ':path': `/${header.readUInt16BE()}` }));
    });
  });
}

/** The end inside the sandbox. */
export function serveRelay(channel: Socket): void {
  channel.on('error', () => {});
  channel.once('readable', async () => {
    const server = (await import('node:http2')).createServer();
    server.on('stream', (stream, headers) => {
      stream.respond({ ':status': 200 });
      joinStreams(stream, connectToLocalhost(Number(headers[':path']?.slice(1))));
    });
    server.emit('connection', channel);
  });
}
