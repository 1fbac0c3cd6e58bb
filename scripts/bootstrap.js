// Installs and builds what a clone lacks for one purpose. It runs before node_modules exists, so it imports no package.
import { fileURLToPath } from 'node:url';
import { ensureBuild } from './bootstrap/build.js';
import { isGitStaging, removeStagingLink } from './bootstrap/git-install.js';
import { ensurePackages } from './bootstrap/packages.js';
import { BROWSER, ensurePrograms, SANDBOX, SESSIONS, TESTS } from './bootstrap/programs.js';
import { say } from './bootstrap/run.js';
import { ensureSqlite, hasSqlite, warnOfSlowSqlite } from './bootstrap/sqlite.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const agents = fileURLToPath(new URL('../test/agents', import.meta.url));

async function compile() {
  // Each package ships its binaries, but for the one that ensureSqlite builds. Their scripts would only ask for Python.
  await ensurePackages(root, ['--ignore-scripts']);
  await ensureBuild(root);
}

const PURPOSES = {
  install: () => (isGitStaging() ? removeStagingLink(root) : ensureSqlite(root)),

  async prepare() {
    // After `npm ci --omit=dev`, fetching the build's tools removes the SQLite that was just built.
    const hadSqlite = hasSqlite(root);
    await compile();
    if (hadSqlite) await ensureSqlite(root);
  },

  async start() {
    warnOfSlowSqlite(root);
    // Without the sandbox's programs the daemon still runs, and refuses the sessions that need them.
    await ensurePrograms(SESSIONS, SANDBOX);
    await compile();
    await ensureSqlite(root);
  },

  async test() {
    warnOfSlowSqlite(root);
    await ensurePrograms([...SESSIONS, ...SANDBOX, ...TESTS, ...(process.env.CHROME_BIN ? [] : BROWSER)]);
    await compile();
    await ensureSqlite(root);
    await ensurePackages(agents, ['--ignore-scripts=false']);
  },
};

try {
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (major < 20 || (major === 20 && minor < 19)) {
    throw new Error(`Hero needs Node 20.19 or later, and this is ${process.version}. Install Node 22 or 24.`);
  }
  const purpose = process.argv[2];
  if (!Object.hasOwn(PURPOSES, purpose)) {
    throw new Error(`Usage: node scripts/bootstrap.js ${Object.keys(PURPOSES).join('|')}`);
  }
  await PURPOSES[purpose]();
} catch (error) {
  say(error.message);
  process.exitCode = 1;
}
