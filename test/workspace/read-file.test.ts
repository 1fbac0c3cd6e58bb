import { execFileSync } from 'node:child_process';
import { linkSync, mkdirSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { heroPaths } from '../../src/config/paths.js';
import { readWorkspaceFile } from '../../src/host/files/read-file.js';
import { redactLongText } from '../../src/host/files/redact-file.js';
import { readExactly } from '../../src/host/files/untrusted-file.js';
import { createRedactor } from '../../src/policy/redaction.js';
import { DUMMY_TOKENS, dummyPrivateKey } from '../support/dummy-secrets.js';
import { scratch } from '../support/scratch.js';

const TOKEN = DUMMY_TOKENS.github;

function workspace() {
  const root = scratch();
  const cwd = join(root, 'app');
  for (const folder of ['app/docs', 'app/state', 'app/.ssh', 'app-private'])
    mkdirSync(join(root, folder), { recursive: true });
  const outside = join(root, 'app-private', 'notes.txt');
  writeFileSync(outside, 'outside');
  const settings = {
    paths: heroPaths({ HERO_HOME: join(cwd, 'state') }),
    files: { env: [join(cwd, '.env')], toml: [join(cwd, 'hero.toml')] },
    environment: { HOME: cwd },
  };
  return {
    root,
    cwd,
    outside,
    put: (name, content) => writeFileSync(join(cwd, name), content),
    get: (typed) => readWorkspaceFile(cwd, typed, { settings, redact: createRedactor() }),
  };
}

test('finds a file however a phone types its path', async () => {
  const { cwd, put, get } = workspace();
  put("docs/it's my plan.md", 'the plan');
  symlinkSync("docs/it's my plan.md", join(cwd, 'plan'));
  const path = "docs/it's my plan.md";
  const typed = [path, `./${path}`, `\`${path}\``, `"${path}"`, '“docs/it’s my plan.md”', ` ${path} \n`];
  for (const one of [...typed, "Docs/it's my plan.md", "docs/it\\'s\\ my\\ plan.md", join(cwd, path), 'plan'])
    expect(`${(await get(one)).content}`, one).toBe('the plan');
});

test('sends nothing from outside, and does not say whether it exists', async () => {
  const { root, cwd, outside, get } = workspace();
  symlinkSync(outside, join(cwd, 'link'));
  symlinkSync(join(root, 'app-private'), join(cwd, 'folder'));
  for (const typed of [outside, '../app-private/notes.txt', '../missing', 'link', 'folder/notes.txt', 'a\0b'])
    await expect(get(typed), typed).rejects.toMatchObject({ code: 'not_found' });

  linkSync(outside, join(cwd, 'hard'));
  await expect(get('hard')).rejects.toThrow('second name');
});

test('reads nothing through a link that took the place of a checked path', async () => {
  const { root, cwd, outside } = workspace();
  symlinkSync(join(root, 'app-private'), join(cwd, 'folder'));
  symlinkSync(outside, join(cwd, 'file'));
  expect(await readExactly(outside, 100)).toEqual(Buffer.from('outside'));
  for (const path of ['folder/notes.txt', 'file'])
    expect(await readExactly(join(cwd, path), 100).catch(({ code }) => code)).toMatch(/^(linked|ELOOP)$/);
});

test("refuses Hero's own files and the user's logins, under any name", async () => {
  const { cwd, put, get } = workspace();
  const names = ['.env', 'hero.toml', 'state/hero.db', '.ssh/config'];
  for (const name of names) put(name, 'private');
  symlinkSync('.env', join(cwd, 'innocent'));
  for (const name of [...names, 'innocent']) await expect(get(name), name).rejects.toThrow('never sent');
});

test('refuses a FIFO, a folder and a huge file at once', async () => {
  const { cwd, put, get } = workspace();
  execFileSync('mkfifo', [join(cwd, 'pipe')]);
  put('huge', '');
  truncateSync(join(cwd, 'huge'), 5e9);
  await expect(get('pipe')).rejects.toThrow('not a regular file');
  await expect(get('docs')).rejects.toThrow('is a folder');
  await expect(get('huge')).rejects.toThrow('20 MB');
});

test.each(['utf8', 'latin1', 'utf16le'])('redacts %s text, and keeps the rest of it', async (encoding) => {
  const { put, get } = workspace();
  const text = (secret) =>
    Buffer.from(`${encoding === 'latin1' ? '' : '\ufeff'}café ${secret}\r\n`, encoding);
  put('log', text(TOKEN));
  expect(await get('log')).toMatchObject({ content: text('[redacted]'), redacted: true });
});

test('refuses a credential that it cannot take out, and leaves other binary files alone', async () => {
  const { put, get } = workspace();
  const forms = [
    Buffer.from(`a ${TOKEN}`, 'utf16le'),
    Buffer.from(`\ufeffa ${TOKEN}`, 'utf16le').swap16(),
    Buffer.from([...Buffer.from(`a ${TOKEN}`)].flatMap((byte) => [byte, 0, 0, 0])),
    Buffer.from(`\xff\xfe${TOKEN}`, 'latin1'),
    Buffer.from(`ELF\0${TOKEN}\0`),
  ];
  for (const form of forms) {
    put('file', form);
    await expect(get('file')).rejects.toThrow('holds a credential');
  }
  const image = Buffer.from(Array.from({ length: 512 }, (_, index) => index % 256));
  put('image.png', image);
  expect(await get('image.png')).toMatchObject({ content: image, redacted: false });
});

test('hides a secret that lies where a long text would be cut', async () => {
  const redact = createRedactor();
  for (const secret of [TOKEN, dummyPrivateKey()]) {
    const text = `${'-'.repeat(256 * 1024 - 20)} ${secret} ${'- '.repeat(200_000)}`;
    expect((await redactLongText(text, redact)) === redact(text)).toBe(true);
  }
});
