import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DUMMY_TOKENS, dummyPrivateKey, noise } from '../support/dummy-secrets.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

const PASSED = noise(150, 'passed');
let hero;
beforeAll(async () => {
  hero = await startHero({
    env: { HERO_PASS_ENV: 'DEPLOY', DEPLOY: PASSED },
    toml: '[defaults]\nstreaming_mode = "live"\n',
  });
});
afterAll(() => hero.close());

async function open(words, options) {
  const thread = await hero.open(words, options);
  onTestFinished(() => hero.ask('end', { session: thread.id }));
  return thread;
}

const everythingSent = () =>
  JSON.stringify(hero.slack.calls.map(({ args }) => args)) + hero.slack.files.map(({ content }) => content);
const refusals = async (thread, user) =>
  (await hero.audit('--session', thread.id, '--kind', 'command.refused', '--user', user)).map(
    ({ event }) => event.verb,
  );

describe('guards', () => {
  test('a credential is neither delivered nor stored, and the user is told to rotate it', async () => {
    const thread = await open('shell app');
    const token = `ghp_${noise(36, 'typed')}`;
    thread.say(`echo ${token} > leaked.txt`);
    await thread.sees('Rotate the credential');
    const { ack, replies } = await hero.slack.slash({ text: `start claude app use ${token}` });
    await until('the refusal', () => JSON.stringify([ack, replies]).includes('Rotate the credential'));
    expect(await hero.cli('send', thread.id, token)).toMatchObject({ code: 1 });

    thread.say('echo Fix the password reset form');
    await thread.sees('Fix the password reset form');
    expect(existsSync(join(hero.repo, 'leaked.txt'))).toBe(false);
    for (const file of [hero.paths.database, `${hero.paths.database}-wal`])
      expect(readFileSync(file).includes(token)).toBe(false);
    expect(hero.log).not.toContain(token);
  });

  test('a destructive command waits for a click, and later replies wait behind it', async () => {
    const thread = await open('shell app');
    // A function of that name takes the call, so the real program is never run.
    thread.say('mkfs() { echo "called $1"; }; echo defined');
    await thread.click('Allow');
    await thread.sees(/^defined$/m);
    thread.say('mkfs denied.img');
    thread.say('rm -rf node_modules; echo next-$((1))');
    await thread.sees('mkfs denied.img');
    await thread.click('Deny');
    await thread.sees('next-1');
    thread.say('mkfs allowed.img');
    await thread.sees('mkfs allowed.img');
    await thread.click('Allow');
    await thread.sees('called allowed.img');
    expect(thread.text()).not.toContain('called denied.img');
  });

  test('nothing is typed into a password prompt', async () => {
    const thread = await open('shell app');
    thread.say('read -s -p "Password: " p; echo "got $p"');
    await thread.sees('Password:');
    thread.say('hunter-two');
    await thread.sees(/hero attach/);
    thread.say('!interrupt');
    await thread.reaches('idle');
    expect(thread.text()).not.toContain('got hunter');
    expect(JSON.stringify(await hero.audit('--session', thread.id))).not.toContain('hunter-two');
    expect(await hero.cli('audit', 'verify')).toMatchObject({ code: 0 });
  });

  test('too long an input is refused in words', async () => {
    const { id } = await open('shell app');
    await expect(hero.ask('send', { session: id, text: 'x'.repeat(100_001) })).rejects.toThrow(
      'Put it in a file',
    );
  });
});

test('secrets that a session prints reach neither Slack, the log nor the audit trail', async () => {
  const key = dummyPrivateKey();
  writeFileSync(join(hero.repo, 'key.pem'), key);
  writeFileSync(join(hero.repo, 'tokens.txt'), `${Object.values(DUMMY_TOKENS).join('\n')}\n`);
  const thread = await open('shell app');
  thread.say(
    'printf "start %s" "${DEPLOY:0:60}"; until [ -e more ]; do sleep 0.05; done; echo "${DEPLOY:60}"; echo "$DEPLOY" | fold -w 50',
  );
  await thread.sees('start');
  writeFileSync(join(hero.repo, 'more'), '');
  await thread.reaches('idle');
  thread.say(
    'cat tokens.txt; seq 40; while read -r line; do echo "$line"; sleep 0.03; done < key.pem; seq 25 | while read n; do echo; sleep 0.03; done; echo end-$((1))',
  );
  await thread.sees('end-1');
  thread.say('clear; cat tokens.txt; echo "$DEPLOY"; echo shown-$((2))');
  await thread.sees('shown-2');
  const { block } = await hero.ask('screen', { session: thread.id });

  const left = everythingSent() + hero.log + JSON.stringify(await hero.audit()) + block;
  const pieces = [
    ...Object.values(DUMMY_TOKENS).map((token) => token.slice(-14)),
    ...PASSED.match(/.{25}/g),
    ...key.split('\n').slice(1, -3),
  ];
  expect(pieces.filter((piece) => left.includes(piece))).toEqual([]);
  expect(block).toContain('[redacted]');
});

describe('roles', () => {
  test('a guest may prompt, but not approve, press keys or stop; a kick ends that', async () => {
    hero.model.on('guest asks', { run: 'touch by-guest.txt' });
    const thread = await open('claude app');
    const user = 'USTRANGER';
    thread.say('too early', { user });
    await expect.poll(() => refusals(thread, user)).toEqual(['send']);
    thread.say(`!invite <@${user}>`, { raw: true });
    await thread.sees('may now send prompts');

    thread.say('guest asks', { user });
    await thread.click('Allow', { user });
    for (const text of ['!key Enter', '!stop', '!invite UMEMBER']) thread.say(text, { user });
    await expect.poll(() => refusals(thread, user)).toEqual(['send', 'answer', 'key', 'stop', 'invite']);
    await thread.click('Deny');
    await thread.reaches('idle');
    expect(existsSync(join(hero.repo, 'by-guest.txt'))).toBe(false);

    thread.say(`!kick <@${user}>`, { raw: true });
    await thread.sees('may no longer');
    thread.say('too late', { user });
    await expect.poll(() => refusals(thread, user)).toHaveLength(6);
    expect(hero.model.prompts.join()).not.toMatch(/too early|too late/);
    expect(thread.text()).not.toMatch(/not allowed|Guests may only/);
    expect(hero.slack.ephemerals.some((message) => message.user === user)).toBe(true);
  });

  test("a listed user cannot act on another's session, and an admin can", async () => {
    const admins = await open('shell app');
    admins.say('touch by-member.txt', { user: 'UMEMBER' });
    await expect.poll(() => refusals(admins, 'UMEMBER')).toEqual(['send']);
    admins.say('!invite UMEMBER');
    await admins.sees('A shell takes no guests');

    const members = await open('shell app', { user: 'UMEMBER' });
    members.say('!pause');
    await members.reaches('paused');
  });

  test.each(['host', 'autonomous'])('only an admin may widen a repo to %s', async (profile) => {
    const { ack, replies } = await hero.slack.slash({
      user: 'UMEMBER',
      text: `start shell app --profile ${profile}`,
    });
    await until('the refusal', () => JSON.stringify([ack, replies]).includes('Only an admin'));
    const { id } = await open(`shell app --profile ${profile}`);
    expect(await hero.session(id)).toMatchObject({ profile });
  });
});

test('hero.toml is reloaded, and a bad edit keeps the last good one and says why', async () => {
  const file = join(hero.cwd, 'hero.toml');
  writeFileSync(file, '[repos.app]\nprofile = "read-only"\n');
  await until('the reload', () => hero.log.includes('Reloaded'));
  writeFileSync(file, '[repos.app]\nprofle = "host"\n');
  await expect.poll(async () => (await hero.ask('doctor')).text).toContain('profle');
  const { id } = await open('shell app');
  expect(await hero.session(id)).toMatchObject({ profile: 'read-only' });
});

test("each user's sessions and input rate are limited", async () => {
  const small = await startHero({
    env: { HERO_MAX_SESSIONS_PER_USER: '1', HERO_MAX_INPUTS_PER_MINUTE: '4' },
  });
  onTestFinished(() => small.close());
  const { id } = await small.open('shell app');
  await small.ask('start', { runtime: 'shell' });
  await expect(small.ask('start', { runtime: 'shell' })).rejects.toThrow('HERO_MAX_SESSIONS_PER_USER');
  for (const text of ['true', 'true']) await small.ask('send', { session: id, text });
  await expect(small.ask('send', { session: id, text: 'true' })).rejects.toThrow(
    'HERO_MAX_INPUTS_PER_MINUTE',
  );
});
