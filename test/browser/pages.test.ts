// The pages show what is there, to everyone.

import { renameSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { HERO } from '../../src/domain/actor.js';
import { formOf } from '../../src/domain/form.js';
import { SessionRecord } from '../../src/engine/sessions/record.js';
import { openRequest } from '../../src/engine/sessions/requests.js';
import { Store } from '../../src/engine/store.js';
import { startHero } from '../support/hero.js';
import { userOf, violationsOf } from './browser.js';
import { launchChromium, openDashboard } from './chromium.js';

let hero;
let browser;
let page;
let trouble;
let thread;
const { click, eventually, follow, hasState, isInView, lacks, say, shows } = userOf(() => page);

beforeAll(async () => {
  [hero, browser] = await Promise.all([startHero({ env: { HERO_PROFILE: 'host' } }), launchChromium()]);
  ({ page, trouble } = await openDashboard(browser, hero));
  thread = await hero.open('shell app');
});
afterEach(() => expect(trouble).toEqual([]));
afterAll(async () => {
  await browser?.close();
  await hero?.close();
});

function append(sessionId, events, traceId) {
  const store = new Store(hero.paths.database);
  store.transaction(() => {
    for (const event of events) store.journal.append(sessionId, event, { actor: HERO, traceId });
  });
  store.close();
}

it('opens a search hit in long output with its line in view and marked', async () => {
  thread.say(
    `seq 300; echo 'Crème alone'; seq 300; printf 'Crè%s brûlée\\n' me; seq 2000; echo done > done.txt`,
  );
  await thread.sees('done.txt');
  await page.goto('/search?q=creme brul');
  await page.locator('.matches a', { hasText: 'output' }).click();
  const mark = page.locator('.found mark', { hasText: 'brûlée' });
  await eventually(() => isInView(mark)).toBe(true);
  expect(await violationsOf(page)).toEqual([]);
});

it('shows people by name, and filters the audit by the name that it shows', async () => {
  await page.goto(`/sessions/${thread.id}`);
  await eventually(() => page.locator('.byline bdi').first().innerText()).not.toBe('UOWNER');
  const name = await page.locator('.byline bdi').first().innerText();
  await say('!title Dessert');
  await lacks('UOWNER', '.details');
  await follow('Sessions');
  await shows(name, '.sessions');

  await follow('Audit');
  for (const user of [`slack:${name}`, 'dashboard:local', name.toUpperCase(), 'slack:UOWNER']) {
    await page.getByLabel('User').fill(user);
    await click('Filter');
    const actors = async () => [...new Set(await page.locator('.audit td[title]').allInnerTexts())];
    await eventually(actors).toEqual([user === 'dashboard:local' ? user : `slack:${name}`]);
  }
});

it('filters the list by what it shows, and keeps the filter on Back', async () => {
  const { id } = (await hero.ask('start', { runtime: 'shell', worktree: true })).data;
  await hero.reaches(id, 'ready');
  await hero.ask('discard', { session: id });
  const rows = () => page.locator('.sessions .id').allInnerTexts();
  await follow('Sessions');
  for (const [filter, found] of [
    ['dessert', thread.id],
    ['needs you', id],
    ['seq 300', thread.id],
    ['a decision', id],
  ]) {
    await page.getByLabel('Filter the sessions').fill(filter);
    await eventually(rows).toEqual([found]);
  }
  await page.locator('.sessions a').click();
  await hasState('needs you');
  await page.goBack();
  await eventually(rows).toEqual([id]);
  expect(await page.getByLabel('Filter the sessions').inputValue()).toBe('a decision');
});

it('keeps the place when earlier entries are shown', async () => {
  const lines = Array.from({ length: 420 }, (_, line) => ({ kind: 'output', text: `line ${line}\n` }));
  append(thread.id, lines, 'long');
  await page.goto(`/sessions/${thread.id}`);
  const log = page.getByRole('log');
  const fromEnd = () => log.evaluate(({ scrollHeight, scrollTop }) => scrollHeight - scrollTop);
  for (const label of ['Show the lines before these 200', 'Show earlier']) {
    await shows(label);
    await log.evaluate((element) => element.scrollTo(0, 0));
    const [before, text] = [await fromEnd(), await log.innerText()];
    await click(label);
    await eventually(() => log.innerText()).not.toBe(text);
    expect(await fromEnd()).toBe(before);
    expect(await log.evaluate(({ scrollTop }) => scrollTop)).toBeGreaterThan(100);
  }
});

it('starts a long trail at its start, and pages on', async () => {
  await page.goto('/audit?trail=long');
  await shows(/line 0\\n[\s\S]*\+0 ms/, '.audit tbody tr:first-child');
  await follow('Later');
  await shows('line 50', '.audit tbody tr:first-child');
});

it('offers the Retry that a failure names, until the session runs again', async () => {
  const { id } = (await hero.ask('start', { runtime: 'shell' })).data;
  await hero.reaches(id, 'ready');
  await hero.ask('stop', { session: id });
  renameSync(hero.repo, `${hero.repo}-away`);
  try {
    await hero.ask('resume', { session: id });
    await page.goto('/doctor');
    await shows(/problem\s+repo app[\s\S]*database\s+sound/, '.findings');
    await page.goto(`/sessions/${id}`);
    await shows('press Retry');
  } finally {
    renameSync(`${hero.repo}-away`, hero.repo);
  }
  await click('Retry');
  await hasState('idle');
  await lacks(/Retry|Reply to start/);
});

/** Opens a request that only stores its answer, and goes to its card. */
async function ask(id, request) {
  const store = new Store(hero.paths.database);
  openRequest(new SessionRecord(store, thread.id), { id, owner: 'test', request });
  store.close();
  await page.goto(`/sessions/${thread.id}`);
}

it("fills in an MCP server's form with its defaults, says what is wrong, and declines another", async () => {
  const properties = {
    port: { type: 'integer', title: 'Port', minimum: 1024, default: 80 },
    tls: { type: 'boolean', title: 'Use TLS', default: true },
    colour: { type: 'string', enum: ['red', 'blue'] },
    note: { type: 'string', description: 'For the <b>log</b>' },
  };
  const form = formOf('lab', 'Where to?', { properties, required: ['port', 'tls'] });
  const answers = async () =>
    (await hero.audit('--kind', 'request.answered')).map(({ event }) => event.answer);
  await ask('form-1', form);
  await shows(/A form from lab\s+Where to\?[\s\S]*note \(optional\)\s+For the <b>log/, '.request');
  await page.getByRole('radio', { name: 'red' }).check();
  await click('Clear the choice');
  await click('Answer');
  await shows('"Port" takes a whole number, at least 1024', '.request');
  expect(await violationsOf(page)).toEqual([]);
  await page.getByRole('textbox', { name: 'Port' }).fill('8443');
  await click('Answer');
  await page.locator('.request').waitFor({ state: 'detached' });

  await ask('form-2', form);
  await click('Decline');
  await eventually(answers).toEqual([
    { type: 'answers', answers: [['8443'], ['Yes'], [], []] },
    { type: 'deny' },
  ]);
});

it('marks the keys of a dialog that may spend money, and a prompt that the agent scheduled', async () => {
  append(thread.id, [{ kind: 'prompt.typed', text: 'Check the build', scheduled: true }]);
  await ask('dialog', { type: 'dialog', screen: '1. Wait\n2. Buy more', freeKeys: ['Escape', '1'] });
  await shows(/Scheduled by the agent[\s\S]*Check the build[\s\S]*spends money/);
  expect(await page.locator('.request button:not(.danger)').allInnerTexts()).toEqual(['Escape', '1']);
});

it.each([1280, 390])('passes axe and fits, on every page at %i px', async (width) => {
  await page.setViewportSize({ width, height: 800 });
  const session = `/sessions/${thread.id}`;
  const pages = {
    '/': '.sessions',
    [session]: '.output',
    [`${session}?tab=changes`]: '.line',
    [`${session}?tab=details`]: '.timeline li',
    [`${session}?tab=terminal`]: 'iframe',
    [`/terminal/${thread.id}`]: 'text=View only, and',
    '/personal': 'form',
    '/search?q=creme': '.matches',
    '/audit': '.chain button',
    '/doctor': '.findings',
    '/nothing': '.empty',
  };
  for (const [path, content] of Object.entries(pages)) {
    await page.goto(path);
    await page.locator(content).first().waitFor();
    if (path === '/')
      await page.getByRole('button', { name: 'New session' }).or(page.locator('.start')).first().click();
    const cut = await page.evaluate(() =>
      [document.documentElement, ...document.querySelectorAll('nav')].some(
        (each) => each.scrollWidth > each.clientWidth,
      ),
    );
    expect.soft([path, cut, await violationsOf(page)]).toEqual([path, false, []]);
  }
});
