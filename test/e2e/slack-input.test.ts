import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startHero } from '../support/hero.js';

let hero: Awaited<ReturnType<typeof startHero>>;
let thread: Awaited<ReturnType<typeof hero.open>>;

beforeAll(async () => {
  hero = await startHero();
  thread = await hero.open('shell app');
});
afterAll(async () => {
  await hero.close();
  expect(hero.slack.violations).toEqual([]);
});

const exists = (name) => existsSync(join(hero.repo, name));
const contents = (name) => exists(name) && readFileSync(join(hero.repo, name), 'utf8');
const toldTo = (user) =>
  hero.slack.ephemerals
    .filter((message) => message.user === user)
    .map(hero.slack.textOf)
    .join('\n');

let barriers = 0;
/** Resolves when all that was said before has been dealt with. */
async function caughtUp() {
  thread.say(`echo barrier-$((${++barriers}))`);
  await thread.sees(`barrier-${barriers}`);
}

it('undoes entities exactly once', async () => {
  thread.say("true &amp;&amp; echo '&amp;lt;' &gt; entities", { raw: true });
  await expect.poll(() => contents('entities')).toBe('&lt;\n');
});

it('undoes the link that Slack makes of a file name', async () => {
  writeFileSync(join(hero.repo, 'setup.py'), 'print("set up")\n');
  thread.say('cat <http://setup.py|setup.py>', { raw: true });
  await thread.sees('print("set up")');
});

it("undoes a phone's quotes and dashes", async () => {
  thread.say('git commit —amend -m “fix it” && git log -1 —format=%s > subject');
  await expect.poll(() => contents('subject')).toBe('fix it\n');
});

it('gives a running program each reply unchanged', async () => {
  thread.say('echo reading-$((1)); head -n 3 > lines');
  await thread.sees('reading-1');
  for (const line of ['SELECT 1;', ';', '-n x']) thread.say(line);
  await expect.poll(() => contents('lines')).toBe('SELECT 1;\n;\n-n x\n');
});

it('runs the code in a fence, and gives back emoji and style markers', async () => {
  thread.say('```bash\necho one > fenced\necho :smile: >> fenced\n```');
  thread.say('echo " 👍🏽 *b* _i_ " >> fenced');
  await expect.poll(() => contents('fenced')).toBe('one\n:smile:\n 👍🏽 *b* _i_ \n');
});

it('runs once what arrives as a message, a mention and a retry, and audits it under one trail', async () => {
  const message = thread.say(`<@${hero.slack.botUserId}> echo ran >> once`);
  hero.slack.redeliver(message);
  await caughtUp();
  expect(contents('once')).toBe('ran\n');

  const entries = (await hero.audit()).filter(
    ({ trail }) => trail === `slack:${message.channel}:${message.ts}`,
  );
  const kinds = entries.map((entry) => entry.event?.kind ?? entry.kind);
  expect(kinds.filter((kind) => /received|dispatched/.test(kind))).toEqual([
    'slack.received',
    'input.dispatched',
  ]);
});

it("runs no edit, no bot's message and nothing from a stranger", async () => {
  const message = thread.say('true');
  hero.slack.edit(message, 'touch by-edit');
  hero.slack.botSays({ thread: thread.card, text: 'touch by-bot' });
  thread.say('touch by-stranger', { user: 'USTRANGER' });
  await caughtUp();

  expect(['by-edit', 'by-bot', 'by-stranger'].filter(exists)).toEqual([]);
  await expect.poll(() => toldTo('USTRANGER')).toContain('HERO_ALLOWED_USERS');
  await expect.poll(() => toldTo('UOWNER')).toContain('edited message');
  expect(thread.text()).not.toContain('HERO_ALLOWED_USERS');
});

it('answers commands and their mistakes in the thread', async () => {
  thread.say('!status');
  await thread.sees('shell in app');
  thread.say('!nonsense');
  await thread.sees('There is no command');
  thread.say('!send echo “kept” > verbatim', { files: [{ name: 'notes.txt' }] });
  await thread.sees('notes.txt');
  await expect.poll(() => contents('verbatim')).toBe('“kept”\n');
});

it('joins a public channel to start there, and asks to be invited to a private one', async () => {
  const secret = hero.slack.createChannel({ name: 'secret', private: true, botIsMember: false });
  await hero.slack.slash({ channel: secret, text: 'start shell app' });
  await expect.poll(() => toldTo('UOWNER')).toContain('/invite');
  expect(await hero.sessions()).toHaveLength(1);

  const channel = hero.slack.createChannel({ name: 'open', botIsMember: false });
  const there = await hero.open('shell app', { channel });
  there.say('echo $((6 * 7))');
  await there.sees('42');
});

it('offers a choice of sessions, and takes a click on the card', async () => {
  const other = await hero.open('shell app');
  await hero.slack.slash({ text: 'pause' });
  await expect.poll(() => toldTo('UOWNER')).toContain('Name the session');
  await hero.slack.click({ message: hero.slack.ephemerals.at(-1), label: new RegExp(other.id) });
  await other.reaches('paused');
  expect((await hero.session(thread.id)).state).not.toBe('paused');

  await other.click('Resume');
  await other.reaches('ready', 'idle');
});
