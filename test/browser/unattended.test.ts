// Schedules, usage and other machines.

import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { joinMachine, startHub } from '../support/fleet.js';
import { userOf, violationsOf } from './browser.js';
import { launchChromium, openDashboard } from './chromium.js';

let hub;
let laptop;
let browser;
let page;
let trouble;
let id;
const { click, eventually, follow, hasState, say, shows } = userOf(() => page);

beforeAll(async () => {
  [hub, browser] = await Promise.all([startHub(), launchChromium()]);
  laptop = await joinMachine(hub, 'laptop');
  ({ page, trouble } = await openDashboard(browser, hub));
});
afterEach(() => expect(trouble).toEqual([]));
afterAll(async () => {
  await browser?.close();
  await hub?.close();
});

async function looksRight() {
  for (const width of [390, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
  }
  expect(await violationsOf(page)).toEqual([]);
}

it('starts a session on another machine, and shows its conversation, changes and terminal', async () => {
  await page.locator('[name=runtime]').selectOption('shell');
  await page.locator('[name=on]').selectOption('laptop');
  await click('Start session');
  await hasState(/ready|idle/i);
  id = new URL(page.url()).pathname.split('/').at(-1);
  await shows('laptop', '.details');
  await say('echo far-$((1)) | tee far.txt');
  await shows('far-1');
  await page.goto(`/sessions/${id}?tab=changes`);
  await shows('far.txt');
  await page.goto(`/sessions/${id}?tab=terminal`);
  await eventually(() => page.frameLocator('iframe').locator('body').innerText()).toContain('far-1');
});

it('lists schedules with their last results, and removes one', async () => {
  await hub.ask('schedule', { line: `${id} "in 1 second" (exit 3)` });
  await hub.ask('schedule', {
    line: '"every weekday at 8:30" claude app --on laptop <b>Summarise</b> yesterday',
  });
  await page.goto('/');
  await follow('2 schedules');
  await shows('failed (exit code 3)');
  await shows(/<b>Summarise<\/b> yesterday[\s\S]*a new claude session in app on laptop/);
  await looksRight();
  await click('Remove', page.locator('li', { hasText: 'Summarise' }));
  await eventually(async () => (await hub.ask('schedules')).data.length).toBe(1);
});

it('draws usage, with no price where the vendor names none', async () => {
  await page.goto('/usage');
  await shows('No agent has reported');
  for (const runtime of ['claude', 'codex'])
    await hub.ask('start', { runtime, repo: 'app', prompt: 'hello', on: 'laptop' });
  await shows(/app\s+2,400\s+60\s+\$[\d.]+\+/);
  expect(await page.locator('.chart span').count()).toBe(60);
  expect(
    await page.locator('.chart span:last-child').evaluateAll((bars) => bars.map(({ style }) => style.height)),
  ).toEqual(['100%', '100%']);
  await looksRight();
});

it('shows who is online, here and in /metrics, makes a ticket and removes a machine', async () => {
  const metrics = async () => (await page.request.get('/metrics')).text();
  expect(await metrics()).toMatch(
    /hero_machine_online\{machine="laptop"\} 1[\s\S]*repos="app",runtimes="shell,claude,codex"/,
  );
  await page.goto('/');
  await follow('2 of 2 machines online');
  await shows(/online\s+laptop\s+3 sessions · load/i);
  await laptop.kill('SIGTERM');
  await shows(/offline\s+laptop/i);
  expect(await metrics()).toContain('hero_machine_online{machine="laptop"} 0');

  await page.getByLabel("A new machine's name").fill('Build');
  await click('Make a ticket');
  await shows('hero join heroticket_');
  await looksRight();
  page.once('dialog', (dialog) => dialog.accept());
  await click('Remove');
  await eventually(() => hub.machine('laptop')).toBeUndefined();
});
