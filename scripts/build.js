// Compiles src/ to dist/ file by file, so that a module finds its .sh and .sql neighbours in both.
// The dashboard's browser code is bundled instead.
import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const source = fileURLToPath(new URL('../src', import.meta.url));
const output = fileURLToPath(new URL('../dist', import.meta.url));
const isTypeScript = (path) => /\.tsx?$/.test(path);
const web = join('front-ends', 'dashboard', 'web');
const isForNode = (path) => !path.startsWith(join(source, web));

rmSync(output, { recursive: true, force: true });
cpSync(source, output, { recursive: true, filter: (path) => isForNode(path) && !isTypeScript(path) });
await build({
  entryPoints: readdirSync(source, { recursive: true })
    .filter(isTypeScript)
    .map((path) => join(source, path))
    .filter(isForNode),
  outbase: source,
  outdir: output,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
});
await build({
  entryPoints: ['app.*', 'terminal.*', 'highlight.ts', 'icon.svg'].map((name) => join(source, web, name)),
  outdir: join(output, web),
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
});

const verbList = join(output, 'cli', 'verb-list.js');
const { CLI_VERBS } = await import(pathToFileURL(verbList).href);
writeFileSync(verbList, `export const CLI_VERBS = ${JSON.stringify(CLI_VERBS)};\n`);

// Panes that an older Hero started name these scripts by the paths that they had then.
cpSync(join(output, 'host', 'tmux'), join(output, 'tmux'), {
  recursive: true,
  filter: (path) => !path.endsWith('.js'),
});
mkdirSync(join(output, 'sandbox', 'terminal'), { recursive: true });
for (const name of ['inside.js', 'outside.js'])
  writeFileSync(join(output, 'sandbox', 'terminal', name), `import '../../host/sandbox/terminal/${name}';\n`);
