import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openAgent } from '../e2e/agent-thread.js';
import { createRepo, startHero } from '../support/hero.js';
import { REMOTE_ADDRESS } from '../support/network.js';
import { packagesAt, writeFiles } from './registries.js';

const URL = 'http://registry.test';
const PNPM = join(import.meta.dirname, '../agents/node_modules/.bin/pnpm');
const TOKEN = 'dummy-registry-token';
const NODE_PROJECT = {
  'package.json': '{"dependencies":{"greet":"1.0.0"}}',
  'main.js': "console.log(require('greet'));",
};

const PROJECTS = {
  npm: [NODE_PROJECT, 'npm install --no-audit --no-fund && node main.js'],
  pnpm: [NODE_PROJECT, `${PNPM} install && node main.js`],
  pip: [
    { 'main.py': 'import greet\nprint(greet.word)\n' },
    '/usr/bin/pip3 install --target deps greet && PYTHONPATH=deps /usr/bin/python3 main.py',
  ],
  cargo: [
    {
      'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\n[dependencies]\ngreet = "1"\n',
      'src/main.rs': 'fn main() { println!("{}", greet::WORD); }\n',
    },
    '/usr/bin/cargo run',
  ],
  go: [
    {
      'go.mod': 'module app\n\ngo 1.19\n\nrequire example.test/greet v1.0.0\n',
      'main.go': 'package main\n\nimport "example.test/greet"\n\nfunc main() { println(greet.Word) }\n',
    },
    'go mod tidy && go run .',
  ],
};

const requests = [];
let packages = {};
const web = createServer(({ url, headers }, response) => {
  requests.push({ url, headers });
  const type = url.endsWith('/') ? 'text/html' : 'application/octet-stream';
  const caching = { 'content-type': type, 'cache-control': 'max-age=3600' };
  response.writeHead(url in packages ? 200 : 404, caching).end(packages[url]);
});
let hero;
let steps = 0;

/** Gives what the script printed. */
async function run(thread, runtime, script) {
  const [file, done] = [join(hero.root, `${++steps}.sh`), `step ${steps} is done`];
  writeFiles(hero.root, { [`${steps}.sh`]: `(${script}) >${hero.repo}/said 2>&1; echo ${done}` });
  if (runtime === 'shell') thread.say(`sh ${file}`);
  else thread.prompt({ run: `sh ${file}` }, { say: done });
  await thread.finishes(done);
  return readFileSync(join(hero.repo, 'said'), 'utf8');
}

describe.runIf(process.platform === 'linux')('in the default sandbox', () => {
  beforeAll(async () => {
    await once(web.listen(0, '127.0.0.1'), 'listening');
    hero = await startHero({
      start: false,
      toml: '[repos.app]\nallowed_domains = ["registry.test"]\nreadable = ["~/.aws/config"]\nwritable = ["~/shared"]\n',
      network: { names: { 'registry.test': REMOTE_ADDRESS }, webPort: web.address().port },
    });
    packages = packagesAt(URL, join(hero.root, 'packages'));
    writeFiles(hero.env.HOME, {
      '.npmrc': `\ufeffregistry = "${URL}/npm/"\r\n//registry.test/npm/:_authToken=${TOKEN}\r\n`,
      '.config/pip/pip.conf': `[global]\nindex-url = ${URL}/pypi\ntrusted-host = registry.test\n`,
      '.cargo/config.toml': `[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "file://${hero.root}/packages/index"\n`,
      '.config/go/env': `GOPROXY=${URL}/go\nGOSUMDB=off\n`,
      '.bashrc': 'export GOPATH=~/go CARGO_HOME=~/.cargo\n',
      '.aws/config': 'the region\n',
      '.aws/credentials': 'dummy-credential\n',
    });
    createRepo(join(hero.env.HOME, 'shared', 'lib'), hero.env);
    await hero.start();
  });
  afterAll(async () => {
    await hero?.close();
    web.close();
  });

  test("each builds from the operator's registry, and the repo's later sessions find its downloads", async () => {
    const ownFiles = () =>
      readdirSync(hero.env.HOME, { recursive: true }).filter((name) =>
        /npm|pip|cargo|^go|go-build|^shared\/\w+$|planted/.test(name),
      );
    const before = ownFiles();
    for (const runtime of ['shell', 'claude', 'codex']) {
      const thread = await openAgent(
        hero,
        `${runtime} app${runtime === 'shell' ? '' : ' --profile autonomous'}`,
      );
      for (const [name, [files, command]] of Object.entries(PROJECTS)) {
        rmSync(join(hero.repo, 'project'), { recursive: true, force: true });
        writeFiles(join(hero.repo, 'project'), files);
        const from = requests.length;
        const said = await run(thread, runtime, `cd project && ${command}`);
        expect.soft(said, `${name} in ${runtime}`).toMatch(/^hello\n$/m);
        expect.soft(said).not.toMatch(/read-only|denied/i);
        const downloads = requests.slice(from).filter(({ url }) => /\.(tgz|whl|zip)$|download$/.test(url));
        expect.soft(downloads, `${name} in ${runtime}`).toHaveLength(runtime === 'shell' ? 1 : 0);
        expect.soft(readdirSync(hero.repo), name).not.toContain('.pnpm-store');
      }
      const said = await run(
        thread,
        runtime,
        `cat ~/.npmrc $npm_config_userconfig ~/.aws/*; env; echo x >~/shared/${runtime}; echo x >~/shared/lib/.git/hooks/planted`,
      );
      expect.soft(said).toContain('the region');
      expect.soft(said).not.toMatch(/dummy-(registry|credential)/);
      await hero.ask('end', { session: thread.id });
    }
    expect(JSON.stringify(requests)).not.toContain(TOKEN);
    expect(ownFiles().filter((name) => !before.includes(name))).toEqual(
      Array(3).fill(expect.stringMatching(/^shared\//)),
    );
  }, 240_000);

  test('a read-only session can change neither the cache nor an added folder', async () => {
    const thread = await openAgent(hero, 'shell app --profile read-only');
    const caches = join(hero.home, 'caches');
    thread.say(
      `touch $XDG_CACHE_HOME/planted ~/shared/planted ${caches}/${readdirSync(caches)}/planted; echo tried-$?`,
    );
    await thread.sees('tried-1');
    const names = [caches, hero.env.HOME].flatMap((folder) => readdirSync(folder, { recursive: true }));
    expect(names.filter((name) => name.endsWith('planted'))).toEqual([]);
  });

  test('git fetches without a word about credentials', async () => {
    const origin = join(hero.root, 'origin.git');
    const git = (...args) => execFileSync('git', args, { env: hero.env });
    git('clone', '-q', '--bare', '--no-local', hero.repo, origin);
    git('-C', origin, 'update-server-info');
    git('config', '--global', 'credential.helper', 'store');
    for (const entry of readdirSync(origin, { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    )) {
      const path = join(entry.parentPath, entry.name);
      packages[`/git${path.slice(origin.length)}`] = readFileSync(path);
    }
    packages['/git/info/refs?service=git-upload-pack'] = packages['/git/info/refs'];
    for (const runtime of ['shell', 'claude']) {
      const thread = await openAgent(hero, `${runtime} app --profile autonomous`);
      expect(await run(thread, runtime, `git fetch -q ${URL}/git main; echo status $?`)).toBe('status 0\n');
    }
  });
});
