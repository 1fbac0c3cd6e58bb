import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { spawn } from 'node-pty';
import stripAnsi from 'strip-ansi';
import { describe, expect, onTestFinished, test } from 'vitest';
import { heroPaths } from '../../src/config/paths.js';
import { TmuxServer } from '../../src/host/tmux/server.js';
import { PACKAGE_REGISTRIES } from '../../src/install/setup/registries.js';
import { site } from '../config/site.js';
import { startSlack } from '../support/slack/index.js';
import { until } from '../support/until.js';

const HERO = fileURLToPath(new URL('../../bin/hero.js', import.meta.url));

async function newcomer(files = {}) {
  const slack = await startSlack();
  onTestFinished(() => slack.close());
  const place = site(files, { SLACK_API_URL: slack.env.SLACK_API_URL });
  const { env, cwd } = place.options;

  const setup = (flags, variables = {}) =>
    new Promise((resolve) => {
      execFile(
        process.execPath,
        [HERO, 'setup', ...flags],
        { cwd, env: { ...env, ...variables } },
        (error, out, err) => resolve({ code: error?.code ?? 0, output: out + err }),
      );
    });

  function wizard() {
    onTestFinished(() => new TmuxServer({ socketPath: heroPaths(env).tmuxSocket, env }).kill());
    const terminal = spawn(process.execPath, [HERO, 'setup'], { cwd, env, cols: 200, rows: 50 });
    let output = '';
    let read = 0;
    let exit = null;
    terminal.onData((data) => {
      output += data;
    });
    terminal.onExit((event) => {
      exit = event;
    });
    onTestFinished(() => void (exit || terminal.kill()));
    const screen = () => stripAnsi(output);

    /** Waits for these words, after the ones last waited for, and then types. */
    async function on(words, keys = '') {
      await until(
        () => `"${words}" in:\n${screen()}`,
        () => screen().includes(words, read),
      );
      read = screen().indexOf(words, read) + words.length;
      if (keys) terminal.write(keys);
    }
    return { on, screen, exitCode: async () => (await until('the exit', () => exit)).exitCode };
  }

  const tokens = { botToken: slack.botToken, appToken: slack.appToken };
  const tokenFlags = ['--bot-token', slack.botToken, '--app-token', slack.appToken];
  return { ...place, slack, setup, wizard, tokens, tokenFlags, file: place.at('work/.env') };
}

describe('in a terminal', () => {
  test('leads past each mistake to settings that load, and never shows a token', async () => {
    const { slack, wizard, load, at, file, tokens } = await newcomer({ 'work/.env': '# mine\nOTHER=1\n' });
    mkdirSync(at("it's #1"));
    const { on, screen, exitCode } = wizard();

    await on('https://api.slack.com/apps?new_app=1&manifest_json=');
    await on('Bot token (', `${slack.appToken}\r`);
    await on('swapped');
    await on('Bot token (', 'xoxb-wrong\r');
    await on('Slack refused it');
    await on('Enter another token', '\r');
    await on('Bot token (', ` ${slack.botToken} \r`);
    await on('are granted');
    await on('App-level token (', `${slack.appToken}\r`);
    await on('Member ids', '\r');
    await on('at least your own');
    await on('Member ids', '<@UOWNER>, UMEMBER\r');
    await on('Repos, as', "one=~/it's #\r");
    await on('does not exist');
    await on('Repos, as', '1\r');
    await on('usual package registries', 'y');
    await on('✓ Slack, socket');
    await on('✓ sandboxed shell');

    expect(await exitCode()).toBe(0);
    expect(await load()).toMatchObject({
      slack: tokens,
      allowedUsers: ['UOWNER', 'UMEMBER'],
      repos: [{ name: 'one', path: at("it's #1"), allowedDomains: PACKAGE_REGISTRIES }],
    });
    expect(readFileSync(file, 'utf8')).toMatch(/^# mine\nOTHER=1\n/);
    expect(statSync(file).mode & 0o777).toBe(0o600);
    for (const token of Object.values(tokens)) expect(screen()).not.toContain(token);
  });

  test('Enter keeps each saved answer, and a missing scope can be checked again', async () => {
    const { slack, setup, wizard, tokenFlags, file } = await newcomer();
    await setup([...tokenFlags, '--users', 'UOWNER', '--repos', '~/src/api']);
    const before = readFileSync(file, 'utf8');
    const grant = slack.withoutScope('chat:write');
    const { on, exitCode } = wizard();

    await on('Enter to keep', '\r');
    await on('lacks chat:write');
    grant();
    await on('Check this one again', '\x1b[B\r');
    for (const question of ['App-level token (', 'Member ids', 'Repos, as', 'usual package registries'])
      await on(question, '\r');

    expect(await exitCode()).toBe(0);
    expect(readFileSync(file, 'utf8')).toBe(before);
  });

  test('Ctrl-C saves nothing', async () => {
    const { slack, wizard, file } = await newcomer();
    const { on, exitCode } = wizard();
    await on('Bot token (', `${slack.botToken}\r`);
    await on('App-level token (', '\x03');
    await on('nothing was saved');
    expect(await exitCode()).not.toBe(0);
    expect(existsSync(file)).toBe(false);
  });
});

describe('without a terminal', () => {
  test('says which flags it lacks', async () => {
    const { slack, setup, file } = await newcomer();
    const { code, output } = await setup(['--bot-token', slack.botToken]);
    expect(code).not.toBe(0);
    expect(output).toContain('lacks --app-token, --users.');
    expect(existsSync(file)).toBe(false);
  });

  test('names every bad flag at once', async () => {
    const { setup } = await newcomer();
    const { code, output } = await setup([
      '--bot-token',
      'xoxp-SECRET',
      '--users',
      'wendy',
      '--repos',
      'a=gone',
    ]);
    expect(code).not.toBe(0);
    expect(output).toMatch(/--bot-token: .*\n.*--users: .*\n.*--repos: /);
    expect(output).not.toContain('SECRET');
  });

  test('saves nothing when a check fails, unless told not to check', async () => {
    const { slack, setup, tokenFlags, tokens, file, load } = await newcomer();
    slack.withoutScope('commands');
    const flags = [...tokenFlags, '--users', 'UOWNER'];

    expect((await setup(flags)).output).toContain('lacks commands');
    expect(existsSync(file)).toBe(false);
    expect((await setup([...flags, '--no-check'])).code).toBe(0);
    expect((await load()).slack).toEqual(tokens);
  });

  test('saves tokens from the environment, in the home when asked, and a later run changes only what it is given', async () => {
    const { slack, setup, tokens, file, load } = await newcomer();
    expect((await setup(['--home', '--users', 'UOWNER'], slack.env)).code).toBe(0);
    expect((await setup(['--admins', 'UMEMBER'])).code).toBe(0);
    expect(existsSync(file)).toBe(false);
    expect(await load()).toMatchObject({
      slack: tokens,
      allowedUsers: ['UOWNER', 'UMEMBER'],
      adminUsers: ['UMEMBER'],
    });
  });

  test('says when the environment hides what it saved', async () => {
    const { setup } = await newcomer();
    const { code, output } = await setup(['--no-slack', '--repos', '~/src/api'], { HERO_REPOS: '~/src/web' });
    expect(code).toBe(0);
    expect(output).toContain('HERO_REPOS has another value in the environment');
  });

  test('the link holds the whole manifest', async () => {
    const { output } = await (await newcomer()).setup(['--link']);
    const manifest = readFileSync(new URL('../../slack-manifest.json', import.meta.url), 'utf8');
    expect(JSON.parse(new URL(output).searchParams.get('manifest_json'))).toEqual(JSON.parse(manifest));
  });
});
