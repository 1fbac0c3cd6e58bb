// Installs the last commit outside the checkout, in each way that a user can, and uses what was installed.
// Usage: npm run check:install [-- <way>...]
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { output } from './check-install/commands.js';
import { checkInstalled } from './check-install/installed.js';
import { checkTarball, pack } from './check-install/tarball.js';

const checkout = fileURLToPath(new URL('..', import.meta.url));
const gitUrl = `git+${pathToFileURL(checkout).href.replace(/\/$/, '')}`;

let packing;
const tarball = () => {
  packing ??= pack(gitUrl.slice('git+'.length), join(scratch, 'clone'));
  return packing;
};

async function globally(source, folder) {
  await output('npm', ['install', '--global', '--prefix', folder, source], { cwd: folder });
  return join(folder, 'bin', 'hero');
}

async function intoProject(source, folder) {
  await output('npm', ['init', '--yes'], { cwd: folder });
  await output('npm', ['install', source], { cwd: folder });
  return join(folder, 'node_modules', '.bin', 'hero');
}

/** Each installs into an empty folder, and resolves with the path of `hero`. */
const WAYS = {
  'pack-global': async (folder) => globally(await tarball(), folder),
  'pack-project': async (folder) => intoProject(await tarball(), folder),
  'git-global': (folder) => globally(gitUrl, folder),
  'git-project': (folder) => intoProject(gitUrl, folder),

  async 'git-upgrade'(folder) {
    await globally(await tarball(), folder);
    return globally(gitUrl, folder);
  },
};

const ways = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(WAYS);
if (!ways.every((way) => Object.hasOwn(WAYS, way))) {
  console.error(`Usage: npm run check:install -- [${Object.keys(WAYS).join('|')}]...`);
  process.exit(2);
}

const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'hero-')));
const tally = { passed: 0, failed: 0 };

async function check(name, body) {
  const startedAt = Date.now();
  try {
    await body();
    tally.passed += 1;
    console.log(`ok    ${name} (${Math.round((Date.now() - startedAt) / 1000)} s)`);
  } catch (error) {
    tally.failed += 1;
    console.log(`FAIL  ${name}\n${error.message}`);
  }
}

console.log(`Installing ${gitUrl} on Node ${process.version}`);
await check('the tarball holds no tests and no binaries', async () => checkTarball(await tarball()));
for (const way of ways) {
  await check(way, async () => {
    // The space is there to be tripped over.
    const folder = join(scratch, way, 'my tools');
    mkdirSync(folder, { recursive: true });
    await checkInstalled(await WAYS[way](folder), folder, join(scratch, way));
  });
}
rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });

console.log(`${tally.passed} passed, ${tally.failed} failed`);
process.exitCode = tally.failed > 0 ? 1 : 0;
