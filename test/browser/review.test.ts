import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';
import { launchBrowser, userOf, violationsOf } from './browser.js';
import { openDashboard } from './chromium.js';

let hero;
let browser;
let page;
let trouble;
let id;
const { button, click, downloaded, eventually, field, hasState, lacks, say, shows } = userOf(() => page);
const lastPrompt = () => hero.model.prompts.at(-1);

beforeAll(async () => {
  [hero, browser] = await Promise.all([
    startHero({ slack: false, env: { HERO_PROFILE: 'host' } }),
    launchBrowser(),
  ]);
  ({ page, trouble } = await openDashboard(browser, hero));
  mkdirSync(join(hero.repo, 'src'));
  writeFileSync(join(hero.repo, 'src/cart.ts'), 'export const tax = 0.2;\nexport const name = "cart";\n');
  ({ id } = (await hero.ask('start', { runtime: 'claude' })).data);
  await page.goto(`/sessions/${id}`);
});
afterEach(() => expect(trouble).toEqual([]));
afterAll(async () => {
  await browser?.close();
  await hero?.close();
});

async function turnThatRuns(prompt, run, summary) {
  hero.model.on(prompt, [{ run }], [{ say: 'Done.' }]);
  await say(prompt);
  await click('Allow');
  await shows(summary);
}

it('shows the highlighted changes of the session and of one turn, and downloads each', async () => {
  await turnThatRuns(
    'raise the tax',
    `printf 'export const tax = 0.25;\\nexport const name = "cart";\\n' > src/cart.ts`,
    'src/cart.ts changed',
  );
  await turnThatRuns(
    'add a page',
    `echo '<img src=x onerror="window.ran=1">' > page.html`,
    'page.html changed',
  );

  await button('Diff').first().click();
  await shows(/-export const tax = 0\.2;[\s\S]*\+export const tax = 0\.25;/, '.file');
  expect(await page.locator('.file .path').allInnerTexts()).toEqual(['src/cart.ts']);
  expect(await page.locator('[data-kind=added] .hljs-number').innerText()).toBe('0.25');
  expect(await downloaded('Download the patch')).not.toContain('page.html');

  await page.getByLabel('Changes of').selectOption('The whole session');
  await shows('+<img src=x onerror="window.ran=1">', '.file');
  expect(await page.locator('.file img').count()).toBe(0);
  expect(await downloaded('Download the patch')).toMatch(/page\.html[\s\S]*\+export const tax = 0\.25;/);
});

it('keeps a half-written comment over a change of tab and a reload, and sends it with its place', async () => {
  hero.model.on('review comment', [{ say: 'Noted.' }]);
  const cart = page.locator('.file', { hasText: 'src/cart.ts' });
  await click('Comment on line 1', cart);
  await page.getByLabel('Your comment on src/cart.ts:1').fill('Read it from the settings');
  await click('Comment on removed line 1', cart);
  expect(await violationsOf(page)).toEqual([]);
  await click('Discard comment', cart.locator('.comment').first());
  await click('Terminal');
  await click('Changes');
  await page.reload();

  await click('Send comment');
  await click('Conversation');
  await shows('Noted.');
  expect(lastPrompt()).toContain(
    'line 1 of `src/cart.ts`:\n\n> export const tax = 0.25;\n\nRead it from the settings',
  );
});

it('gives the agent an attached file, and refuses too many before it uploads them', async () => {
  hero.model.on('read this', [{ say: 'Got the file.' }]);
  const file = (name) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(`inside ${name}`) });
  const picker = page.locator('input[type=file]');
  await picker.setInputFiles(Array.from({ length: 11 }, (_, index) => file(`${index}.txt`)));
  await shows('may have 10 files', '.composer');
  await picker.setInputFiles([file('notes.txt'), file('other.txt')]);
  await click('Remove other.txt');
  await click('Terminal');
  await click('Conversation');
  await say('!status');
  await shows('takes no files', '.composer');

  await say('read this');
  await shows('Got the file.');
  const [, path] = /`([^`]*notes\.txt)`/.exec(lastPrompt());
  expect(readFileSync(path, 'utf8')).toBe('inside notes.txt');
  expect(lastPrompt()).not.toContain('other.txt');
});

it.each(['paste', 'drop'])('takes a file by %s', async (type) => {
  await field().evaluate((element, type) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File(['inside'], `${type}.txt`));
    const event = new Event(type, { bubbles: true, cancelable: true });
    element.dispatchEvent(Object.assign(event, { clipboardData: transfer, dataTransfer: transfer }));
  }, type);
  await say(`${type} it`);
  await shows(`You said: ${type} it`);
  expect(readFileSync(/`([^`]*\.txt)`/.exec(lastPrompt())[1], 'utf8')).toBe('inside');
});

it('takes the verbs of a thread, and links the sessions that one lists', async () => {
  await say('!get src/cart.ts');
  expect(await downloaded('Download cart.ts')).toContain('tax = 0.25');
  const long = 'a line of a large file\n'.repeat(200_000);
  writeFileSync(join(hero.repo, 'large.log'), long);
  await say('!get large.log');
  expect((await downloaded('Download large.log')) === long).toBe(true);
  rmSync(join(hero.repo, 'large.log'));
  await say('!title Tax <b>review</b>');
  await shows('Tax <b>review</b>', 'h1');
  await say('!sessions');
  const link = page.locator('.reply').getByRole('link', { name: 'Tax <b>review</b>' });
  expect(await link.getAttribute('href')).toBe(`/sessions/${id}`);
});

it('counts a question in words as needing a person, in the title of every page', async () => {
  // A question counts only once no input waits, and a model that takes no time can beat the prompt's receipt.
  const metrics = async () => (await fetch(new URL('/metrics', page.url()))).text();
  hero.model.on('which one', async () => {
    await until('the receipt', async () => (await metrics()).includes('hero_inputs_waiting 0'));
    return { say: 'Shall I use the blue one?' };
  });
  await say('which one');
  await hasState('needs you');
  await shows('Waiting for your answer');
  await page.goto('/audit');
  await eventually(() => page.title()).toBe('(1) Audit · Hero');
});

it('shows the changes after End, without what others did later', async () => {
  await hero.ask('end', { session: id });
  const { endedAt } = await hero.reaches(id, 'closed');
  // What changes within a second of the end still counts as the session's.
  await eventually(() => Date.now()).toBeGreaterThan(endedAt + 1100);
  writeFileSync(join(hero.repo, 'later.txt'), 'by someone else\n');
  await page.goto(`/sessions/${id}?tab=changes`);
  await shows('+export const tax = 0.25;', '.file');
  await lacks('later.txt');
  expect(await page.locator('button.number').count()).toBe(0);
  await say('!get later.txt');
  expect(await downloaded('Download later.txt')).toBe('by someone else\n');
  expect(await field().inputValue()).toBe('');
});
