import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import which from 'which';
import manifest from '../../slack-manifest.json' with { type: 'json' };
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

async function started(options) {
  const hero = await startHero(options);
  onTestFinished(() => hero.close());
  return hero;
}

async function live(hero, ...flags) {
  const { code, stdout } = await hero.cli('doctor', '--live', '--json', ...flags);
  const findings = JSON.parse(stdout);
  return { code, findings, of: (subject) => findings.find((each) => each.subject === subject) };
}

const leftInSlack = ({ slack }) => [...slack.messages(slack.dm()), ...slack.files];

it('tries Slack, the sandbox and each agent with no daemon running, and leaves only a report', async () => {
  const hero = await started({ start: false });
  const { code, findings, of } = await live(hero, '--agents');

  expect(findings.filter(({ level }) => level !== 'ok')).toEqual([]);
  expect(code).toBe(0);
  const steps = [
    'post and edit an approval',
    'react',
    'upload',
    'read back',
    'download',
    'socket',
    'clean up',
  ];
  for (const subject of [...steps.map((step) => `Slack, ${step}`), 'sandboxed shell', 'sandbox, network'])
    expect(of(subject), subject).toBeDefined();
  for (const agent of ['claude', 'codex']) expect(of(`${agent}, one turn`).detail).toContain('ready');
  expect(hero.model.prompts).toHaveLength(2);

  expect([...leftInSlack(hero), ...hero.slack.violations]).toEqual([]);
  expect(await hero.tmux.survey()).toEqual([]);
  expect(readdirSync(hero.repo).sort()).toEqual(['.git', 'README.md']);
  await until('its own daemon to leave', () => !hero.slack.connections);
  const report = readFileSync(join(hero.home, 'doctor-report.txt'), 'utf8');
  expect(report).toMatch(/^Hero \d.*Node v\d[\s\S]*✓ Slack, socket/);
  for (const secret of [hero.slack.botToken, hero.slack.appToken, 'Hero Test'])
    expect(report).not.toContain(secret);
});

it('names each step that fails with its fix, spends no tokens unasked, and still cleans up', async () => {
  const hero = await started({ trust: false });
  hero.slack.withoutScope('reactions:write');
  hero.slack.loseEvents(true);
  hero.slack.fail('chat.update', 'block_mismatch', { when: ({ text }) => text === 'An answer' });
  const { code, of } = await live(hero);

  expect(code).toBe(1);
  expect(of('Slack, react')).toMatchObject({
    level: 'problem',
    fix: expect.stringContaining('slack-manifest.json'),
  });
  expect(of('Slack, post and edit an answer').detail).toContain('block_mismatch');
  expect(of('Slack, socket')).toMatchObject({
    level: 'problem',
    fix: expect.stringContaining('Socket Mode'),
  });
  expect(of('claude, one turn')).toMatchObject({ level: 'warning', fix: 'Add `--agents`.' });
  expect([...hero.model.requests, ...leftInSlack(hero)]).toEqual([]);
});

it.runIf(process.platform === 'linux')(
  'sees through a sandbox that leaves the network open, and an agent that cannot answer',
  async () => {
    const hero = await started({ slack: false, start: false });
    const real = which.sync('bwrap');
    const leaky = `#!/bin/sh\nfor word; do shift; [ "$word" = --unshare-net ] || set -- "$@" "$word"; done\nexec ${real} "$@"\n`;
    writeFileSync(join(hero.cwd, 'bwrap'), leaky, { mode: 0o755 });
    hero.env.PATH = `${hero.cwd}:${hero.env.PATH}`;
    hero.model.on('ready', { fail: 401 });
    const { findings } = await live(hero, '--agents');
    const problems = findings.filter(({ level }) => level === 'problem').map(({ subject }) => subject);
    expect(problems).toEqual(['sandbox, network', 'claude, one turn', 'codex, one turn']);
  },
);

it('is for admins in Slack, and an app from the first manifest is told what it does without', async () => {
  const older = structuredClone(manifest);
  older.oauth_config.scopes.bot = older.oauth_config.scopes.bot.filter(
    (scope) => !/^(mpim|users):/.test(scope),
  );
  const hero = await started({ slack: { manifest: older } });
  const { slack } = hero;
  const answer = async (user) => {
    const { ack, replies } = await slack.slash({ text: 'doctor —live', user });
    return slack.textOf(ack?.blocks ? ack : await until('the answer', () => replies[0], 60_000));
  };
  expect(await answer('UMEMBER')).toContain('Only an admin');
  const text = await answer('UOWNER');
  expect(text).toContain(
    '! Slack scopes: The bot token lacks mpim:history, so replies in group DMs are not heard.',
  );
  expect(text).toMatch(/✓ Slack, clean up[\s\S]*No problems\.$/);
  expect(slack.violations).toEqual([]);
});
