import { afterAll, expect, it } from 'vitest';
import { sharedForge } from '../shipping/forge.js';
import { userOf, violationsOf } from './browser.js';
import { launchChromium, openDashboard, PATIENCE_MS } from './chromium.js';

const forge = sharedForge();
let browser;
afterAll(() => browser?.close());

it("goes from a branch to a merged pull request, by way of a turn's diff and an undo", async () => {
  const { hero, github, origin, repo } = forge;
  browser = await launchChromium();
  const { page, trouble } = await openDashboard(browser, hero);
  const shows = (text) =>
    expect.poll(() => page.locator('main').innerText(), { timeout: PATIENCE_MS }).toMatch(text);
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
  await expect.poll(() => page.locator('.pull').innerText()).toContain('1 passed');
  expect(await violationsOf(page)).toEqual([]);
  await click('Merge');
  await choose('Merge');
  await shows('Merged #1');
  expect(origin.git('ls-tree', '--name-only', 'main')).toBe('README.md\nkept.txt');

  await click('Conversation');
  await shows('#1 was merged');
  expect(await page.getByRole('button', { name: 'Merge', exact: true }).count()).toBe(0);
  expect(trouble).toEqual([]);
});

it('undoes, pushes, opens a pull request and discards by the buttons of the Changes tab, which outlasts the worktree', async () => {
  const { hero, origin } = forge;
  browser ??= await launchChromium();
  const { page, trouble } = await openDashboard(browser, hero);
  const { shows, lacks, say, click } = userOf(() => page);
  async function carryOut(label, choice = label) {
    await click(label, page.locator('.shipping > .buttons'));
    await click(choice, page.locator('.request'));
  }

  const { id } = (await hero.ask('start', { runtime: 'shell', worktree: true, prompt: 'echo one > one.txt' }))
    .data;
  await page.goto(`/sessions/${id}?tab=changes`);
  await shows('one.txt', '.file');
  await shows('Turn 1', '.scope');
  await say('echo two > two.txt');
  await shows('Turn 2', '.scope');
  await carryOut('Undo');
  await lacks('two.txt', '.file >> nth=-1');
  await carryOut('Redo');
  await shows('two.txt', '.file');

  await click('Push', page.locator('.shipping > .buttons'));
  await page.locator('.request .primary').click();
  await shows('Pushed');
  expect(origin.git('ls-tree', '--name-only', `hero/${id}`)).toContain('one.txt');
  await carryOut('Open pull request');
  await shows('is open', '.pull');
  await carryOut('Discard');
  await shows('Discarded the worktree');
  await page.reload();
  await shows(/one\.txt[\s\S]*\+one/, '.file');
  expect(await page.locator('.shipping button').count()).toBe(0);
  expect(trouble).toEqual([]);
});

it('fetches the patch of a late file when it is opened, lists more files, and changes the title', async () => {
  const { hero } = forge;
  browser ??= await launchChromium();
  const { page, trouble } = await openDashboard(browser, hero);
  const { shows, click } = userOf(() => page);
  const prompt = 'for n in $(seq 100 300); do echo inside-$n > $n.txt; done';
  const { id } = (await hero.ask('start', { runtime: 'shell', worktree: true, prompt })).data;
  await page.goto(`/sessions/${id}?tab=changes`);
  await shows('201 files', '.totals');
  await click('Show more files');
  await page.locator('.file', { hasText: '300.txt' }).locator('summary').click();
  await shows('+inside-300', '.file >> nth=-1');

  await page.goto(`/sessions/${id}?tab=details`);
  page.once('dialog', (dialog) => dialog.accept('Many files'));
  await click('Change the title');
  await shows('Many files', 'h1');
  expect(trouble).toEqual([]);
});

it('hands a failed check to the agent with Fix it', async () => {
  const { hero, github } = forge;
  browser ??= await launchChromium();
  const { page, trouble } = await openDashboard(browser, hero);
  const { shows, click } = userOf(() => page);
  const thread = await forge.open('claude app --worktree');
  thread.commit({ 'greeting.txt': 'Hello\n' });

  await page.goto(`/sessions/${thread.id}?tab=changes`);
  await click('Open pull request', page.locator('.shipping > .buttons'));
  await click('Open pull request', page.locator('.request'));
  await shows('is open', '.pull');
  github.check(thread.head(), 'test', 'failure', 'expected Hi');
  await shows('test failed', '.pull');

  hero.model.on('A check failed', { say: 'The test expects another greeting.' });
  await click('Fix it', page.locator('.shipping > .buttons'));
  await click('Conversation');
  await shows('The test expects another greeting.');
  expect(hero.model.prompts.at(-1)).toContain('expected Hi');
  expect(trouble).toEqual([]);
});
