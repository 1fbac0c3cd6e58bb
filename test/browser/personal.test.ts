import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { fakeAccount } from '../personal/fake-account.js';
import { becomes } from '../personal/personal-rig.js';
import { startHero } from '../support/hero.js';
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
