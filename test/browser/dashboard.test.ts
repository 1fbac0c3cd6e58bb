import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { signIn } from '../dashboard/client.js';
import { startHero } from '../support/hero.js';
import { launchBrowser, userOf } from './browser.js';
import { openDashboard, PATIENCE_MS } from './chromium.js';

let hero;
let browser;
let page;
let trouble;
let link;
let shell;

beforeAll(async () => {
  [hero, browser] = await Promise.all([startHero(), launchBrowser()]);
  ({ page, trouble, link } = await openDashboard(browser, hero));
});
afterEach(() => expect(trouble).toEqual([]));
afterAll(async () => {
  await browser?.close();
  await hero?.close();
});

const conversation = () => page.getByRole('log');
const shows = (text, where = conversation()) =>
  expect.poll(() => where.innerText(), { timeout: PATIENCE_MS }).toMatch(text);
const click = (name) => page.getByRole('button', { name, exact: true }).click();
const follow = (name) => page.getByRole('link', { name, exact: true }).click();
const hasState = (state) => shows(state, page.locator('.title .badge'));

async function say(text) {
  await page.getByLabel('Message', { exact: true }).fill(text);
  await page.keyboard.press('Enter');
}

const { downloaded } = userOf(() => page);

it('tells a browser that is not signed in what to run', async () => {
  const stranger = await browser.newPage();
  await stranger.goto(link);
  await shows(/has been used[\s\S]*hero dashboard/, stranger.locator('.sign-in'));
  await stranger.close();
});

it("takes a newcomer from the empty page to a command's output, by keyboard", async () => {
  await page.getByText('Start your first session').waitFor();
  await page.locator('select:focus').waitFor();
  await page.keyboard.type('shell');
  await page.getByRole('button', { name: 'Start session' }).press('Enter');
  await page.locator('.composer textarea:focus').waitFor();
  shell = page.url().split('/').at(-1);

  await page.keyboard.type('echo marmalade-$((6*7)); false\n');
  await shows(/marmalade-42\s+Exit code 1/);
  await shows(/idle[\s\S]*running[\s\S]*creating/, page.locator('.timeline'));
  await say('!status');
  await shows(`${shell} is idle`, page.locator('.reply'));
});

it("lets the browser's cookie, which other ports get too, only list the sessions", async () => {
  const [{ name, value }] = await page.context().cookies();
  const client = await signIn(hero);
  const headers = { cookie: `${name}=${value}`, origin: client.origin };
  expect(await client.status('/api/sessions', headers)).toBe(200);
  for (const key of ['', `?key=${value}`]) {
    expect(await client.status(`/api/sessions/${shell}/raw${key}`, headers)).toBe(401);
    expect((await client.fetch(`/api/commands/help${key}`, { method: 'POST', headers })).status).toBe(401);
    expect(await client.socket(`/api/sessions/${shell}/terminal/control${key}`, headers)).toBe(401);
  }
  const key = await page.evaluate("localStorage.getItem('hero-key')");
  expect(await client.status(`/api/audit?key=${key}`, headers)).toBe(200);
  expect(await client.status(`/api/audit?key=${key}`, { cookie: `${name}=${key}` })).toBe(401);
});

it('gives a refused reply back, with the reason', async () => {
  await say('!nonsense');
  await shows('There is no command', page.getByRole('alert'));
  expect(await page.getByLabel('Message', { exact: true }).inputValue()).toBe('!nonsense');
});

it('holds input while paused, and revives a stopped session', async () => {
  await click('Pause');
  await hasState('paused');
  await say('echo held-$((1+1))');
  await shows('Waits until the session is resumed');
  await click('Resume');
  await shows('held-2');
  await click('Stop');
  await hasState('stopped');
  await say('echo back-$((1+2))');
  await shows('back-3');
});

it('shows the terminal, and types in it only after taking control', async () => {
  await click('Terminal');
  const frame = page.frameLocator('iframe');
  await shows('view only', frame.locator('.xterm-rows'));
  await frame.locator('.xterm-screen').click();
  await page.keyboard.type('echo viewer-$((2+2))\n');

  await frame.getByRole('button', { name: 'Take control' }).click();
  await frame.locator('.controlling').waitFor();
  await page.keyboard.type('echo size-$(stty size)\n');
  await shows('size-40 120', frame.locator('.xterm-rows'));
  await page.keyboard.press('Shift+Escape');
  await page.keyboard.press('Enter');
  await shows('View only', frame.getByRole('status'));

  await click('Conversation');
  await shows(/The terminal[\s\S]*size-40 120/);
  expect(await conversation().innerText()).not.toContain('viewer-');
});

it('downloads both transcripts', async () => {
  expect(await downloaded('Download the transcript')).toContain('marmalade-42\n[exit 1]');
  expect(await downloaded('Download raw output (unredacted)')).toContain('marmalade-42\r\n');
});

it('catches up after the daemon is killed, with nothing twice', async () => {
  await say('echo before-$((2+3)); until [ -e go ]; do sleep 0.1; done; echo after-$((3+3))');
  await shows('before-5');
  await hero.kill();
  await page.getByText('Hero is not answering').waitFor();
  writeFileSync(join(hero.repo, 'go'), '');
  await hero.restart();
  await shows('after-6');
  expect((await conversation().innerText()).match(/before-5|after-6/g)).toEqual(['before-5', 'after-6']);
  expect(await page.getByText('Hero is not answering').count()).toBe(0);
});

it('keeps a flood to a page of lines', async () => {
  await say('seq 200000');
  await shows(/199999\n200000/);
  await hasState('idle');
  expect((await conversation().innerText()).length).toBeLessThan(100_000);
});

it('finds a word, and leads to where it was said', async () => {
  await page.getByRole('heading', { level: 1 }).click();
  await page.keyboard.press('/');
  await page.locator('input:focus').fill('marmalade 42');
  await page.locator('.matches a').first().click();
  await shows('marmalade-42', page.locator('.found'));
});

it("follows one input's trail from Slack and back, filters, pages and exports the audit", async () => {
  const thread = await hero.open('shell app');
  thread.say('echo from-slack-$((4+4))');
  await thread.sees('from-slack-8');
  await page.goto(`/sessions/${thread.id}`);
  expect(await page.getByRole('link', { name: 'Open the Slack thread' }).getAttribute('href')).toContain(
    thread.card.channel,
  );
  await follow('Follow this input in the audit trail');
  await shows(
    /slack\.received[\s\S]*input\.dispatched[\s\S]*from-slack-8[\s\S]*slack\.sent/,
    page.locator('.audit'),
  );

  await follow('Audit');
  await shows('The chain is intact', page.locator('.chain'));
  await follow('Older');
  await follow('Newest');
  await page.getByRole('textbox', { name: 'Session' }).fill(` ${shell.toUpperCase()} `);
  await page.getByLabel('Kind').selectOption('command');
  await click('Filter');
  await shows(/verb=download[\s\S]*"control"[\s\S]*"view"[\s\S]*verb=pause/, page.locator('.audit'));
  const csv = await downloaded('Export CSV');
  expect(csv).toContain('verb=pause');
  expect(csv).not.toContain(thread.id);
});

it("renders an agent's Markdown, and nothing of it as markup", async () => {
  const hostile = [
    '<img src="/assets/icon.svg" onerror="window.ran = 1"><script>window.ran = 1</script>',
    `![chart](${hero.slack.env.SLACK_API_URL}pixel.png) [click](javascript:window.ran=1) <b>raw</b>`,
    '**Bold** and [docs](https://example.com/docs)',
    '| a | b |\n|---|---|\n| 1 | <i>2</i> |',
  ];
  hero.model.on('report', [{ run: 'cat README.md' }], [{ say: hostile.join('\n\n') }]);
  await follow('Sessions');
  await click('New session');
  await page.getByLabel('Runtime').selectOption('claude');
  await page.getByLabel('Profile').selectOption('host');
  await page.getByLabel('First prompt').fill('report <u>now</u>');
  await click('Start session');

  await shows(/<u>now<\/u>[\s\S]*1 step[\s\S]*<script>[\s\S]*\[image: chart\][\s\S]*<i>2<\/i>/);
  await hasState('idle');
  expect(await conversation().locator('img, script, b, i, u').count()).toBe(0);
  expect(await page.evaluate('window.ran')).toBeUndefined();
  expect(await page.locator('.markdown strong').innerText()).toBe('Bold');
  expect(await page.locator('.markdown a').allInnerTexts()).toEqual(['[image: chart]', 'docs']);

  expect(await conversation().innerText()).not.toContain('# App');
  await page.getByText('1 step').click();
  await shows('# App');
});

it('lists first the session that waits for an approval, and runs only what is allowed', async () => {
  hero.model.on('make two', [{ run: 'touch denied' }], [{ run: 'touch allowed' }], [{ say: 'One is made.' }]);
  await say('make two files');
  await shows('touch denied', page.locator('.request'));
  await hero.ask('start', { runtime: 'shell' });
  await follow('Sessions');
  const first = page.locator('.sessions tbody tr').first();
  await shows(/Waiting for an approval[\s\S]*needs you/, first);
  await first.click();

  await page.getByLabel('Reason to deny').fill('use the other name');
  await click('Deny');
  await shows('touch allowed', page.locator('.request'));
  await click('Allow');
  await shows(/Denied: use the other name[\s\S]*Allowed[\s\S]*One is made/);
  expect(['denied', 'allowed'].map((name) => existsSync(join(hero.repo, name)))).toEqual([false, true]);
});

it('shows the changes that !diff finds, and offers them as a file', async () => {
  writeFileSync(join(hero.repo, 'README.md'), '# App\n<b>more</b>\n');
  await say('!diff');
  await shows('+<b>more</b>', page.locator('.reply'));
  expect(await downloaded('Download changes.diff')).toContain('+<b>more</b>');
});

it('answers a question', async () => {
  const ask = [{ question: 'Which colour?', options: ['Red', 'Teal'] }];
  hero.model.on('ask me', [{ ask }], (request) => ({ say: `Got ${JSON.stringify(request.toolResults)}` }));
  await say('ask me');
  await click('Answer');
  await shows('Give an answer', page.getByRole('alert'));
  await page.getByRole('radio', { name: 'Teal' }).check();
  await click('Answer');
  await shows(/Answered: Teal[\s\S]*Got .*Teal/);
});

it('takes feedback on a plan, and then allows the next', async () => {
  const enter = { tool: { name: 'EnterPlanMode', input: {} } };
  hero.model.on('plan it', enter, { plan: '# Big plan' }, { plan: '# Small plan' }, { say: 'Under way.' });
  await say('plan it');
  await shows('Big plan', page.locator('.request .markdown'));
  await page.getByLabel('Reason to deny').fill('smaller');
  await click('Deny');
  await shows('Small plan', page.locator('.request .markdown'));
  await click('Allow');
  await shows(/Sent back: smaller[\s\S]*Approved[\s\S]*Under way/);
  await hasState('idle');
});

it("shows a dialog of the terminal, and closes it with the card's keys", async () => {
  await click('Terminal');
  const frame = page.frameLocator('iframe');
  await frame.getByRole('button', { name: 'Take control' }).click();
  await frame.locator('.controlling').waitFor();
  await page.keyboard.type('/cost ');
  await shows('/cost', frame.locator('.xterm-rows'));
  await page.keyboard.press('Enter');
  await click('Conversation');
  await shows('Usage', page.locator('.request .screen'));
  await click('Escape');
  await page.locator('.request').waitFor({ state: 'detached' });
});

it('fits every page on a phone, in the dark', async () => {
  const options = { viewport: { width: 360, height: 740 }, colorScheme: 'dark' };
  const phone = await openDashboard(browser, hero, options);
  const pages = {
    '/': '.sessions',
    [new URL(page.url()).pathname]: '.markdown',
    '/search?q=marmalade': '.matches',
    '/audit': '.audit',
    '/doctor': '.findings',
  };
  for (const [path, content] of Object.entries(pages)) {
    await phone.page.goto(path);
    await phone.page.locator(content).first().waitFor();
    expect([path, await phone.page.evaluate('document.documentElement.scrollWidth')]).toEqual([path, 360]);
  }
  await shows(/dashboard\s+It listens/, phone.page.locator('.findings'));

  const background = () => phone.page.evaluate('getComputedStyle(document.body).backgroundColor');
  expect(await background()).toBe('rgb(17, 19, 23)');
  await phone.page.getByLabel('Switch light and dark').click();
  expect(await background()).toBe('rgb(247, 247, 248)');
  expect(phone.trouble).toEqual([]);
  await phone.page.close();
});

it('starts a session in its own worktree', async () => {
  await follow('Sessions');
  await click('New session');
  await page.getByLabel('Runtime').selectOption('shell');
  await page.getByLabel('In its own worktree').check();
  await page.getByLabel('First command').fill('git branch --show-current');
  await click('Start session');
  await shows(/hero\/\w+/);
});

it("denies a host from its card, and shows a screenshot of the session's server", async () => {
  await say('curl -sf http://unlisted.test/; echo status-$?');
  await shows('Reach unlisted.test', page.locator('main'));
  await click('Deny');
  await shows('status-22');

  await say(
    `node -e "http.createServer((_, page) => page.end('Checkout')).listen(3000, () => console.log(6 * 7))"`,
  );
  await shows(/^42$/m);
  await say('!screenshot 3000 --desktop');
  const picture = page.getByRole('img', { name: 'localhost:3000/' });
  await expect
    .poll(() => picture.evaluate((image) => image.naturalWidth), { timeout: PATIENCE_MS })
    .toBe(1280);
});

it('ends a session only after asking, and signs out', async () => {
  await page.goto(`/sessions/${shell}`);
  page.once('dialog', (dialog) => dialog.dismiss());
  await click('End');
  expect((await hero.session(shell)).endedAt).toBeUndefined();
  page.once('dialog', (dialog) => dialog.accept());
  await click('End');
  await hasState('ended');

  await click('Sign out');
  await page.getByText('Sign in to Hero').waitFor();
  expect((await page.request.get('/api/sessions')).status()).toBe(401);
});
