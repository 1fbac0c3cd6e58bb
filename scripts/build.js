// Compiles src/ to dist/ file by file, so that a module finds its .sh and .sql neighbours in both.
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const source = fileURLToPath(new URL('../src', import.meta.url));
const output = fileURLToPath(new URL('../dist', import.meta.url));
const isTypeScript = (path) => /\.tsx?$/.test(path);

rmSync(output, { recursive: true, force: true });
cpSync(source, output, { recursive: true, filter: (path) => !isTypeScript(path) });
await build({
  entryPoints: readdirSync(source, { recursive: true })
    .filter(isTypeScript)
    .map((path) => join(source, path)),
  outbase: source,
  outdir: output,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
});
