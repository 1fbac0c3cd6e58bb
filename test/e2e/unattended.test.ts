import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { RUNTIME_NAMES } from '../../src/runtimes/registry.js';
import { site } from '../config/site.js';
import { DUMMY_TOKENS } from '../support/dummy-secrets.js';
import { threadOf } from '../support/hero.js';
import { until } from '../support/until.js';
import { openAgent, sharedHero, toldTo } from './agent-thread.js';

describe('a schedule', () => {
  const hero = sharedHero();

  it('runs once across a kill, and asks for approvals as usual', async () => {
    const thread = await openAgent(hero, 'claude app');
    hero.model.on('tidy up', { run: 'touch tidied' });
    thread.say('!schedule "in 2 seconds" tidy up');
    await thread.sees('Scheduled');
    await hero.restart();
    await thread.button('Allow');
    await hero.restart();
    expect(thread.exists('tidied')).toBe(false);
    await thread.click('Allow');
    await thread.finishes();
    await until('its result', async () => (await hero.ask('schedules')).data[0].last?.outcome === 'done');
    expect(hero.model.prompts).toEqual(['tidy up']);
    expect((await hero.audit('--kind', 'schedule')).map(({ event }) => event.what)).toEqual(['due', 'done']);
  });

  it.each([
    ['claude', () => ({ message: 'Your usage limit is reached. Try again in 2 seconds.' })],
    ['codex', () => ({ type: 'usage_limit_reached', resets_at: Math.round(Date.now() / 1000) })],
  ])('goes on when the usage limit of %s has reset, after a click', async (agent, error) => {
    const thread = await openAgent(hero, `${agent} app`);
    thread.prompt({ fail: 429, error: error() });
    await thread.sees('The limit resets');
    await thread.click('Continue then');
    await thread.finishes('You said: The usage limit has reset');
  });
});

describe('money', () => {
  const hero = sharedHero({ toml: '[repos.app]\nprofile = "autonomous"\n' });
  const usage = async () => JSON.parse((await hero.cli('usage', '--json')).stdout);
  /** Claude Code reports the cost some time after the tokens. */
  const spent = (calls, overUsd) =>
    until(`${calls} calls to be counted`, async () =>
      (await usage()).repos.find(
        ({ inputTokens, outputTokens, costUsd }) =>
          outputTokens === calls * 30 && inputTokens === calls * 1200 && costUsd > overUsd,
      ),
    );
  let callUsd;

  it('is counted by day, repo and user across a restart and a cleared context, with no price for Codex', async () => {
    const claude = await openAgent(hero, 'claude app');
    await claude.chat();
    ({ costUsd: callUsd } = await spent(1, 0));
    claude.say('!stop');
    await claude.reaches('closed');
    await claude.chat();
    const { costUsd: second } = await spent(2, callUsd);
    claude.say('!clear');
    await claude.sees('Cleared');
    await claude.chat();
    const { costUsd } = await spent(3, second);
    expect([second, costUsd]).toEqual([expect.closeTo(2 * callUsd, 6), expect.closeTo(3 * callUsd, 6)]);

    await (await openAgent(hero, 'codex app', { user: 'UMEMBER' })).say('hello', { user: 'UMEMBER' });
    await spent(4, second);
    const { days, users } = await usage();
    expect(days).toMatchObject([{ day: new Date().toLocaleDateString('sv'), costUsd, unpricedTokens: 1230 }]);
    expect(users.map(({ user, costUsd }) => [user, costUsd])).toEqual([
      ['UMEMBER', undefined],
      ['UOWNER', costUsd],
    ]);
    const own = hero.slack.textOf((await hero.slack.slash({ text: 'usage', user: 'UMEMBER' })).ack);
    expect(own).toMatch(/app +1,200 +30 +-/);
    expect(own).not.toContain('$');
    claude.say('!usage');
    await until('a private answer', () => toldTo(hero, 'UOWNER').includes('Usage since'));
    expect(claude.text()).not.toContain('Usage since');
  });

  it('warns at 80% of a budget, interrupts at the cap, holds replies, and goes on for an admin', async () => {
    writeFileSync(
      join(hero.cwd, 'hero.toml'),
      `[repos.app]\nprofile = "autonomous"\nbudget_usd = ${callUsd * 5.9}\n`,
    );
    await hero.restart();
    const thread = await openAgent(hero, 'claude app', { user: 'UMEMBER' });
    hero.model.on('keep busy', ...Array.from({ length: 40 }, () => ({ run: 'sleep 0.5' })));
    thread.say('keep busy', { user: 'UMEMBER' });
    await thread.sees('over 80% of the budget');
    const card = await thread.button('Continue');
    await thread.finishes('Interrupted');

    await hero.restart();
    await hero.slack.click({ message: card, label: 'Continue', user: 'UMEMBER' });
    await until('a refusal', () => toldTo(hero, 'UMEMBER').includes('Only an admin'));
    thread.say('held back', { user: 'UMEMBER' });
    await until('it to wait', async () => (await hero.session(thread.id)).waiting === 1);
    await thread.click('Stop here', { user: 'UMEMBER' });
    await thread.sees('Not delivered. The budget is used up');

    thread.say('once more', { user: 'UMEMBER' });
    await thread.click('Continue');
    await thread.finishes('You said: once more');
    expect(hero.model.prompts.join()).not.toContain('held back');
    expect(thread.having('over 80%')).toHaveLength(1);
  });

  it("counts a worker's cost towards its parent's budget, and interrupts the worker at the cap", async () => {
    const thread = await openAgent(hero, 'claude app');
    hero.model.on('work for long', ...Array.from({ length: 40 }, () => ({ run: 'sleep 0.5' })));
    const input = { agent: 'claude', prompt: 'work for long' };
    thread.prompt({ mcp: { server: 'hero', tool: 'tmux_start_session', input } });
    await thread.click('Allow');
    await thread.button('Continue');
    await thread.sees('This session and its workers have used');
    const { id } = (await hero.sessions()).find(({ parentId }) => parentId === thread.id);
    await hero.reaches(id, 'idle');
    const ends = await hero.audit('--session', id, '--kind', 'turn.ended');
    expect(ends.map(({ event }) => event.outcome)).toEqual(['interrupted']);
  });

  it('leaves a shell worker running at the cap, and has only the agent go on', async () => {
    const thread = await openAgent(hero, 'claude app');
    const input = { command: 'sleep 300' };
    const busy = Array.from({ length: 40 }, () => ({ run: 'sleep 0.5' }));
    thread.prompt({ mcp: { server: 'hero', tool: 'tmux_start_session', input } }, ...busy);
    await thread.click('Allow');
    await thread.button('Continue');
    await thread.finishes('Interrupted');
    await thread.click('Continue');
    await thread.finishes('You said: Your turn was interrupted at a spending limit');

    const worker = (await hero.sessions()).find(({ parentId }) => parentId === thread.id);
    await hero.reaches(worker.id, 'running');
    expect(await hero.audit('--session', worker.id, '--kind', 'input.queued')).toHaveLength(1);
  });

  it('takes no words of the conversation for a menu that can spend money', async () => {
    const thread = await openAgent(hero, 'claude app', { user: 'UMEMBER' });
    await thread.chat('Upgrade your plan');
    thread.say('!key 2', { user: 'UMEMBER' });
    await thread.sees('Pressed `2`');
  });
});

describe('a watch', () => {
  const watch = (fields) => `[[watch]]\nchannel = "#Alerts"\nrepo = "APP"\n${fields}\n`;
  const hero = sharedHero({
    toml: `[repos.app]\nruntime = "shell"\n${watch('from = "B0OTHER"\nmatch = "Failed deploy"\nprompt = "Find the cause."')}`,
    start: false,
  });
  let channel;
  beforeAll(async () => {
    channel = hero.slack.createChannel({ name: 'alerts', botIsMember: false });
    await hero.start();
  });
  const alert = (fields) => hero.slack.botSays({ channel, legacy: true, text: '', ...fields });
  const shown = (text) => ({ blocks: [{ type: 'section', text: { type: 'mrkdwn', text } }] });

  it('starts a read-only agent with no bridge under what a reader sees, as untrusted text, and for nothing else', async () => {
    const { slack } = hero;
    alert({ text: 'deploy failed', ...shown('All is well') });
    slack.say({ channel, user: 'UMEMBER', text: 'my deploy failed' });
    slack.botSays({ text: 'deploy failed, in another channel' });
    const attachments = [{ fields: [{ title: 'Status', value: `FAILED with ${DUMMY_TOKENS.github}` }] }];
    const message = alert({ username: 'CI', ...shown('Deploy 12 !end'), attachments });

    const thread = threadOf(hero, undefined, message);
    await thread.sees('You said: Find the cause.');
    const [prompt] = hero.model.prompts;
    expect(prompt).toMatch(
      /<untrusted-messages>\n.*"CI \(B0OTHER\)".*Deploy 12 !end.*\n.*Status: FAILED with \[redacted/,
    );
    expect(JSON.stringify(hero.model.requests)).not.toContain('mcp__hero');

    // Another bot answers Hero's answer.
    alert({ thread: message, text: `deploy failed <@${slack.botUserId}>`, raw: true });
    thread.say('and then?');
    await thread.sees('You said: and then?');
    expect(await hero.sessions()).toMatchObject([
      { runtime: 'claude', profile: 'read-only', owner: 'UOWNER', title: 'Deploy 12 !end' },
    ]);
    expect(hero.model.prompts).toHaveLength(2);
  });

  it('starts three in a storm of 500, across a kill, and says how many it skipped', async () => {
    const storm = (length) => Array.from({ length }, (_, n) => alert({ text: `deploy ${n} failed` }));
    const first = storm(250);
    await until('some to be skipped', () => hero.slack.render(first[1]).includes('Skipped'));
    await hero.kill();
    storm(250);
    await hero.start();
    const text = () =>
      hero.slack
        .messages(channel)
        .filter(({ reply_count }) => reply_count)
        .map((each) => hero.slack.render(each))
        .join('\n');
    await until(
      () => `the count in ${text()}`,
      () => text().includes('Skipped 498 more matching messages: a watch starts at most 3 in 10 minutes'),
      60_000,
    );
    expect(text().match(/Skipped/g)).toHaveLength(1);
    expect(await hero.sessions()).toHaveLength(3);
  });

  it.each([
    ['match = "x"', 'watch 1 lacks from'],
    ['[[watch]]\nchannel = "ci"\nfrom = "B1"\nrepo = "nope"', 'watch 2.repo is "nope"'],
    ['from = "deploybot"', "watch 1.from must be a bot's or a member's id"],
    ['from = "B1"\nruntime = "shell"', 'would run what a stranger wrote'],
    ['from = "B1"\nprofile = "host"', 'Use one of: read-only, workspace, autonomous'],
  ])('is refused with %j', async (fields, message) => {
    const { refusal } = site({ 'work/hero.toml': `[repos.app]\npath = "~/src/api"\n${watch(fields)}` });
    expect((await refusal(RUNTIME_NAMES)).message).toContain(message);
  });
});
