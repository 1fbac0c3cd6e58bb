// Runs in the namespace of network.ts, and passes each port's connections to the socket of that name in a folder.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';

const [dir, ...ports] = process.argv.slice(2);
for (const port of ports) {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    const target = connect({ path: join(dir, port), allowHalfOpen: true });
    pipeline(socket, target, () => {});
    pipeline(target, socket, () => {});
  });
  await once(server.listen(Number(port), '0.0.0.0'), 'listening');
}
process.stdin.on('end', () => process.exit()).resume();
console.log('ready');
