// Nothing is sent that the user did not mean, and nothing that they typed is lost.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { startHero } from '../support/hero.js';
import { launchBrowser, userOf, violationsOf } from './browser.js';
import { openDashboard } from './chromium.js';

let hero;
let browser;
let page;
let trouble;
const { button, click, eventually, field, hasState, isInView, lacks, say, shows } = userOf(() => page);
const ran = () => (existsSync(join(hero.repo, 'ran')) ? readFileSync(join(hero.repo, 'ran'), 'utf8') : '');

beforeAll(async () => {
  [hero, browser] = await Promise.all([
    startHero({ slack: false, env: { HERO_PROFILE: 'host' } }),
    launchBrowser(),
  ]);
  ({ page, trouble } = await openDashboard(browser, hero));
});
afterEach(() => expect(trouble).toEqual([]));
afterAll(async () => {
  await browser?.close();
  await hero?.close();
});

async function open(runtime) {
  const { id } = (await hero.ask('start', { runtime })).data;
  await hero.reaches(id, 'ready');
  await page.goto(`/sessions/${id}`);
  return id;
}

/** The page's next POST fails, after it has reached Hero or before. */
function loseNext({ arrives }) {
  return page.evaluate((arrives) => {
    const { fetch } = window;
    window.fetch = async (url, options) => {
      if (options?.method !== 'POST') return fetch(url, options);
      window.fetch = fetch;
      if (arrives) await fetch(url, options);
      throw new TypeError('The connection was lost.');
    };
  }, arrives);
}

async function visitTerminal() {
  await click('Terminal');
  await page.locator('iframe').waitFor();
  await click('Conversation');
}

describe('in a shell', () => {
  let id;
  beforeAll(async () => {
    id = await open('shell');
  });

  it('keeps what a frozen daemon did not answer in view and in order, and runs each once', async () => {
    await field().waitFor();
    hero.process.kill('SIGSTOP');
    await say('echo first >> ran');
    await say('echo second >> ran');
    await shows(/first[\s\S]*Sending[\s\S]*second[\s\S]*Waits for the one above/, '.pending');
    await hero.restart();
    await shows(/first[\s\S]*No answer came[\s\S]*second[\s\S]*Waits for the one above/, '.pending');
    expect([ran(), await field().inputValue()]).toEqual(['', '']);
    expect(await violationsOf(page)).toEqual([]);

    await click('Send again');
    await eventually(ran).toBe('first\nsecond\n');
    await page.locator('.pending').waitFor({ state: 'detached' });
  });

  it('runs a command once whose answer was lost, though it is sent again after a visit to another tab', async () => {
    await loseNext({ arrives: true });
    await say('echo third >> ran');
    await eventually(ran).toContain('third');
    await visitTerminal();
    await say('echo third >> ran');
    await say('echo fourth >> ran');
    await eventually(ran).toBe('first\nsecond\nthird\nfourth\n');
  });

  it('holds a later command when the one before it is discarded', async () => {
    await loseNext({ arrives: false });
    await say('cd elsewhere');
    await say('echo fifth >> ran');
    await button('Discard').first().click();
    await shows('Held', '.pending');
    await click('Edit');
    expect([await field().inputValue(), ran().includes('fifth')]).toEqual(['echo fifth >> ran', false]);
    expect(await page.evaluate('JSON.stringify(sessionStorage)')).not.toContain('fifth');
  });

  it('runs a command again that is typed anew behind one with no answer', async () => {
    await loseNext({ arrives: false });
    await say('echo again >> repeated');
    await say('echo between >> repeated');
    await say('echo again >> repeated');
    await click('Send again');
    await eventually(
      () => existsSync(join(hero.repo, 'repeated')) && readFileSync(join(hero.repo, 'repeated'), 'utf8'),
    ).toBe('again\nbetween\nagain\n');
  });

  it('takes a double click on Pause for one, and drops what was said of the pause when it ends', async () => {
    await hasState('idle');
    await click('Pause');
    await hasState('paused');
    // On a busy machine, a browser may take two real clicks for separate ones.
    await button('Resume').evaluate((resume) =>
      resume.dispatchEvent(new MouseEvent('click', { detail: 2, bubbles: true, cancelable: true })),
    );
    await say('!key Enter');
    await shows('The session is paused', '.composer');
    await shows('Replies wait until');
    expect((await hero.audit('--kind', 'command')).map(({ event }) => event.verb)).not.toContain('resume');
    await hero.ask('resume', { session: id });
    await lacks(/is paused|Replies wait until/);
  });

  it('pauses again after a pause whose answer was lost, and a resume', async () => {
    await hasState('idle');
    await loseNext({ arrives: true });
    for (const round of [1, 2]) {
      await click('Pause');
      await hasState('paused');
      await click('Resume');
      await hasState('idle');
      const pauses = (await hero.audit('--kind', 'command')).filter(({ event }) => event.verb === 'pause');
      expect(pauses).toHaveLength(1 + round);
    }
  });

  it('leads from a refused password to the terminal', async () => {
    await say('read -s -p "Password: " word; echo "took ${#word}"');
    await shows(/^Password:/m, '.draft');
    await say('open-sesame');
    await click('Open the terminal');
    const frame = page.frameLocator('iframe');
    await click('Take control', frame);
    await frame.locator('.controlling').waitFor();
    await page.keyboard.type('four\n');
    await click('Conversation');
    await shows('took 4');
    await lacks(/open-sesame|Open the terminal/);
  });

  it('starts one session when the answer to the form was lost, and keeps the form meanwhile', async () => {
    await page.getByRole('link', { name: 'Sessions', exact: true }).click();
    await click('New session');
    await page.getByLabel('Runtime').selectOption('shell');
    await page.getByLabel('First command').fill('echo started');
    await shows(`This checkout is in use by ${id}`);
    await loseNext({ arrives: true });
    await click('Start session');
    await shows('Hero did not answer');
    await page.getByRole('link', { name: 'Search', exact: true }).click();
    await page.goBack();
    await page.reload();
    await click('Start session');
    await shows('echo started', '.conversation');
    expect(await hero.sessions()).toHaveLength(2);
  });
});

describe('with an agent', () => {
  const results = (request) => ({ say: `Got ${JSON.stringify(request.toolResults)}` });
  const scroll = (top) => page.getByRole('log').evaluate((log, top) => log.scrollTo(0, top), top);
  beforeAll(() => open('claude').then(() => undefined));

  it('sends an option together with a note, both kept over a change of tab, and then takes a typed slash', async () => {
    hero.model.on(
      'ask me',
      [{ ask: [{ question: 'Which database?', options: ['SQLite', 'Postgres'] }] }],
      results,
    );
    await say('ask me');
    await page.getByLabel('Another answer').fill('MySQL');
    await page.keyboard.press('Enter');
    await page.getByRole('radio', { name: 'SQLite' }).check();
    await visitTerminal();
    await shows('Sends: SQLite, MySQL', '.request');
    expect(await violationsOf(page)).toEqual([]);
    await click('Answer');
    await shows(/Got .*SQLite, MySQL/);
    await page.keyboard.type('/tmp');
    expect(await field().inputValue()).toBe('/tmp');
  });

  it('opens a long plan at its start, and keeps a reason over a reload', async () => {
    const plan = `# The long plan\n\n${Array.from({ length: 80 }, (_, step) => `Step ${step}.`).join('\n\n')}`;
    hero.model.on(
      'plan it',
      { tool: { name: 'EnterPlanMode', input: {} } },
      { plan },
      { plan: plan.replace('long', 'next') },
      { say: plan },
    );
    await say('plan it');
    await eventually(() => isInView(page.locator('.request').getByText('The long plan'))).toBe(true);
    await page.getByLabel('Reason to deny').fill('fewer steps');
    await page.reload();
    await click('Deny');
    await eventually(() => isInView(page.locator('.request').getByText('The next plan'))).toBe(true);
    await click('Allow');
    await shows(/Sent back: fewer steps[\s\S]*Step 79/);
    await hasState('idle');
  });

  it('brings a new approval into view after a message that was sent while scrolled up', async () => {
    hero.model.on('make it', [{ run: 'git init -q made' }], results);
    await scroll(0);
    await button('Go to the latest').waitFor();
    await say('make it');
    await eventually(() => isInView(button('Allow'))).toBe(true);
    await say('use another folder');
    await shows('takes the 1 waiting message along', '.request');
    await scroll(0);
    await click('Go to what needs you');
    await eventually(() => isInView(button('Deny'))).toBe(true);
    await click('Deny');
    await shows(/Got .*use another folder/);
  });
});
