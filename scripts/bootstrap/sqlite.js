import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { COMPILER, ensurePrograms, missing } from './programs.js';
import { run, say } from './run.js';

const ADDON = join('build', 'Release', 'better_sqlite3.node');
const SLOW_BUILD =
  'On Node 20, SQLite is compiled unless its binary can be downloaded, which takes several minutes, once. Node 22 and 24 need no build, and are recommended.';

/** Whether a clone has a built better-sqlite3 12. */
export function hasSqlite(root) {
  return existsSync(join(root, 'node_modules', 'better-sqlite3-node20', ADDON));
}

/** For the start of an install, while changing to another Node still saves the wait. */
export function warnOfSlowSqlite(root) {
  if (needsOwnBuild() && !hasSqlite(root)) say(SLOW_BUILD);
}

/**
 * Builds better-sqlite3 12, which only Node 20 uses. Later versions of Node use 13, which ships its binaries.
 * npm cannot be told to build one and not the other: `allowScripts` knows both by the same name.
 */
export async function ensureSqlite(root) {
  if (!needsOwnBuild()) return;

  const require = createRequire(join(root, 'package.json'));
  const folder = packageFolder(require);
  if (loads(require, join(folder, ADDON))) return;

  say(`Preparing SQLite. ${SLOW_BUILD}`);
  const install = () =>
    run(['npm', 'run', 'install', '--silent', '--global=false', '--prefix', folder], {
      env: { JOBS: 'max', ...process.env },
    });

  // The script tries a download first, so a compiler is asked for only when that has failed.
  if (await install()) return;
  if (missing(COMPILER).length > 0) {
    await ensurePrograms(COMPILER);
    if (await install()) return;
  }
  throw new Error(
    'SQLite could not be built. Fix what is reported above, or use Node 22 or 24, which need no build.',
  );
}

function needsOwnBuild() {
  return Number.parseInt(process.versions.node, 10) < 22;
}

function packageFolder(require) {
  try {
    return dirname(require.resolve('better-sqlite3-node20/package.json'));
  } catch {
    throw new Error(
      'Node 20 needs the optional package better-sqlite3-node20, which npm left out. Remove node_modules and run "npm start", or use Node 22 or 24.',
    );
  }
}

function loads(require, addon) {
  try {
    require(addon);
    return true;
  } catch {
    return false;
  }
}
