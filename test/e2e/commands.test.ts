import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startHero } from '../support/hero.js';
import { gate } from '../support/model/index.js';
import { until } from '../support/until.js';
import { toldTo } from './agent-thread.js';

let hero: Awaited<ReturnType<typeof startHero>>;

beforeAll(async () => {
  hero = await startHero();
});
afterAll(async () => {
  await hero.close();
  expect(hero.slack.violations).toEqual([]);
});

/** Resolves with the private answer to `/hero <text>`. */
async function slash(text, options = {}, { slack } = hero) {
  const before = slack.ephemerals.length;
  await slack.slash({ text, ...options });
  return slack.textOf(await until(`an answer to /hero ${text}`, () => slack.ephemerals[before]));
}

/** Sends a reply, and waits for something new in the thread that matches. */
async function answers(thread, text, wanted, options = {}) {
  const { ts } = thread.say(text, options);
  const later = () => thread.replies().filter((message) => message.ts > ts);
  await expect.poll(() => later().map(hero.slack.textOf).join('\n')).toMatch(wanted);
}

const cardOf = (thread) => () => hero.slack.textOf(thread.card);

const RUNTIMES = [
  {
    runtime: 'shell',
    echo: (word) => [`echo ${word}-$((1))`, `${word}-1`],
    literal: ['!send ! echo “as typed”', '“as typed”'],
    async beBusy(thread) {
      await answers(thread, 'echo busy-$((1)); sleep 600', 'busy-1');
    },
  },
  {
    runtime: 'claude',
    echo: (word) => [word, `You said: ${word}`],
    literal: ['!send !echo “as typed”', /You said: .*!echo “as typed”/],
    async beBusy(thread) {
      const held = gate();
      onTestFinished(() => held.open());
      hero.model.on('think hard', { stream: ['Thinking.\n', 'Still.\n'], gate: held });
      thread.say('think hard');
      await held.reached;
    },
  },
];

describe.each(RUNTIMES)('a $runtime session', ({ runtime, echo, literal, beBusy }) => {
  it('takes every command in its thread', async () => {
    const thread = await hero.open(`${runtime} app`);
    await answers(thread, ...echo('hello'));
    await thread.reaches('idle');

    await answers(thread, '!status', new RegExp(`is idle.*\n${runtime} in app on \`main\``));
    await answers(thread, '!inspect', 'Nothing is stuck');
    thread.say('!sessions');
    await expect.poll(() => toldTo(hero, 'UOWNER')).toContain(`${thread.id} · ${runtime} · app · idle`);
    await answers(thread, '!doctor', '✓ Slack connection');
    await answers(thread, '!help', '`!interrupt`');
    await answers(thread, '!screen', echo('hello')[1]);
    await answers(thread, ...literal);
    await thread.reaches('idle');

    await answers(thread, '!key 7 8 9', 'Pressed `7` `8` `9`');
    await expect.poll(async () => (await hero.ask('screen', { session: thread.id })).block).toContain('789');
    await answers(thread, '!key C-u', 'Pressed');

    await answers(thread, '!interrupt', 'Nothing is running');
    await beBusy(thread);
    thread.say('!interrupt');
    await thread.sees('Interrupted');

    await answers(thread, '!pause', 'Paused');
    await answers(thread, echo('waited')[0], 'your message is held');
    expect(thread.text()).not.toContain(echo('waited')[1]);
    await answers(thread, '!resume', echo('waited')[1]);

    await answers(thread, '!stop', 'Stopped');
    await expect.poll(thread.pane).toBeUndefined();
    await answers(thread, ...echo('revived'));

    await answers(thread, '!end', 'This session has ended');
    await answers(thread, echo('late')[0], 'Start a new one');
    expect(await thread.pane()).toBeUndefined();
    expect(thread.replies().flatMap(hero.slack.pings)).toEqual([]);
  });

  it('takes every slash command, as the only session in its channel, and keeps its card current', async () => {
    const channel = hero.slack.createChannel({ name: runtime, botIsMember: true });
    const thread = await hero.open(`${runtime} app`, { channel });
    const here = (text) => slash(text, { channel });

    expect(await here('status')).toContain(`\`${thread.id}\` is ready`);
    expect(await here('inspect')).toContain(`hero attach ${thread.id}`);
    expect(await here('sessions')).toContain(`${thread.id} · ${runtime} · app · ready`);

    expect(await here('pause')).toContain('Paused');
    await expect.poll(cardOf(thread)).toContain('*paused*');
    expect(await here('resume')).toContain('Resumed');
    await answers(thread, ...echo('resumed'));

    expect(await here('stop')).toContain('Stopped');
    await expect.poll(cardOf(thread)).toContain('*stopped*');
    expect(await here('resume')).toContain('Resumed');
    await expect.poll(cardOf(thread)).toContain('*idle*');

    expect(await slash(`END ${thread.id.toUpperCase()}`)).toContain(`Ended \`${thread.id}\``);
    await expect.poll(cardOf(thread)).toContain('This session has ended');
    expect(hero.slack.buttonsOf(thread.card)).toEqual([]);
    expect(hero.slack.messages(channel)).toHaveLength(1);
  });
});

it('answers help and doctor with no session', async () => {
  expect(await slash('')).toBe(await slash('help'));
  expect(await slash('help')).toMatch(/`\/hero start .*Repos: app\./s);
  expect(await slash('doctor')).toContain('✓ tmux');
  expect(await slash('status', { user: 'UMEMBER' })).toContain('You have no session');
});

it.each([
  ['start app', 'The runtime comes before the repo, as in `start claude app`'],
  ['start fish app', 'There is no runtime `fish`. Choose from'],
  ['start shell nowhere', '`nowhere` is not an allowed repo. Choose from `app`'],
  ['start shell app --fast', 'There is no flag `--fast`. Usage: `/hero start'],
  ['status zzzzzz', 'There is no session `zzzzzz`'],
  ['launch', '`/hero help` lists them'],
])('says what is wrong with /hero %s', async (text, words) => {
  expect(await slash(text)).toContain(words);
});

it('offers a shell only what a shell can do, and calls nobody over a typo', async () => {
  const thread = await hero.open('shell app');
  await answers(thread, '!help', '`!screen`');
  expect(thread.text()).not.toContain('!compact');
  await answers(thread, '!compact', '`!compact` is for agents');
  await answers(thread, '!key', 'Usage: `!key <keys...>`');
  expect(thread.replies().flatMap(hero.slack.pings)).toEqual([]);
});

it('calls a command that `!stop` cuts short interrupted', async () => {
  const thread = await hero.open('shell app');
  await answers(thread, 'echo busy-$((1)); sleep 600', 'busy-1');
  await answers(thread, '!stop', 'Stopped');
  await thread.sees('Interrupted');
});

it("picks the caller's own session in the channel, and offers a choice between several", async () => {
  const channel = hero.slack.createChannel({ name: 'several', botIsMember: true });
  const theirs = await hero.open('shell app', { channel, user: 'UMEMBER' });
  const first = await hero.open('shell app', { channel });
  expect(await slash('status', { channel })).toContain(first.id);
  expect(await slash('status', { channel, user: 'UMEMBER' })).toContain(theirs.id);

  const second = await hero.open('shell app', { channel });
  await slash('stop', { channel });
  const choice = hero.slack.ephemerals.at(-1);
  const offered = hero.slack.buttonsOf(choice).map((label) => label.split(' ')[0]);
  expect(offered.sort()).toEqual([first.id, second.id].sort());
  await hero.slack.click({ message: choice, label: new RegExp(first.id) });
  await first.reaches('closed');
  expect((await hero.session(second.id)).state).toBe('ready');
});

describe('the allowlists', () => {
  it("keep a stranger from everything, and a member from another's session", async () => {
    const thread = await hero.open('shell app');
    const before = (await hero.sessions()).length;
    for (const text of ['start shell app', 'sessions', 'doctor', `stop ${thread.id}`]) {
      expect(await slash(text, { user: 'USTRANGER' })).toContain('HERO_ALLOWED_USERS');
    }
    expect(await slash(`stop ${thread.id}`, { user: 'UMEMBER' })).toMatch(/owner/);
    thread.say('touch by-member', { user: 'UMEMBER' });
    await answers(thread, 'echo still-$((1))', 'still-1');

    expect(existsSync(join(hero.repo, 'by-member'))).toBe(false);
    expect(await hero.sessions()).toHaveLength(before);
    const refused = (await hero.audit()).filter(
      ({ kind, actor }) => kind === 'command.refused' && actor.id === 'USTRANGER',
    );
    expect(refused.map(({ event }) => event.verb)).toEqual(['start', 'sessions', 'doctor', 'stop']);
  });

  it('go by where a path really leads', async () => {
    mkdirSync(join(hero.root, 'outside'));
    symlinkSync(join(hero.root, 'outside'), join(hero.repo, 'way-out'));
    symlinkSync(hero.repo, join(hero.root, 'way-in'));
    expect(await slash(`start shell ${hero.repo}/way-out`)).toContain('not an allowed repo');
    expect(await slash(`start shell ${hero.repo}/../outside`)).toContain('not an allowed repo');
    expect(await slash(`start shell ${hero.root}/way-in`)).toContain('shell in app');
  });

  it('allow nobody when the list of users is empty', async () => {
    const closed = await startHero({ env: { HERO_ALLOWED_USERS: '' } });
    onTestFinished(() => closed.close());
    expect(await slash('start shell app', {}, closed)).toContain('HERO_ALLOWED_USERS');
    expect(await closed.sessions()).toEqual([]);
    expect(closed.slack.messages()).toEqual([]);
  });
});
