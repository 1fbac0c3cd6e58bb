import {
  chmodSync,
  closeSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Store } from '../../src/engine/store.js';
import { hunksOf } from '../../src/front-ends/dashboard/web/highlight.js';
import { startHero } from '../support/hero.js';
import { signIn } from './client.js';

let hero;
let client;
let id;
const put = (name, content) => writeFileSync(join(hero.repo, name), content);
const changes = (query = '') => client.get(`/api/sessions/${id}/changes?${query}`);

beforeAll(async () => {
  hero = await startHero({ slack: false, env: { HERO_PROFILE: 'host', HERO_ARCHIVE_AFTER_HOURS: '0' } });
  client = await signIn(hero);
  for (const name of ['becomes-link', 'old name', 'mode.sh']) put(name, `${name}\n`);
  ({ id } = (await hero.ask('start', { runtime: 'shell' })).data);
  await hero.reaches(id, 'ready');
});
afterAll(() => hero.close());

it('gives each file its own redacted patch, whatever its name and kind', async () => {
  const secret = `ghp_${'a1'.repeat(18)}`;
  rmSync(join(hero.repo, 'becomes-link'));
  symlinkSync('README.md', join(hero.repo, 'becomes-link'));
  renameSync(join(hero.repo, 'old name'), join(hero.repo, 'new name'));
  chmodSync(join(hero.repo, 'mode.sh'), 0o755);
  put('a "quoted"\nname', 'diff --git a/x b/x\n');
  put('binary', Buffer.from([0, 1, 2]));
  put('long.txt', 'a line of text\n'.repeat(10_000));
  put('token.txt', `token ${secret}\n`);

  const { files } = await changes();
  expect(Object.fromEntries(files.map(({ path, patch }) => [path, patch]))).toEqual({
    'a "quoted"\nname': expect.stringContaining('+diff --git a/x b/x'),
    'becomes-link': expect.stringMatching(/-becomes-link[\s\S]*\+README\.md/),
    binary: expect.stringContaining('Binary files'),
    'long.txt': undefined,
    'mode.sh': expect.stringContaining('new mode 100755'),
    'new name': expect.stringContaining('rename from old name'),
    'token.txt': expect.stringContaining('+token [redacted'),
  });
  expect(files.filter(({ path, patch }) => patch && !hunksOf(patch, path))).toEqual([]);
  const [long] = (await changes('path=long.txt')).files;
  expect(hunksOf(long.patch, long.path)[0].at(-1)).toMatchObject({ kind: 'added', number: 10_000 });
  expect(await (await client.fetch(`/api/sessions/${id}/changes.diff`)).text()).toContain('+token [redacted');
});

it('numbers the lines of both sides, writes out what is invisible, and gives up on a hunk that lost lines', () => {
  const patch = '--- a/a.py\n+++ b/a.py\n@@ -7,3 +9,3 @@\n keep\n-old\n+new\u202e\n last\n';
  expect(hunksOf(patch, 'a.py')[0].map(({ number, text }) => `${number} ${text}`)).toEqual([
    '9 keep',
    '8 old',
    '10 new\\u{202e}',
    '11 last',
  ]);
  expect(hunksOf(patch.replace(' keep\n', ''), 'a.py')).toBeUndefined();
});

it('names what is wrong with a request for changes, and answers nobody who is not signed in', async () => {
  expect((await changes('turn=99')).error.message).toContain('no record of turn 99');
  expect((await changes('turn=x')).error.code).toBe('invalid_input');
  expect((await changes('path=../../outside')).error.code).toBe('not_found');
  expect((await fetch(`${client.origin}/api/sessions/${id}/changes.diff`)).status).toBe(401);
});

it('saves 25 MB of attachments once for one key, and refuses more', async () => {
  const file = (bytes) => ({ name: 'big.bin', base64: Buffer.alloc(bytes, 1).toString('base64') });
  const send = (files, key?) => client.post(`/api/sessions/${id}/say`, { text: '', files, key });
  const key = crypto.randomUUID();
  const { block: path } = await send([file(25e6)], key);
  expect(readdirSync(join(path, '..'))).toEqual(['big.bin']);
  const [small, again] = [await send([file(3)], crypto.randomUUID()), await send([file(25e6)], key)];
  expect([small.block === path, again.block]).toEqual([false, path]);
  expect((await send([file(25e6 + 1)])).error.message).toContain('25 MB');
  expect((await send([{ name: 'a', base64: 'not base64' }])).error.code).toBe('invalid_input');
});

it('still has the changes of an archived session, after a crash too', async () => {
  const { files } = await changes();
  await hero.ask('end', { session: id });
  await hero.ask('supervise');
  await hero.reaches(id, 'archived');
  await hero.restart();
  put('later.txt', 'by someone else\n');
  expect(await changes()).toMatchObject({ files, hasWorkspace: false });
});

it('shows the audit, the list and a conversation around entries that are damaged', async () => {
  const { id } = (await hero.ask('start', { runtime: 'shell', prompt: 'echo still-$((1+1))' })).data;
  await hero.reaches(id, 'idle');
  const store = new Store(hero.paths.database);
  for (const { name } of store.db.all(
    `SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'journal'`,
  ))
    store.db.run(`DROP TRIGGER ${name}`);
  const damage = (kind, body) =>
    store.db.run('UPDATE journal SET body = ? WHERE session_id = ? AND kind = ?', body, id, kind);
  damage('input.queued', '{"kind":');
  damage('turn.ended', 'null');
  damage('session.created', '{"kind":"session.created"}');
  store.close();

  const { rows } = await client.get(`/api/audit?session=${id}`);
  const damaged = rows.filter(({ words }) => words.includes('damaged')).map(({ kind }) => kind);
  expect(damaged.sort()).toEqual(['input.queued', 'session.created', 'turn.ended']);
  expect(await (await client.fetch('/api/audit.csv')).text()).toContain('still-2');
  expect((await client.get('/api/overview')).sessions).toMatchObject([{ id }]);
  expect(JSON.stringify((await client.get(`/api/sessions/${id}`)).entries)).toMatch(/damaged.*still-2/);
  await expect.poll(async () => (await client.get('/api/search?q=still')).matches).not.toEqual([]);
});

it('finds a corrupt database, as `hero doctor` does', async () => {
  const database = async () =>
    (await client.get('/api/doctor')).find(({ subject }) => subject === 'database');
  expect(await database()).toMatchObject({ level: 'ok' });
  const store = new Store(hero.paths.database);
  store.db.run('CREATE TABLE ballast AS SELECT zeroblob(100) AS bytes');
  const { rootpage } = store.db.get(`SELECT rootpage FROM sqlite_schema WHERE name = 'ballast'`);
  store.db.pragma('wal_checkpoint(TRUNCATE)');
  store.close();
  const file = openSync(hero.paths.database, 'r+');
  writeSync(file, Buffer.alloc(4096, 'x'), 0, 4096, (rootpage - 1) * 4096);
  closeSync(file);

  expect((await hero.cli('doctor')).stdout).toContain('corrupt');
  expect(await database()).toMatchObject({ level: 'problem', detail: 'It is corrupt.' });
});
