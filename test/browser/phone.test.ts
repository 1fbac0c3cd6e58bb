// A phone, through a proxy that ends TLS as `tailscale serve` does.

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:https';
import { connect } from 'node:net';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { startHero } from '../support/hero.js';
import { userOf, violationsOf } from './browser.js';
import { launchChromium, openDashboard } from './chromium.js';

let hero;
let browser;
let page;
let trouble;
let proxy;
let id;
const { button, eventually, field, shows } = userOf(() => page);

async function startProxy(folder, portOf) {
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
  const args = [
    'req',
    '-x509',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-subj',
    '/CN=hero.test',
    '-keyout',
    key,
    '-out',
    cert,
  ];
  execFileSync('openssl', args, { stdio: 'ignore' });
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    const forwarded = request({ host: '127.0.0.1', port: portOf(), method, path, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  });
  server.on('upgrade', ({ url, headers }, client) => {
    const daemon = connect(portOf(), '127.0.0.1');
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    daemon.write(`GET ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    client.on('error', () => daemon.destroy()).pipe(daemon);
    daemon.on('error', () => client.destroy()).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

beforeAll(async () => {
  hero = await startHero({ slack: false, start: false, env: { HERO_PROFILE: 'host' } });
  let port;
  proxy = await startProxy(hero.root, () => port);
  hero.env.HERO_DASHBOARD_URL = `https://hero.test:${proxy.address().port}`;
  [browser] = await Promise.all([
    launchChromium(['--host-resolver-rules=MAP hero.test 127.0.0.1']),
    hero.start(),
  ]);
  port = Number(new URL((await hero.ask('dashboard')).data.localUrl).port);
  const phone = {
    viewport: { width: 390, height: 760 },
    isMobile: true,
    hasTouch: true,
    ignoreHTTPSErrors: true,
  };
  ({ page, trouble } = await openDashboard(browser, hero, phone));
  ({ id } = (await hero.ask('start', { runtime: 'shell' })).data);
});
afterEach(() => expect(trouble).toEqual([]));
afterAll(async () => {
  await browser?.close();
  proxy?.close();
  await hero?.close();
});

it('signs in with a secure cookie, follows live, and starts a new line with Enter', async () => {
  expect(await page.context().cookies()).toMatchObject([
    { domain: 'hero.test', secure: true, httpOnly: true },
  ]);
  await page.locator('.sessions a').tap();
  await field().tap();
  await page.keyboard.type('echo one-$((1+1))\necho two-$((2+2))');
  expect(await field().inputValue()).toBe('echo one-$((1+1))\necho two-$((2+2))');
  await button('Send').tap();
  await shows(/one-2\ntwo-4/, '.conversation');
});

it('has a row of keys for the terminal, which work only with control', async () => {
  await button('Terminal').tap();
  const frame = page.frameLocator('iframe');
  const onScreen = (text) => eventually(() => frame.locator('.xterm-rows').innerText()).toContain(text);
  expect(await button('Esc', frame).isDisabled()).toBe(true);
  await button('Take control', frame).tap();
  await frame.locator('.controlling').waitFor();
  await page.keyboard.type('echo reads-$((3+3)); cat -vt\n');
  await onScreen('reads-6');
  for (const name of ['Up', 'Down', 'Right', 'Left', 'Tab', 'Ctrl']) await button(name, frame).tap();
  await page.keyboard.type('aa');
  for (const name of ['Enter', 'Esc']) await button(name, frame).tap();
  await onScreen('^[[A^[[B^[[C^[[D^I^Aa');
  await eventually(() => frame.locator('.xterm-rows').innerText()).toMatch(/^\^\[\s*$/m);
  await button('Ctrl', frame).tap();
  await page.keyboard.type('c');
  await hero.reaches(id, 'idle');
});

it('says in a terminal of its own that the browser is signed out', async () => {
  await page.goto(`/terminal/${id}`);
  await shows('View only', '[role=status]');
  await hero.ask('dashboard', { revoke: true });
  await shows('signed out', '[role=status]');
  await page.goto('/');
  await shows('Sign in to Hero');
  expect(await violationsOf(page)).toEqual([]);
});
