import { setFlagsFromString } from 'node:v8';

const MAJOR = Number.parseInt(process.versions.node, 10);

/** V8 reads each of these when it needs it, so they work after it has started. Measured on Node 20 and 24. */
const FLAGS = [
  // Loading the modules would grow the young generation to 32 MB or more, which stays resident.
  '--semi-space-growth-factor=1',
  // Garbage would otherwise pile up: 25 MB more after 200 commands.
  '--optimize-for-size',
  // V8 would compact its heap several times whenever the daemon goes quiet. Node 24 has another name for it.
  ...(MAJOR === 20 ? ['--memory-reducer-single-gc'] : []),
  ...(MAJOR === 24 ? ['--memory-reducer-gc-count=1'] : []),
  // Optimising the HTTP parser behind `fetch`, which is WebAssembly, takes 30 MB for a moment.
  '--no-wasm-tier-up',
  '--no-wasm-dynamic-tiering',
];

/** For a process that runs for months and mostly waits. Call it before any other module loads. */
export function keepHeapSmall(): void {
  for (const flag of FLAGS) setFlagsFromString(flag);
}
