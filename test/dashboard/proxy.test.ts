import { get } from 'node:http';
import jsQR from 'jsqr';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { httpsOrigin } from '../../src/config/values.js';
import { startHero } from '../support/hero.js';

const ORIGIN = 'https://hero.example.com';
const host = 'hero.example.com';
let hero;

beforeAll(async () => {
  hero = await startHero({ slack: false, env: { HERO_DASHBOARD_URL: 'https://Hero.example.com:443/' } });
});
afterAll(() => hero.close());

/** A request as a proxy forwards it. */
async function forward(path, headers) {
  const { origin } = new URL((await hero.ask('dashboard')).data.localUrl);
  return new Promise((resolve, reject) =>
    get(origin + path, { headers }, (answer) => resolve(answer.resume())).on('error', reject),
  );
}

async function cookieFrom(link, headers) {
  const { pathname } = new URL((await hero.ask('dashboard')).data[link]);
  return (await forward(pathname, headers)).headers['set-cookie'][0];
}

/** Each character is two modules, one above the other. A filled half is light, as on a dark terminal. */
function scan(lines) {
  const rows = lines.flatMap((line) =>
    ['█▀', '█▄'].map((light) => [...line].map((each) => light.includes(each))),
  );
  const pixels = rows.flatMap((row) =>
    Array(4)
      .fill(row.flatMap((isLight) => Array(16).fill(isLight ? 255 : 0)))
      .flat(),
  );
  return jsQR(Uint8ClampedArray.from(pixels), rows[0].length * 4, rows.length * 4)?.data;
}

it('takes only the address of a whole site, over HTTPS', () => {
  for (const typed of [
    'http://a.example',
    'a.example',
    'https://a.example/hero',
    'https://u:p@a.example',
    'https://a.example?x',
    'https://*.example',
  ])
    expect(httpsOrigin.safeParse(typed).error?.message, typed).toContain('must be an https address');
  expect(httpsOrigin.parse('https://a.example:8443/')).toBe('https://a.example:8443');
});

it('prints a link for that address, the same as a QR code, and one for this machine', async () => {
  const lines = (await hero.cli('dashboard')).stdout.trim().split('\n');
  expect(lines[0]).toMatch(`${ORIGIN}/sign-in/`);
  expect(scan(lines.filter((line) => line.includes('█')))).toBe(lines[0]);
  expect(lines.at(-1)).toMatch('On this machine: http://127.0.0.1:');
});

it('gives a secure cookie through the proxy, whether or not that passes Host on', async () => {
  for (const [link, headers] of [
    ['url', { host }],
    ['url', {}],
    ['localUrl', { host }],
  ])
    expect(await cookieFrom(link, headers)).toMatch(
      /^__Host-hero_.*; Path=\/; HttpOnly; Secure; SameSite=Strict$/,
    );
  expect(await cookieFrom('localUrl', {})).not.toContain('Secure');
});

it('answers that host and origin, and no other', async () => {
  const [cookie] = (await cookieFrom('url', { host })).split(';');
  const status = async (headers) => (await forward('/api/audit', { cookie, ...headers })).statusCode;
  for (const headers of [{ host }, { host, origin: ORIGIN }, { host: `${host}:443` }, { origin: ORIGIN }])
    expect(await status(headers)).toBe(200);
  for (const headers of [
    { host, origin: `http://${host}` },
    { host, origin: `${ORIGIN}:8443` },
    { host: `${host}:8443` },
    { host: `dev.${host}` },
    { host: 'other.test', 'x-forwarded-host': host },
  ])
    expect(await status(headers)).toBe(403);
  expect(await status({ host, cookie: '' })).toBe(401);
});

it('keeps the metrics from those who come through the proxy', async () => {
  const statuses = [{}, { host }, { 'x-forwarded-for': '192.0.2.1' }].map(
    async (headers) => (await forward('/metrics', headers)).statusCode,
  );
  expect(await Promise.all(statuses)).toEqual([200, 403, 403]);
});
