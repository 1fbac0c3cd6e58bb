// Loaded into the daemon with `node --import`. At each SIGUSR2 it prints its longest stall since the last.
import { isMainThread } from 'node:worker_threads';
import { watchLoop } from './thread-time.js';

if (isMainThread && process.argv[2] === 'serve') {
  const loop = watchLoop();
  process.on('SIGUSR2', () => console.error(`longest stall: ${loop.take()} ms`));
}
