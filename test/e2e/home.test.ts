import { afterAll, beforeAll, expect, it } from 'vitest';
import { startHero, threadOf } from '../support/hero.js';
import { until } from '../support/until.js';

let hero;
let slack;

const homeText = (user) => (slack.homeOf(user) ? slack.textOf(slack.homeOf(user)) : '');
const press = (label, user = 'UOWNER') => slack.click({ view: slack.homeOf(user), label, user });

async function openForm(user) {
  const before = slack.views.length;
  await press('New session', user);
  await until('the form', () => slack.views.length > before);
}

beforeAll(async () => {
  hero = await startHero({ env: { HERO_MAX_SESSIONS: '3' } });
  ({ slack } = hero);
});

afterAll(async () => {
  await hero.close();
  expect(slack.violations).toEqual([]);
});

it("starts a session from the form, in the user's direct messages, and keeps the form open on an error", async () => {
  slack.openHome('UMEMBER');
  await expect.poll(() => homeText('UMEMBER')).toContain('You have no sessions');
  await openForm('UMEMBER');
  const values = (prompt) => ({ Repo: 'app', Runtime: 'shell', 'First prompt': prompt });
  const secret = ['ghp', 'a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8'].join('_');
  expect((await slack.submitView({ values: values(secret) })).errors.prompt).toContain('credential');

  await slack.submitView({ values: values('echo form-$((1+1))') });
  const card = await until('the card', () => slack.messages(slack.dm('UMEMBER'))[0]);
  const [{ id, owner }] = await hero.sessions();
  expect(owner).toBe('UMEMBER');
  await threadOf(hero, id, card).sees('form-2');
  await expect
    .poll(() => JSON.stringify(slack.homeOf('UMEMBER')))
    .toContain(`https://hero-test.slack.com/archives/${card.channel}/p${card.ts.replace('.', '')}`);
});

it('lists only my sessions, those that need me first, and stays current across a restart', async () => {
  const [theirs] = await hero.sessions();
  const waiting = await hero.open('shell app');
  const quiet = await hero.open('shell app');
  slack.openHome();
  await expect.poll(() => homeText('UOWNER')).toMatch(new RegExp(`Live.*${quiet.id}.*${waiting.id}`, 's'));
  expect(homeText('UOWNER')).not.toContain(theirs.id);

  await hero.restart();
  // Input that arrives late asks before it runs.
  waiting.say('echo late', { ageSeconds: 3600 });
  await expect
    .poll(() => homeText('UOWNER'))
    .toMatch(new RegExp(`Needs you.*an approval.*${waiting.id}.*Live.*${quiet.id}`, 's'));
  await waiting.click('Deny');
  await expect.poll(() => homeText('UOWNER')).not.toContain('Needs you');

  await press('Stop');
  await expect.poll(() => homeText('UOWNER')).toMatch(new RegExp(`Stopped.*${quiet.id}`, 's'));
});

it('says on the tab why a button did nothing', async () => {
  await hero.open('shell app');
  await press('Resume');
  await expect.poll(() => homeText('UOWNER')).toContain('limit of 3 live sessions');
});

it('shows an unlisted user only how to get access', async () => {
  slack.openHome('USTRANGER');
  await expect.poll(() => homeText('USTRANGER')).toContain('HERO_ALLOWED_USERS');
  expect(slack.homeOf('USTRANGER').blocks).toHaveLength(1);
});
