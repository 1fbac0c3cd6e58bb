import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, say } from './run.js';

/** A script inherits the flags of the npm that runs it, as in `npm install --global` or `npm pack --dry-run`. */
const HERE = ['--global=false', '--location=project', '--dry-run=false'];

/** Runs `npm ci` unless the folder has what its lockfile lists. A linked node_modules is someone else's to manage. */
export async function ensurePackages(folder, flags) {
  const modules = join(folder, 'node_modules');
  if (lstatSync(modules, { throwIfNoEntry: false })?.isSymbolicLink() || isCurrent(folder)) return;

  say(`Installing npm packages in ${folder}`);
  const command = ['npm', 'ci', '--include=dev', '--include=optional', '--no-audit', '--no-fund'];
  if (!(await run([...command, ...HERE, ...flags], { cwd: folder }))) {
    throw new Error(`"npm ci" failed in ${folder}. Fix what it reported above, then run this again.`);
  }
}

function isCurrent(folder) {
  // npm writes this record last, so an interrupted install has none.
  const record = join(folder, 'node_modules', '.package-lock.json');
  if (!existsSync(record)) return false;

  const installed = packagesIn(record);
  return Object.entries(packagesIn(join(folder, 'package-lock.json'))).every(([path, wanted]) => {
    if (path === '') return true;
    if (!installed[path]) return wanted.optional;
    return installed[path].version === wanted.version && existsSync(join(folder, path));
  });
}

function packagesIn(lockfile) {
  return JSON.parse(readFileSync(lockfile, 'utf8')).packages;
}
