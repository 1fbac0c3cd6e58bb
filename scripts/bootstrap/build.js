import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { run, say } from './run.js';

export async function ensureBuild(root) {
  if (isCurrent(root)) return;
  say('Building');
  if (!(await run([process.execPath, join(root, 'scripts', 'build.js')]))) {
    throw new Error('The build failed. Fix what it reported above, then run this again.');
  }
}

/** Folders count too: removing a source file changes only its folder's time. */
function isCurrent(root) {
  const changedAt = (...parts) => statSync(join(root, ...parts), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const recipeChangedAt = changedAt('scripts', 'build.js');
  return ['', ...readdirSync(join(root, 'src'), { recursive: true })].every(
    (path) => changedAt('dist', builtFrom(path)) >= Math.max(changedAt('src', path), recipeChangedAt),
  );
}

/** The dashboard's browser code becomes one bundle. */
function builtFrom(path) {
  return path.startsWith('front-ends/dashboard/web')
    ? 'front-ends/dashboard/web/app.js'
    : path.replace(/\.tsx?$/, '.js');
}
