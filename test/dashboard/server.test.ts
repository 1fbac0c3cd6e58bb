import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { startHero } from '../support/hero.js';
import { signIn } from './client.js';

let hero;
let client;
let id;

beforeAll(async () => {
  hero = await startHero({ slack: false });
  client = await signIn(hero);
  id = (await client.post('/api/commands/start', { input: { runtime: 'shell' } })).data.id;
  await hero.reaches(id, 'ready');
});
afterAll(() => hero.close());

const say = (text, key?) => client.post(`/api/sessions/${id}/say`, { text, key });
const transcript = async () => (await client.fetch(`/api/sessions/${id}/transcript`)).text();
const audit = async (query) => (await client.get(`/api/audit?${query}`)).rows;

it('answers 401 without a cookie, and lists the sessions with one', async () => {
  for (const path of ['/api/sessions', `/api/sessions/${id}/raw`, '/api/audit.csv', '/api/unknown']) {
    expect((await fetch(client.origin + path)).status).toBe(401);
  }
  expect(await client.get('/api/sessions')).toMatchObject([{ id, runtime: 'shell', owner: 'local' }]);
  expect(client.setCookie).toMatch(/HttpOnly; SameSite=Strict/);
});

it("keeps the server's libraries out of the page's script", async () => {
  const script = await (await fetch(`${client.origin}/assets/app.js`)).text();
  expect(script).toContain('Sign in to Hero');
  expect(script.length).toBeLessThan(200_000);
});

it('prints a link on request, which works once', async () => {
  const link = (await hero.cli('dashboard')).stdout.trim();
  await fetch(link, { method: 'HEAD' });
  expect((await fetch(link, { redirect: 'manual' })).headers.has('set-cookie')).toBe(true);
  expect((await fetch(link, { redirect: 'manual' })).headers.has('set-cookie')).toBe(false);
});

it('keeps neither a link nor a cookie in the database or the log', async () => {
  const unused = (await hero.ask('dashboard')).data.url.split('/').at(-1);
  const kept =
    ['', '-wal'].map((suffix) => readFileSync(hero.paths.database + suffix, 'latin1')).join() + hero.log;
  expect(kept.includes(unused)).toBe(false);
  expect(kept.includes(client.cookie.split('=')[1])).toBe(false);
  expect(await client.status('/api/sessions', { cookie: client.cookie.replace(/=.*/, `=${unused}`) })).toBe(
    401,
  );
});

it('refuses another Host or Origin, on a WebSocket too, and takes a tunnel from another port', async () => {
  const { cookie, origin } = client;
  expect(
    await client.status('/api/sessions', { host: 'localhost:9999', origin: 'http://localhost:9999' }),
  ).toBe(200);
  for (const headers of [
    { host: 'other.test' },
    { host: 'localhost.other.test' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
    { 'sec-fetch-site': 'same-site' },
  ]) {
    expect(await client.status('/api/sessions', headers)).toBe(403);
  }
  const path = `/api/sessions/${id}/terminal/control`;
  expect(await client.socket(path, { origin })).toBe(401);
  expect(await client.socket(path, { cookie })).toBe(403);
  expect(await client.socket(path, { cookie, origin: 'http://127.0.0.1:1' })).toBe(403);
  expect(await client.socket(path, { cookie, origin: 'http://other.test', host: 'other.test' })).toBe(403);
});

it('sends its policy with pages, refusals and errors', async () => {
  for (const path of ['/', '/audit', '/api/sessions/nosuch', '/assets/none.js']) {
    const policy = (await client.fetch(path)).headers.get('content-security-policy');
    expect(policy).toContain("default-src 'none'");
    expect(policy).not.toContain('unsafe');
  }
});

it('runs a reply once, however often it is sent, and takes !verbs', async () => {
  const key = randomUUID();
  await say('echo once-$((6*7))', key);
  await say('echo once-$((6*7))', key);
  await say('echo after-$((1+1))');
  await expect.poll(transcript).toContain('after-2');
  expect((await transcript()).match(/once-42/g)).toHaveLength(1);
  expect((await say('!status')).text).toContain(id);
  expect((await audit(`trail=dashboard:${key}`)).at(-1)).toMatchObject({
    kind: 'command',
    actor: { via: 'dashboard' },
  });
});

it('pages the audit without a gap, and bounds it by time', async () => {
  for (let sent = 0; sent < 60; sent++) await say('!nonsense');
  let page = await client.get('/api/audit');
  const rows = [...page.rows];
  while (page.older) {
    page = await client.get(`/api/audit?before=${page.older}`);
    rows.push(...page.rows);
  }
  expect(rows.length).toBeGreaterThan(60);
  expect(rows.map(({ seq }) => seq)).toEqual(rows.map((_row, index) => rows.length - index));

  const [since, until] = [rows[30].at, rows[20].at];
  expect(await audit(`since=${since}&until=${until}`)).toEqual(
    rows.filter(({ at }) => at >= since && at <= until),
  );
});

it('names what is wrong with a bad request', async () => {
  expect((await say('!nonsense')).error.message).toContain('!help');
  expect((await client.post('/api/commands/dashboard', {})).error.code).toBe('invalid_input');
  expect((await client.get('/api/audit?kind=nonsense')).error.message).toContain('Choose from');
  expect((await client.get('/api/sessions/nosuch')).error.code).toBe('not_found');
  expect((await client.fetch('/api/commands/start', { method: 'POST', body: '{' })).status).toBe(400);
});

it('redacts every view but the raw download, which is audited', async () => {
  const secret = `ghp_${'a1'.repeat(18)}`;
  await say(`printf 'gh%s%s shown\\n' p_ ${'a1'.repeat(18)}`);
  await expect.poll(transcript).toMatch(/\] shown/);
  for (const path of [`sessions/${id}`, `sessions/${id}/transcript`, 'audit.csv']) {
    expect(await (await client.fetch(`/api/${path}`)).text()).not.toContain(secret);
  }
  expect(await (await client.fetch(`/api/sessions/${id}/raw`)).text()).toContain(secret);
  expect((await audit('kind=command'))[0].words).toContain('verb=download');
});

it('drops the keys of a viewer, takes those of a controller, audits both and never resizes', async () => {
  const viewer = await client.socket(`/api/sessions/${id}/terminal/view`);
  await expect.poll(() => viewer.text).toContain('view only');
  viewer.send('echo viewer-$((1+1))\r');
  const controller = await client.socket(`/api/sessions/${id}/terminal/control`);
  await expect.poll(() => controller.text).toContain('Ctrl-b');
  controller.send('echo size-$(stty size)\r');
  await expect.poll(transcript).toContain('size-40 120');
  expect(await transcript()).not.toContain('viewer-');
  expect((await audit('kind=command')).slice(0, 2).map(({ words }) => words)).toEqual([
    'verb=terminal input={"mode":"control"}',
    'verb=terminal input={"mode":"view"}',
  ]);

  viewer.close();
  controller.close();
  await expect.poll(async () => (await hero.tmux.survey())[0].attached).toBe(0);
});

it('gives health and metrics to anyone, with nothing of a session in them', async () => {
  expect(await (await fetch(`${client.origin}/healthz`)).json()).toMatchObject({ status: 'ok' });
  await hero.reaches(id, 'idle');
  const metrics = await (await fetch(`${client.origin}/metrics`)).text();
  expect(metrics).toContain('hero_sessions{state="idle"} 1\n');
  expect(metrics).not.toContain(id);
  for (const line of metrics.trimEnd().split('\n'))
    expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+(\{.*\})? [\d.]+)$/);
});

it('keeps its cookie and its port over a crash, and leaves no terminal attached', async () => {
  const viewer = await client.socket(`/api/sessions/${id}/terminal/view`);
  await expect.poll(() => viewer.text).toContain('view only');
  await hero.restart();
  expect(await client.get('/api/sessions')).toMatchObject([{ id }]);
  await expect.poll(async () => (await hero.tmux.survey())[0].attached).toBe(0);
});

it('signs every browser out on request, and closes their sockets', async () => {
  const updates = await client.socket('/api/updates');
  const closed = once(updates, 'close');
  await hero.cli('dashboard', '--revoke');
  await closed;
  expect(await client.status('/api/sessions')).toBe(401);
});

it('runs on without the dashboard when its port is taken, and says what to do', async () => {
  const other = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void other.close());
  await once(other, 'listening');
  hero.env.HERO_DASHBOARD_PORT = `${other.address().port}`;
  await hero.restart();

  expect(hero.log).toContain('another program uses it');
  expect((await hero.ask('doctor')).data).toContainEqual(
    expect.objectContaining({ subject: 'dashboard', level: 'warning' }),
  );
  expect(await hero.cli('dashboard')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('HERO_DASHBOARD_PORT'),
  });
});
