import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { site } from './site.js';

describe('variables', () => {
  test('the environment wins over the working folder, which wins over the home, and empty is unset', async () => {
    const { load } = site(
      {
        'work/.env': 'HERO_MAX_SESSIONS=2\nHERO_DASHBOARD_PORT=0\nHERO_HEARTBEAT_SECONDS=\nEXTRA=work',
        'home/.env': 'HERO_MAX_SESSIONS=3\nHERO_DASHBOARD_PORT=3\nHERO_HEARTBEAT_SECONDS=0.25\nEXTRA=home',
      },
      { HERO_MAX_SESSIONS: '1', HERO_DASHBOARD_PORT: '', EXTRA: '' },
    );
    expect(await load()).toMatchObject({
      maxSessions: 1,
      dashboardPort: 0,
      heartbeatSeconds: 0.25,
      environment: { EXTRA: 'work' },
    });
  });

  test('a file cannot move the home', async () => {
    const { load, at } = site({ 'work/.env': 'HERO_HOME=elsewhere' });
    expect((await load()).paths.home).toBe(at('home'));
  });

  test.each([
    [{}, [], []],
    [{ HERO_ALLOWED_USERS: 'U1,U2' }, ['U1', 'U2'], ['U1']],
    [{ HERO_ALLOWED_USERS: 'U1', HERO_ADMIN_USERS: 'W3' }, ['U1', 'W3'], ['W3']],
  ])('%j allows %j, with the admins %j', async (variables, allowedUsers, adminUsers) => {
    expect(await site({}, variables).load()).toMatchObject({ allowedUsers, adminUsers });
  });

  test.each([
    '\uFEFFHERO_ALLOWED_USERS=U01A,U02B\r\nHERO_PROFILE=read-only\r\n',
    'export HERO_ALLOWED_USERS = "U01A, U02B," # us\n  export HERO_PROFILE=\'Read-Only\'',
    'HERO_ALLOWED_USERS=“U01A,U02B”\nHERO_PROFILE=‘read only’',
    'hero_allowed_users=u01a u02b\nHero_Profile=READ_ONLY',
    'HERO_ALLOWED_USERS=@U01A;<@U02B|some name>,<@U01A>\nHERO_PROFILE=read-only\u00a0',
    'HERO_ALLOWED_USERS=["U01A", "U02B"]\rHERO_PROFILE: read-only\r',
    'HERO_ALLOWED_USERS="U01A","U02B"\nHERO_PROFILE=read-only',
  ])('reads %j as people mean it', async (text) => {
    const settings = await site({ 'work/.env': text }, { HERO_REPOS: '~/src/api' }).load();
    expect(settings.allowedUsers).toEqual(['U01A', 'U02B']);
    expect(settings.repos[0].profile).toBe('read-only');
  });

  test.each([
    [Buffer.from('\uFEFFHERO_PROFILE=host', 'utf16le'), 'Save it again as UTF-8'],
    [Buffer.from('HERO_PROFILE=host', 'utf16le'), 'Save it again as UTF-8'],
    ['HERO_PROFILE read-only', 'Write HERO_PROFILE=value'],
    ['HERO_PROFIL=read-only', 'Did you mean HERO_PROFILE?'],
    ['HERO_ALLOWED_USERS=wendy', 'Copy member ID'],
    ['HERO_HEARTBEAT_SECONDS=0,5', 'with a point for fractions'],
    ['HERO_REPOS=api=', 'Write name=path'],
    ['HERO_REPOS=a=~/src/api,A=~/src/web', 'twice'],
    ['HERO_CONFIG=gone.toml', 'gone.toml, which is not a readable file'],
    ['SLACK_API_URL=slack.com', 'http or https'],
    ['SLACK_BOT_TOKEN=xoxb-1', 'SLACK_APP_TOKEN is missing'],
    ['SLACK_BOT_TOKEN=xapp-1\nSLACK_APP_TOKEN=xoxb-1', 'swapped'],
  ])('refuses mistake %#, and says so with its file', async (text, advice) => {
    const { refusal, at } = site({ 'work/.env': text });
    const { code, message } = await refusal();
    expect(code).toBe('invalid_settings');
    expect(message).toContain(advice);
    expect(message).toContain(at('work/.env'));
  });

  test('every mistake is in one error, which repeats no token and creates nothing', async () => {
    const { refusal, at } = site(
      {
        'work/.env':
          'SLACK_BOT_TOKEN=SECRET\nSLACK_APP_TOKEN=xoxb-SECRET\nHERO_ADMIN_USERS=xoxp-1-SECRET\nHERO_PASS_ENV=A=SECRET',
        'work/hero.toml': '[repos.api]\npath = ".env"\nworktree = "yes"\nprofile = "xapp-1-SECRET"',
      },
      { HERO_MAX_SESSIONS: 'many' },
    );
    const { message } = await refusal();
    expect(message).toContain('8 problems');
    expect(message).toContain('environment: HERO_MAX_SESSIONS');
    expect(message).toContain('repos.api.path points to');
    expect(message).not.toContain('SECRET');
    expect(existsSync(at('home'))).toBe(false);
  });
});

describe('repos', () => {
  test('with none set there is a playground with one commit, even when loads race', async () => {
    const { load, at } = site({ '.gitconfig': '[commit]\ngpgsign = true' });
    const [{ repos }] = await Promise.all([load(), load(), load()]);
    expect(repos).toMatchObject([{ name: 'playground', path: at('home/playground'), runtime: 'claude' }]);
    expect(execFileSync('git', ['rev-list', '--count', 'HEAD'], { cwd: repos[0].path }).toString()).toBe(
      '1\n',
    );
    expect(readdirSync(at('home')).sort()).toEqual(['playground', 'sessions', 'work']);
  });

  test('the playground says when git is missing', async () => {
    expect((await site({}, { PATH: '/nonexistent' }).refusal()).code).toBe('missing_program');
  });

  test('paths are real, and relative to the file that holds them', async () => {
    const { load, at } = site({ 'home/.env': 'HERO_REPOS=a = ../link/ , b=“$HOME/src/web”,' });
    symlinkSync(at('src/api'), at('link'));
    expect((await load()).repos).toMatchObject([
      { name: 'a', path: at('src/api') },
      { name: 'b', path: at('src/web') },
    ]);
  });

  test('a repo named in both places is one, with the defaults under it', async () => {
    const toml = `[defaults]
      runtime = "Codex"
      profile = "host"
      allowed_tools = ["Read"]
      [repos.API]
      path = "overridden"
      channel = "#Api"
      allowed_tools = ["Edit", "Read",]
      [repos.web]
      path = "~/src/web"
      profile = "autonomous"
      streaming_mode = "batch"`;
    const variables = { HERO_REPOS: 'api=~/src/api', HERO_PROFILE: 'read-only' };
    const { load, at } = site({ 'home/hero.toml': `\uFEFF${toml.replaceAll('\n', '\r\n')}` }, variables);
    expect((await load()).repos).toMatchObject([
      {
        name: 'api',
        path: at('src/api'),
        channel: 'api',
        profile: 'read-only',
        allowedTools: ['Read', 'Edit'],
      },
      {
        name: 'web',
        runtime: 'codex',
        profile: 'autonomous',
        streamingMode: 'batch',
        allowedTools: ['Read'],
      },
    ]);
  });
});

describe('hero.toml', () => {
  test('HERO_CONFIG comes before the working folder, and that before the home', async () => {
    const model = (name) => `[defaults]\nmodel = "${name}"`;
    const files = {
      'home/hero.toml': model('home'),
      'work/hero.toml': model('work'),
      'my.toml': model('chosen'),
    };
    expect((await site(files).load()).repos[0].model).toBe('work');
    expect((await site(files, { HERO_CONFIG: '~/my.toml' }).load()).repos[0].model).toBe('chosen');
  });

  test('[personal] is absent until it is written, and then has defaults', async () => {
    const { load, write } = site({}, { HERO_REPOS: '~/src/api' });
    expect((await load()).personal).toBeUndefined();
    write('work/hero.toml', '[personal]\nrepo = "API"\ngrace_secs = 0');
    expect((await load()).personal).toMatchObject({ repo: 'api', responseMode: 'draft', graceSecs: 0 });
  });

  test.each([
    ['[defaults]\nalowed_tools = []', 'Did you mean allowed_tools?'],
    ['[repo.api]\npath = "."', 'Did you mean repos?'],
    ['runtime = "shell"', 'Move it under [defaults] or [repos.NAME]'],
    ['[defaults]\npath = "."', 'Move it under [repos.NAME]'],
    ['max_sessions = 3', 'Set HERO_MAX_SESSIONS in .env'],
    ['[defaults]\nruntime = "clod"', 'Use one of: shell, claude'],
    ['[defaults]\nallowed_tools = "Read"', 'must be a list'],
    ['[defaults]\nallowed_tools = ["Read", 2]', 'item 2'],
    ['[defaults]\nmodel = “opus”', 'curly quotes'],
    ['[defaults]\nworktree = True', 'lower case'],
    ['[defaults]\nmodel = "opus",', 'A comma belongs only'],
    ['[[repos]]\npath = "."', 'Start it with the line [repos.NAME]'],
    ['[repos.api]\nmodel = "opus"', 'repos.api has no path'],
    ['[repos.a]\npath = "."\nchannel = "x"\n[repos.b]\npath = "."\nchannel = "x"', 'also the channel of a'],
    ['[personal]\npoll_interval_secs = 1', 'from 5'],
    ['[personal]\nrepo = "nope"', 'Use one of: playground'],
  ])('refuses %j', async (text, advice) => {
    const { refusal, at } = site({ 'work/hero.toml': text });
    const { message } = await refusal({ runtimes: ['shell', 'claude'] });
    expect(message).toContain(advice);
    expect(message).toContain(at('work/hero.toml'));
  });
});
