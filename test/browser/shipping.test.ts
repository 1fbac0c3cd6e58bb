import { afterAll, expect, it } from 'vitest';
import { sharedForge } from '../shipping/forge.js';
import { launchChromium, openDashboard } from './chromium.js';

const forge = sharedForge();
let browser;
afterAll(() => browser?.close());

it("goes from a branch to a merged pull request, by way of a turn's diff and an undo", async () => {
  const { hero, github, origin, repo } = forge;
  browser = await launchChromium();
  const { page, trouble } = await openDashboard(browser, hero);
  const shows = (text) =>
    expect.poll(() => page.locator('main').innerText(), { timeout: 60_000 }).toMatch(text);
  const click = (name, where = page) => where.getByRole('button', { name, exact: true }).last().click();
  const choose = (name) => click(name, page.locator('.buttons', { hasText: 'Cancel' }));
  async function say(text) {
    await page.getByLabel('Message', { exact: true }).fill(text);
    await page.keyboard.press('Enter');
  }

  repo.git('branch', 'feature');
  await page.getByLabel('Runtime').selectOption('shell');
  await page.getByLabel('From branch').fill('feature');
  await page.getByLabel('First command').fill('echo wanted > kept.txt');
  await click('Start session');
  await shows('kept.txt changed');
  await say('echo unwanted > extra.txt');
  await shows('extra.txt changed');
  await click('Diff');
  await shows('+unwanted');
  await say('!undo');
  await choose('Undo');
  await shows('Put back 1 file');

  await say('!pr');
  await page.getByLabel('Title').fill('Keep <b>this</b>');
  await choose('Open pull request');
  await shows('#1 is open: Keep <b>this</b>');
  github.check(origin.tip('feature'), 'test', 'success');
  await shows('The checks have passed');
  await click('Merge');
  await choose('Merge');
  await shows('Merged #1');
  expect(origin.git('ls-tree', '--name-only', 'main')).toBe('README.md\nkept.txt');
  expect(trouble).toEqual([]);
});
