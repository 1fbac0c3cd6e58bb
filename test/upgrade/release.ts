// The last release, built from git, and its replacement by today's build.
import { execFile } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { request } from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { managerStandIns } from '../service/stand-ins.js';
import { startHero } from '../support/hero.js';

export const RELEASE = '53e432d';
/** The `user_version` of its databases. */
export const RELEASE_SCHEMA = 5;
/** Hero loads one driver on Node 20 and another on later versions. */
export const SQLITE_DRIVER = process.versions.node.startsWith('20.')
  ? 'better-sqlite3-node20'
  : 'better-sqlite3';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const run = promisify(execFile);

async function buildRelease(folder) {
  await run('git', ['cat-file', '-e', `${RELEASE}^{commit}`], { cwd: CHECKOUT }).catch((error) => {
    throw new Error(
      `The upgrade tests build the last release, commit ${RELEASE}, and git cannot find it in this clone. If the clone is shallow, run \`git fetch --unshallow\`.\n${error.message}`,
    );
  });
  const archive = `${folder}.tar`;
  mkdirSync(folder);
  await run('git', ['archive', '--output', archive, RELEASE], { cwd: CHECKOUT });
  await run('tar', ['-xf', archive], { cwd: folder });
  symlinkSync(realpathSync(join(CHECKOUT, 'node_modules')), join(folder, 'node_modules'));
  await run(process.execPath, ['scripts/build.js'], { cwd: folder });
}

/** Leaves `folder` with the files that today's package ships, and none of those that it had. */
function rebuildInPlace(folder) {
  for (const name of readdirSync(folder).filter((name) => name !== 'node_modules'))
    rmSync(join(folder, name), { recursive: true });
  const { files } = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8'));
  for (const name of ['package.json', ...files.filter((name) => !name.includes('*'))])
    cpSync(join(CHECKOUT, name), join(folder, name), { recursive: true });
}

/** The release's own control protocol, which today's client need not speak. */
async function askRelease(socketPath, verb, input = {}) {
  const { reply, error } = await new Promise((resolve, reject) => {
    request({ socketPath, method: 'POST', path: `/commands/${verb}`, agent: false }, resolve)
      .on('error', reject)
      .end(JSON.stringify(input));
  }).then(json);
  if (error) throw new Error(error.message);
  return reply;
}

/** As `startHero`, but not started, and with stand-ins for the service managers on its PATH. */
export async function prepareHero(options) {
  const hero = await startHero({ ...options, start: false });
  hero.env.PATH = `${managerStandIns(hero.root).bin}:${hero.env.PATH}`;
  return Object.assign(hero, {
    /** What a command prints with `--json`, and its exit code. Output that is not JSON stays text. */
    async json(...args) {
      const { code, stdout, stderr } = await hero.cli(...args, '--json');
      try {
        return { code, printed: JSON.parse(stdout) };
      } catch {
        return { code, printed: stdout + stderr };
      }
    },
  });
}

/**
 * As `prepareHero`, on an `installation` of the last release. `rebuild()` puts today's build at that path, and
 * `releaseBin` is a copy of the release that stays as it was.
 */
export async function prepareRelease(options) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'hero-')));
  const [installation, copy] = ['installation', 'release'].map((name) => join(scratch, name));
  const remove = () => rmSync(scratch, { recursive: true, force: true });
  await buildRelease(installation).catch((error) => {
    remove();
    throw error;
  });
  cpSync(installation, copy, { recursive: true });

  const hero = await prepareHero({ ...options, bin: join(installation, 'bin/hero.js') });
  const { ask, close } = hero;
  return Object.assign(hero, {
    installation,
    releaseBin: join(copy, 'bin/hero.js'),
    ask: (verb, input) => askRelease(hero.paths.controlSocket, verb, input),
    rebuild() {
      rebuildInPlace(installation);
      hero.ask = ask;
    },
    close: () => close().finally(remove),
  });
}

/** Runs the entry that `hero integrate install cursor` wrote, as that harness would. The caller closes it. */
export async function connectIntegrated({ env }) {
  const { mcpServers } = JSON.parse(readFileSync(join(env.HOME, '.cursor/mcp.json'), 'utf8'));
  const client = new Client({ name: 'test', version: '1' });
  await client.connect(new StdioClientTransport({ ...mcpServers.hero, env: { HOME: env.HOME } }));
  return {
    client,
    call: (name, input = {}) => client.callTool({ name, arguments: input }, undefined, { timeout: 120_000 }),
    close: () => client.close(),
  };
}

/** The version, the schema and every row of a database. */
export function dump(path) {
  const Database = createRequire(import.meta.url)(SQLITE_DRIVER);
  const db = new Database(path, { readonly: true });
  try {
    const schema = db.prepare('SELECT type, name, sql FROM sqlite_master ORDER BY name').all();
    const rows = schema
      .filter(({ type }) => type === 'table')
      .map(({ name }) => [name, db.prepare(`SELECT * FROM "${name}"`).all()]);
    return { version: db.pragma('user_version', { simple: true }), schema, rows: Object.fromEntries(rows) };
  } finally {
    db.close();
  }
}
