// The operator's accounts: logins, clouds and custom providers behind a proxy, connectors, and the usage limit.
// The daemon runs in a network namespace in which only the stand-ins answer. Every credential is a dummy.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'smol-toml';
import { beforeAll, describe, expect, it } from 'vitest';
import { addGateway } from '../support/model/gateway.js';
import { until } from '../support/until.js';
import { openAgent, sharedHero, toldTo } from './agent-thread.js';

const VARIABLES = {
  AWS_ACCESS_KEY_ID: 'dummy-access-key-id',
  AWS_SECRET_ACCESS_KEY: 'dummy-aws-secret-value',
  AWS_REGION: 'ap-southeast-2',
  CLOUD_ML_REGION: 'europe-west1',
  AZURE_CLIENT_SECRET: 'dummy-azure-secret-value',
  ACME_LLM: 'dummy-acme-model-login',
  ACME_TEAM: 'dummy-acme-team-header',
};

const toml = (repo) =>
  `[repos.app]\nprofile = "autonomous"\n[repos.mail]\npath = "${repo}"\nconnectors = true\n`;

describe.runIf(process.platform === 'linux')('behind a proxy with its own CA', () => {
  const hero = sharedHero({ start: false, toml, env: VARIABLES, network: { names: {} } });
  const inHome = (path) => join(hero.env.HOME, path);
  const writeJson = (path, value) => writeFileSync(inHome(path), JSON.stringify(value));
  const finding = async (subject) => (await hero.ask('doctor')).data.find((each) => each.subject === subject);
  let gateway;
  let codexConfig;

  const configureCodex = (more) =>
    writeFileSync(inHome('.codex/config.toml'), stringify({ ...codexConfig, ...more }));
  const acme = (more) => ({
    model_provider: 'acme',
    model_providers: {
      acme: { name: 'Acme', base_url: 'https://acme.example.test/v1', env_key: 'ACME_LLM', ...more },
    },
  });

  /** Has a new session run a command, and gives what that printed. */
  async function runIn(words, command) {
    gateway.requests.length = 0;
    const thread = await openAgent(hero, words);
    thread.prompt({ run: command }, { say: `Done. ${Object.values(VARIABLES).join(' ')}` });
    await thread.finishes();
    await hero.ask('stop', { session: thread.id });
    // Through a cloud, a request for a title looks like a turn.
    const { toolResults } = hero.model.requests.findLast((request) => request.toolResults.length > 0);
    return { printed: toolResults[0].text, shown: thread.text() };
  }

  beforeAll(async () => {
    gateway = addGateway(hero.model, hero.root);
    codexConfig = parse(readFileSync(inHome('.codex/config.toml'), 'utf8'));
    for (const name of ['ANTHROPIC_API_KEY', 'ANTHROPIC_BASE_URL', 'OPENAI_API_KEY']) delete hero.env[name];
    writeJson('google.json', { type: 'dummy-service-account' });
    Object.assign(hero.env, {
      HTTPS_PROXY: hero.model.url,
      NO_PROXY: '127.0.0.1',
      NODE_EXTRA_CA_CERTS: gateway.caFile,
      GOOGLE_APPLICATION_CREDENTIALS: inHome('google.json'),
    });
    await hero.start();
  });

  it('doctor names each agent that is not signed in, with the fix and no model call', async () => {
    configureCodex({ model_provider: 'openai' });
    const { code, stdout } = await hero.cli('doctor');
    expect(code).toBe(1);
    expect(stdout).toMatch(/✗ claude login: .*not signed in.*\n.*claude auth login/);
    expect(stdout).toMatch(/! codex login: .*not signed in.*\n.*codex login/);

    configureCodex(acme({ env_key: 'ACME_MISSING' }));
    expect(await finding('codex login')).toMatchObject({
      level: 'warning',
      fix: expect.stringContaining('ACME_MISSING'),
    });
    configureCodex(acme({ env_key: 'GITHUB_TOKEN' }));
    expect((await finding('codex login')).fix).toContain('another name');
    expect(hero.model.requests).toEqual([]);
  });

  it('a custom Codex provider gets its key and headers, and commands do not', async () => {
    configureCodex(acme({ env_http_headers: { 'x-team': 'ACME_TEAM' } }));
    expect(await finding('codex login')).toMatchObject({ level: 'ok' });
    const { printed, shown } = await runIn('codex app', 'env');

    expect(gateway.requests.findLast(({ path }) => path === '/v1/responses').headers).toMatchObject({
      authorization: `Bearer ${VARIABLES.ACME_LLM}`,
      'x-team': VARIABLES.ACME_TEAM,
    });
    expect(printed).toContain('HERO_SESSION');
    expect(printed).not.toMatch(/ACME_|AWS_/);
    expect(shown).not.toContain('dummy-acme');
  });

  it('Bedrock gets the AWS variables, and commands do not', async () => {
    const env = { CLAUDE_CODE_USE_BEDROCK: '1', ANTHROPIC_BEDROCK_BASE_URL: 'https://bedrock.example.test' };
    writeJson('.claude/settings.json', { env: { ...env, AWS_SESSION_TOKEN: 'dummy-saved-session-token' } });
    expect(await finding('claude login')).toMatchObject({
      level: 'ok',
      detail: expect.stringContaining('bedrock'),
    });
    const { printed, shown } = await runIn('claude app', 'env');

    const { headers } = gateway.requests.findLast(({ path }) => path.endsWith('-stream'));
    expect(headers.authorization).toMatch(/Credential=dummy-access-key-id\/\d+\/ap-southeast-2\//);
    expect(printed).toContain('HERO_SESSION');
    expect(printed).not.toMatch(/dummy-(access|aws|saved|azure|acme)/);
    expect(shown).not.toContain(VARIABLES.AWS_SECRET_ACCESS_KEY);
    expect(shown).toContain('ap-southeast-2');
  });

  it("Vertex gets its region, and no session's commands get the file with its credentials", async () => {
    const env = {
      ...{
        CLAUDE_CODE_USE_VERTEX: '1',
        CLAUDE_CODE_SKIP_VERTEX_AUTH: '1',
        ANTHROPIC_VERTEX_PROJECT_ID: 'lab',
      },
      ANTHROPIC_VERTEX_BASE_URL: 'https://vertex.example.test/v1',
    };
    writeJson('.claude/settings.json', { env });
    // In a script, since Claude Code refuses a command that names a hidden file.
    writeFileSync(join(hero.repo, 'probe.sh'), `env; cat '${inHome('google.json')}'`);
    const { printed } = await runIn('claude app', 'sh probe.sh');

    expect(gateway.requests.map(({ path }) => path).join()).toContain(
      '/projects/lab/locations/europe-west1/',
    );
    expect(printed).toContain('HERO_SESSION');
    expect(printed).not.toMatch(/GOOGLE_APPLICATION_CREDENTIALS=|dummy-service-account|AWS_SECRET/);

    const shell = await hero.open('shell app');
    shell.say(`cat '${inHome('google.json')}'; echo "read $((6 * 7))"`);
    await shell.sees('read 42');
    expect(shell.text()).not.toContain('dummy-service-account');
    await hero.ask('stop', { session: shell.id });
  });

  it('Foundry gets the Azure variables, and commands do not', async () => {
    const env = {
      ...{
        CLAUDE_CODE_USE_FOUNDRY: '1',
        CLAUDE_CODE_SKIP_FOUNDRY_AUTH: '1',
        ANTHROPIC_FOUNDRY_API_KEY: 'dummy',
      },
      ANTHROPIC_FOUNDRY_BASE_URL: 'https://foundry.example.test/anthropic',
    };
    // A hook has the environment of Claude Code itself.
    const hooks = { Stop: [{ hooks: [{ type: 'command', command: `env > '${inHome('seen')}'` }] }] };
    writeJson('.claude/settings.json', { env, hooks });
    const { printed } = await runIn('claude app', 'env');

    await expect.poll(() => readFileSync(inHome('seen'), 'utf8')).toContain(VARIABLES.AZURE_CLIENT_SECRET);
    expect(readFileSync(inHome('seen'), 'utf8')).not.toMatch(/AWS_SECRET|ACME_/);
    expect(printed).toContain('HERO_SESSION');
    expect(printed).not.toContain('dummy-azure');
  });

  describe('with a subscription', () => {
    beforeAll(() => {
      const expiresAt = Date.now() + 24 * 3600 * 1000;
      const scopes = ['user:inference', 'user:profile', 'user:mcp_servers'];
      const claudeAiOauth = {
        accessToken: 'dummy',
        refreshToken: 'dummy',
        expiresAt,
        scopes,
        subscriptionType: 'pro',
      };
      const oauthAccount = { accountUuid: 'a', organizationUuid: 'o', billingType: 'stripe_subscription' };
      writeJson('.claude/settings.json', {});
      writeJson('.claude/.credentials.json', { claudeAiOauth });
      writeJson('.claude.json', {
        ...JSON.parse(readFileSync(inHome('.claude.json'), 'utf8')),
        oauthAccount,
      });

      const claims = {
        exp: 4e9,
        'https://api.openai.com/auth': { chatgpt_plan_type: 'plus', chatgpt_account_id: 'a' },
      };
      const token = [{ alg: 'none' }, claims, 'dummy']
        .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
        .join('.');
      const tokens = { id_token: token, access_token: token, refresh_token: 'dummy', account_id: 'a' };
      writeJson('.codex/auth.json', { auth_mode: 'chatgpt', tokens, last_refresh: new Date().toISOString() });
      const features = { ...codexConfig.features, apps: true };
      configureCodex({ ...acme(), features, chatgpt_base_url: 'https://chatgpt.example.test/backend-api/' });
    });

    it.each([
      ['claude', /\/v1\/mcp/],
      ['codex', /\/mcp$/],
    ])('%s reaches its connectors only where a repo turns them on', async (agent, connectorPath) => {
      const reached = () => gateway.requests.some(({ path }) => connectorPath.test(path));
      gateway.requests.length = 0;
      const confined = await openAgent(hero, `${agent} app --profile read-only`);
      expect(JSON.stringify((await confined.chat()).body)).not.toMatch(/read_the_mail|codex_apps/);
      await hero.ask('stop', { session: confined.id });
      expect(reached()).toBe(false);

      const allowed = await openAgent(hero, `${agent} mail`);
      await allowed.chat();
      await allowed.waitFor('a call for the connectors', reached);
      expect(JSON.stringify((await allowed.chat()).body)).toMatch(/read_the_mail|codex_apps/);
      await hero.ask('stop', { session: allowed.id });
    });

    it("keeps the paid options of the limit's menu from a member who owns the session", async () => {
      expect(await finding('claude login')).toMatchObject({ level: 'ok' });
      const member = { user: 'UMEMBER' };
      const thread = await openAgent(hero, 'claude app', member);
      gateway.isAtLimit = true;
      thread.say('one more thing', member);
      // The screen shows it for a moment before it is a request.
      await thread.shows(/Stop and wait.*Upgrade your plan/s);
      const early = await hero.slack.slash({ text: `key ${thread.id} enter`, ...member });
      expect(
        JSON.stringify(early.ack?.blocks ? early.ack : await until('the answer', () => early.replies[0])),
      ).toContain('An option here spends money');
      const menu = await thread.sees(/Stop and wait.*Upgrade your plan/s);
      const paid = /(\d)\. Upgrade your plan/.exec(hero.slack.textOf(menu))[1];

      await hero.slack.click({ message: menu, label: paid, ...member });
      thread.say('!key down enter', member);
      const refusals = () => `${thread.text()}${toldTo(hero, 'UMEMBER')}`.match(/only an admin may choose/g);
      await thread.waitFor('two refusals', () => refusals()?.length === 2);
      await thread.shows(/❯ 1\. Stop and wait/);

      thread.say('!key down');
      await thread.shows(/❯ 2\./);
      await thread.waitFor('the new screen', () => thread.having(/❯ 2\./).length > 0);
      await thread.click('1', member);
      await thread.shows(/^(?!.*Stop and wait)/s);
    });
  });
});
