import { execFile } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { HARNESSES } from '../../src/install/integrate/harnesses.js';
import { Integration } from '../../src/install/integrate/integration.js';
import { startHero } from '../support/hero.js';
import { scratch } from '../support/scratch.js';

const LAUNCH = {
  command: '/opt/my node/node',
  args: [`/it's "here"\\/bin/hero.js`, 'mcp', '--socket', '/a b/c.sock'],
};

const json = (key) => ({
  entry: (fields) => JSON.stringify({ [key]: { hero: fields } }),
  malformed: ['{"a": ', '[]', `{"${key}": 3}`],
  samples: [
    '{}',
    `{"${key}":{}}`,
    `{"z":1.0,"${key}":{"other":{"command":"x"}}}`,
    `{\n\t"theme": "d\\u00e9j\\u00e0",\n\t"${key}": {\n\t\t"other": {   "command": "x" }\n\t}\n}\n`,
    '\ufeff{\r\n    "big": 12345678901234567890\r\n}\r\n',
  ],
});
const jsonc = (key) => ({
  ...json(key),
  samples: [
    ...json(key).samples,
    `// mine\n{ // top\n  "${key}": {\n    // keep\n    "other": { "command": "x", }, /* too */\n  },\n}`,
    `{"${key}": { // none yet\n}}`,
  ],
});

const CASES = {
  claude: { file: '.claude.json', root: 'CLAUDE_CONFIG_DIR', off: { disabled: true }, ...json('mcpServers') },
  cursor: {
    file: '.cursor/mcp.json',
    root: 'CURSOR_CONFIG_DIR',
    off: { disabled: true },
    ...jsonc('mcpServers'),
  },
  opencode: {
    file: '.config/opencode/opencode.json',
    root: 'OPENCODE_CONFIG_DIR',
    off: { enabled: false },
    ...jsonc('mcp'),
  },
  codex: {
    file: '.codex/config.toml',
    root: 'CODEX_HOME',
    off: { enabled: false },
    entry: (fields) =>
      `[mcp_servers.hero]\n${Object.entries(fields)
        .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
        .join('')}`,
    malformed: ['model = ', 'mcp_servers = 3', 'mcp_servers = { other = { command = "x" } }'],
    samples: [
      '# mine\nmodel   = "x" # why\n\n[mcp_servers.other]\ncommand = \'x\'\n\n# end\n',
      'model = "x"',
      '\ufeffmodel = "x"\r\n\r\n[mcp_servers]\r\nother = { command = "x" }\r\n',
      'note = """\n[mcp_servers.hero]\n"""\nmcp_servers.other.command = "x"\n',
    ],
  },
};

function homeWith(name, text, file = CASES[name].file) {
  const home = scratch();
  const path = join(home, file);
  mkdirSync(dirname(path), { recursive: true });
  if (text !== undefined) writeFileSync(path, text);
  const harness = HARNESSES[name];
  const read = () => readFileSync(path, 'utf8');
  const entry = () => {
    const content = harness.format.parse(read());
    return harness.servers(content).reduce((table, key) => table[key], content).hero;
  };
  const using = (launch, env) => new Integration(harness, 'hero', launch, { HOME: home, ...env });
  return { home, path, read, entry, using, hero: using(LAUNCH) };
}

describe.each(Object.keys(CASES))('%s', (name) => {
  const { samples, malformed, entry: fileWith, off, root } = CASES[name];
  const fields = HARNESSES[name].fields(LAUNCH);

  test.each(samples)(
    'install only adds to %j, a second changes nothing, and remove restores it',
    async (sample) => {
      const { hero, read, entry, path } = homeWith(name, sample);
      chmodSync(path, 0o640);
      expect(await hero.install()).toMatchObject({ state: 'installed', changed: true });
      expect({ ...entry() }).toEqual(fields);
      const installed = read();
      const at = [...sample].findIndex((character, index) => character !== installed[index]);
      expect(installed.endsWith(at < 0 ? '' : sample.slice(at))).toBe(true);

      expect(await hero.install()).toMatchObject({ changed: false });
      expect(read()).toBe(installed);
      expect(await hero.remove()).toMatchObject({ state: 'absent', changed: true });
      expect(read()).toBe(sample);
      expect(statSync(path).mode & 0o777).toBe(0o640);
    },
  );

  test('a missing file is created private, under the config root, and never by remove', async () => {
    const { home, using } = homeWith(name);
    const hero = using(LAUNCH, { [root]: join(home, 'else where') });
    await hero.remove();
    expect(existsSync(join(home, 'else where'))).toBe(false);
    const { file } = await hero.install();
    expect([dirname(file), statSync(file).mode & 0o777]).toEqual([join(home, 'else where'), 0o600]);
  });

  test.each([
    ['foreign', { command: 'superhero', args: ['mcp'] }],
    ['disabled', { ...fields, ...off }],
  ])('a %s entry stays as it is', async (state, present) => {
    const { using, read } = homeWith(name, fileWith(present));
    const moved = using({ ...LAUNCH, command: '/new/node' });
    expect(await moved.install()).toMatchObject({ state, changed: false });
    expect(read()).toBe(fileWith(present));
    expect(await moved.remove()).toMatchObject({ changed: state === 'disabled' });
  });

  test("an entry for an old path is updated, and keeps the user's own fields", async () => {
    const { hero, entry } = homeWith(
      name,
      fileWith({ ...HARNESSES[name].fields({ ...LAUNCH, command: '/old' }), timeout: 9 }),
    );
    expect(await hero.status()).toMatchObject({ state: 'outdated' });
    await hero.install();
    expect({ ...entry() }).toEqual({ ...fields, timeout: 9 });
  });

  test.each(malformed)('%j is left alone, with a message', async (text) => {
    const { hero, read } = homeWith(name, text);
    await expect(hero.install()).rejects.toThrow('was left alone');
    expect(read()).toBe(text);
  });

  test('a link and a folder are left alone', async () => {
    const linked = homeWith(name);
    writeFileSync(join(linked.home, 'real'), samples[0]);
    symlinkSync(join(linked.home, 'real'), linked.path);
    await expect(linked.hero.install()).rejects.toThrow('it is a link');
    expect(linked.read()).toBe(samples[0]);
    const folder = homeWith(name);
    mkdirSync(folder.path);
    await expect(folder.hero.install()).rejects.toThrow('not a regular file');
  });

  test('writers at once lose no entry, and leave no litter', async () => {
    const { home, path } = homeWith(name, samples[0]);
    const writers = ['a', 'b', 'c', 'hero', 'hero'].map(
      (server) => new Integration(HARNESSES[name], server, LAUNCH, { HOME: home }),
    );
    const outcomes = await Promise.all(writers.map((writer) => writer.install()));
    expect(outcomes.filter(({ changed }) => changed)).toHaveLength(4);
    for (const writer of writers) expect(await writer.status()).toMatchObject({ state: 'installed' });
    expect(readdirSync(dirname(path))).toHaveLength(1);
  });
});

test('an entry that its harness has moved is still removed alone', async () => {
  const own = JSON.stringify(LAUNCH);
  const last = homeWith('cursor', `{"mcpServers": {\n  "a": {}, // a's\n  "hero": ${own}\n}}`);
  await last.hero.remove();
  expect(last.read()).toBe(`{"mcpServers": {\n  "a": {} // a's\n}}`);

  const middle = homeWith(
    'codex',
    `a = 1\n\n${CASES.codex.entry(LAUNCH)}\n[mcp_servers.hero.env]\nA = "1"\n\n# b's\n[b]\n`,
  );
  await middle.hero.remove();
  expect(middle.read()).toBe("a = 1\n\n# b's\n[b]\n");
});

test('OpenCode gets it in the .jsonc that exists, in the layout that is there', async () => {
  const { hero, path, read } = homeWith(
    'opencode',
    '{"mcp": {"servers": {}}}',
    '.config/opencode/opencode.jsonc',
  );
  expect(await hero.install()).toMatchObject({ file: path });
  expect(JSON.parse(read()).mcp.servers.hero.type).toBe('local');
});

test('the real claude and codex list the installed server', async () => {
  const hero = await startHero({ slack: false });
  onTestFinished(() => hero.close());
  const list = async (program) =>
    (await promisify(execFile)(program, ['mcp', 'list'], { env: hero.env, cwd: hero.repo })).stdout;
  for (const name of ['claude', 'codex']) {
    expect(await hero.cli('integrate', 'install', name)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Installed in'),
    });
  }
  expect(await list('claude')).toMatch(/hero: .*mcp --socket .*Connected/);
  expect(await list('codex')).toMatch(/hero .*mcp --socket .*enabled/);

  for (const name of ['claude', 'codex']) {
    await hero.cli('integrate', 'remove', name);
    expect(await list(name)).not.toContain('--socket');
    expect(JSON.parse((await hero.cli('integrate', 'status', name, '--json')).stdout)).toMatchObject({
      state: 'absent',
    });
  }
});
