import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { signIn } from '../dashboard/client.js';
import { fakeAccount } from '../personal/fake-account.js';
import { becomes } from '../personal/personal-rig.js';
import { startHero } from '../support/hero.js';
import { userOf, violationsOf } from './browser.js';
import { launchChromium, openDashboard } from './chromium.js';

const TOML = '# Mine.\n[defaults]\nworktree   = false # why not\n';
const account = fakeAccount();
let hero;
let browser;
let page;
let trouble;

beforeAll(async () => {
  [hero, browser] = await Promise.all([startHero({ slack: false, toml: TOML }), launchChromium()]);
  ({ page, trouble } = await openDashboard(browser, hero));
  await page.getByRole('link', { name: 'Personal', exact: true }).click();
});
afterEach(() => expect(trouble).toEqual([]));
afterAll(async () => {
  await browser?.close();
  await hero?.close();
  account.close();
});

const click = (name) => page.getByRole('button', { name, exact: true }).click();
const { eventually, follow, shows } = userOf(() => page);
const toml = () => readFileSync(join(hero.cwd, 'hero.toml'), 'utf8');

it('refuses a bad value, then turns the channel on and leaves the rest of the file alone', async () => {
  await page.getByLabel('Backend command').fill(account.command);
  await page.locator('[name=response_mode]').selectOption('ask-to-send');
  await page.getByLabel('Seconds between polls').fill('1');
  await click('Turn on');
  await page.getByRole('alert').getByText('from 5').waitFor();
  expect(toml()).toBe(TOML);

  await page.getByLabel('Seconds between polls').fill('5');
  await click('Turn on');
  await page.getByText('No messages yet').waitFor();
  expect(toml().startsWith(`${TOML}\n[personal]\n`)).toBe(true);
  const saved = (await hero.audit('--kind', 'command')).at(-1);
  expect(saved.event).toMatchObject({
    verb: 'personal-settings',
    input: { changes: { mcp_command: account.command } },
  });
});

it('sends a reworded reply, discards another, and shows a failed turn', async () => {
  await account.swept();
  hero.model.on('port', [{ say: 'Port 80.' }]);
  hero.model.on('break', [{ fail: 400 }]);
  const [ann, bob] = ['UANN', 'UBOB'].map((user) => account.say(user, 'which &lt;b&gt;port&lt;/b&gt;?'));
  await becomes(hero, account.say('UCAT', 'break'), 'failed');
  await page.getByRole('list', { name: 'Messages' }).getByText('failed', { exact: true }).waitFor();

  const reply = (user) => page.getByRole('group', { name: `Reply to ${user}` });
  await reply('UANN').getByText('which <b>port</b>?').waitFor();
  await reply('UBOB').getByRole('button', { name: 'Discard' }).click();
  await becomes(hero, bob, 'declined');
  await reply('UANN').getByLabel('Your reply').fill('Port 8080.');
  await reply('UANN').getByRole('button', { name: 'Send' }).click();
  await becomes(hero, ann, 'sent');
  expect([...account.sent(ann), ...account.sent(bob)]).toMatchObject([
    { text: expect.stringMatching(/^Port 8080\./) },
  ]);
});

it('counts waiting replies, keeps a reworded one, and sends one for a double click', async () => {
  const messages = ['UDAN', 'UEVE'].map((user) => account.say(user, 'which port?'));
  await Promise.all(messages.map((message) => becomes(hero, message, 'asking')));
  const replies = page.getByLabel('Your reply');
  await eventually(() => replies.count()).toBe(2);
  await replies.first().fill('Port 443.');
  await follow('Sessions');
  await eventually(() => page.title()).toBe('(2) Sessions · Hero');
  await follow('2 personal replies wait');
  expect(await replies.first().inputValue()).toBe('Port 443.');
  expect(await violationsOf(page)).toEqual([]);

  // The second click comes when the next reply stands where the first one did.
  const send = page.getByRole('button', { name: 'Send', exact: true }).first();
  await send.click();
  await page.waitForFunction(() => document.querySelectorAll('textarea').length === 1);
  expect(await send.isDisabled()).toBe(true);
  await eventually(() => send.isEnabled()).toBe(true);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await eventually(() => messages.flatMap(account.sent)).toMatchObject([
    { text: expect.stringMatching(/^Port 443\./) },
  ]);
  const confirmed = (await hero.audit('--kind', 'command')).filter(
    ({ event }) => event.input?.text === 'Port 80.',
  );
  expect([confirmed, await replies.count()]).toEqual([[], 1]);
});

it('says Saved only of what is in force, and names a mode that another overrides', async () => {
  await page.locator('[name=dm_response_mode]').selectOption('ask-to-send');
  await page.locator('[name=response_mode]').selectOption('observe');
  await shows('does not apply to direct messages');
  await click('Save');
  await shows('Saved to');
  const { values } = await page.evaluate(async () =>
    (await fetch(`/api/personal?key=${localStorage['hero-key']}`)).json(),
  );
  expect(values).toMatchObject({ response_mode: 'observe', dm_response_mode: 'ask-to-send' });
  await shows('direct messages get ask-to-send', '.in-force');

  await page.locator('[name=dm_response_mode]').selectOption('The same');
  await click('Save');
  await shows('direct messages get observe', '.in-force');
});

it('does not save a command over the secret that the page hides in it', async () => {
  const changes = { mcp_command: 'backend --token [redacted] --verbose' };
  const client = await signIn(hero);
  const { error } = await client.post('/api/commands/personal-settings', { input: { changes } });
  expect(error.message).toContain('would lose the secret');
});

it('neither offers nor takes Send while the channel is off', async () => {
  writeFileSync(join(hero.cwd, 'hero.toml'), TOML);
  await shows('The channel is off');
  expect(await page.getByRole('button', { name: 'Send', exact: true }).count()).toBe(0);
  const client = await signIn(hero);
  const [{ code }] = (await client.get('/api/personal')).asking;
  const { error } = await client.post('/api/commands/confirm-send', { input: { code, send: true } });
  expect(error.message).toContain('is off');
});
