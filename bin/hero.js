#!/usr/bin/env node
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const main = new URL('../dist/cli/main.js', import.meta.url);
if (!existsSync(main)) {
  const root = fileURLToPath(new URL('..', import.meta.url));
  console.error(`Hero is not built. Run "npm ci" in ${root}, or install it again without --ignore-scripts.`);
  process.exit(1);
}
if (process.argv[2] === 'serve') (await import('../dist/cli/small-heap.js')).keepHeapSmall();
await import(main.href);
