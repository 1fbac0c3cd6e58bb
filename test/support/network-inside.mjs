// Runs in the namespace of network.ts, and passes each port's connections to the socket of that name in a folder.
// It also runs the shell commands on its input, since only it and its children may change the namespace's routes.
import { exec } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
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
createInterface({ input: process.stdin })
  .on('line', (command) => exec(command, (error) => console.log(error?.message ?? 'done')))
  .on('close', () => process.exit());
console.log('ready');
