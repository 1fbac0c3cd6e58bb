// Runs a TypeScript script: node scripts/run.js <script.ts> [arguments]
// Files are compiled one by one as they are imported, so `import.meta.url` stays true in each.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { register } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { isMainThread } from 'node:worker_threads';
import { transform } from 'esbuild';

/** TypeScript files name each other by a `.js` suffix. */
export function resolve(specifier, context, next) {
  if (!specifier.startsWith('.') || !context.parentURL?.endsWith('.ts')) return next(specifier, context);
  const source = new URL(specifier.replace(/\.js$/, '.ts'), context.parentURL);
  return next(existsSync(source) ? source.href : specifier, context);
}

export async function load(url, context, next) {
  if (!url.endsWith('.ts')) return next(url, context);
  const path = fileURLToPath(url);
  const options = { loader: 'ts', target: 'node20.19', sourcefile: path, sourcemap: 'inline' };
  const { code } = await transform(await readFile(path, 'utf8'), options);
  return { format: 'module', source: code, shortCircuit: true };
}

// Node loads this file a second time, on another thread, for the two hooks above.
if (isMainThread) {
  process.argv.splice(1, 1);
  const script = process.argv[1];
  if (!script) {
    console.error('Usage: node scripts/run.js <script.ts> [arguments]');
    process.exit(2);
  }
  process.setSourceMapsEnabled(true);
  register(import.meta.url);
  await import(pathToFileURL(script).href);
}
