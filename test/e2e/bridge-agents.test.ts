import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { tokenFileOf } from '../../src/engine/bridge/identity.js';
import { bridgeEntry } from '../../src/front-ends/mcp/entry.js';
import { HERO_BIN, threadOf } from '../support/hero.js';
import { until } from '../support/until.js';
import { AGENTS, lastResults, openAgent, sharedHero } from './agent-thread.js';

const tool = (name, input = {}) => ({ mcp: { server: 'hero', tool: name, input } });

const commandLines = () =>
  execFileSync('ps', ['-A', '-ww', '-o', 'args='], { encoding: 'utf8', maxBuffer: 2 ** 26 });

/** Puts an entry named `hero` into the user's own settings, and returns a function that takes it out. */
function installEntry({ env, repo }, agent, { disabled = false, ...entry }) {
  const file = join(env.HOME, agent === 'claude' ? '.claude.json' : '.codex/config.toml');
  const before = readFileSync(file, 'utf8');
  if (agent === 'claude') {
    const settings = { ...JSON.parse(before), mcpServers: { hero: entry } };
    settings.projects[repo].disabledMcpServers = disabled ? ['hero'] : [];
    writeFileSync(file, JSON.stringify(settings));
  } else {
    const keys = Object.entries({ ...entry, enabled: !disabled });
    const lines = keys.map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
    writeFileSync(file, `${before}\n[mcp_servers.hero]\n${lines.join('')}`);
  }
  return () => writeFileSync(file, before);
}

describe.each(AGENTS)('%s with the bridge', (agent) => {
  const hero = sharedHero();
  let thread: Awaited<ReturnType<typeof openAgent>>;

  beforeAll(async () => {
    thread = await openAgent(hero, `${agent} app`);
  });
  afterEach(() => thread.skip());

  const workers = async () => (await hero.sessions()).filter(({ parentId }) => parentId === thread.id);

  /** Allows whatever is asked, until the turn is over. */
  async function allowAll(session = thread) {
    const asking = () => session.replies().find((each) => hero.slack.buttonsOf(each).includes('Allow'));
    for (;;) {
      await session.waitFor('a request or the end', () => asking() || session.having('Done.')[0]);
      if (!asking()) return session.finishes();
      await session.click('Allow');
    }
  }

  it('is denied the socket and its token in its shell, where the CLI points to the bridge', async () => {
    const { controlSocket, sessions } = hero.paths;
    const connect = `require('net').connect('${controlSocket}', () => process.exit(console.log('got through'))).on('error', (e) => console.log('denied:' + e.code))`;
    const script = [
      `node -e "${connect}"`,
      `cat ${tokenFileOf(sessions, thread.id)}`,
      'env | grep herobridge',
      `HERO_HOME=${hero.home} node ${HERO_BIN} sessions`,
      'true',
    ];
    writeFileSync(join(hero.repo, 'reach.sh'), script.join('\n'));
    thread.prompt({ run: 'sh reach.sh 2>&1' });
    await allowAll();

    expect(lastResults(hero)).toMatch(/denied:(EPERM|EACCES|ENOENT)/);
    expect(lastResults(hero)).not.toMatch(/got through|herobridge_/);
    expect(lastResults(hero)).toContain('use the `hero` MCP tools');
  });

  it('starts no worker until its owner has seen the command, and none on Deny', async () => {
    thread.prompt(tool('tmux_start_session', { command: 'touch unapproved' }));
    const card = await thread.button('Deny');
    expect(hero.slack.textOf(card)).toContain('touch unapproved');
    await thread.click('Deny');
    await thread.reaches('idle');
    expect(await workers()).toEqual([]);
  });

  it.each(['read-only', 'autonomous', 'host'])(
    'asks before a worker starts under %s too',
    async (profile) => {
      const other = await openAgent(hero, `${agent} app --profile ${profile}`);
      other.prompt(tool('tmux_start_session', { command: 'touch unapproved' }));
      expect(hero.slack.textOf(await other.button('Deny'))).toContain('touch unapproved');
      await hero.ask('end', { session: other.id });
    },
  );

  it('has the name of the token file on its command line, and not the token', () => {
    const file = tokenFileOf(hero.paths.sessions, thread.id);
    expect(commandLines()).toContain(file);
    expect(commandLines()).not.toContain(readFileSync(file, 'utf8'));
  });

  it('inspects, starts a worker and waits for its output', async () => {
    const worker = async () => (await workers())[0].id;
    thread.prompt(
      tool('workspace_status'),
      tool('tmux_start_session', { command: 'echo answer-$((6 * 7))' }),
      async () => tool('wait_for_output', { session: await worker(), text: 'answer-42' }),
      async () => tool('tmux_capture_pane', { session: await worker() }),
    );
    await allowAll();

    const [status, , waited, captured] = hero.model.requests
      .findLast(({ kind }) => kind === 'turn')
      .toolResults.map(({ text }) => text);
    expect(status).toContain(`"you":{"session":"${thread.id}"`);
    expect(waited).toContain('"outcome":"text"');
    expect(captured).toContain('answer-42');

    const id = await worker();
    await thread.sees(`Started worker`);
    const card = await until('its card', () =>
      hero.slack.messages().find((each) => hero.slack.textOf(each).includes(`worker of`)),
    );
    expect(hero.slack.textOf(card)).toContain(thread.id);
    await threadOf(hero, id, card).sees('answer-42');
  });

  it.each([
    ['disabled', () => ({ ...bridgeEntry(hero.paths.controlSocket), disabled: true }), 'is disabled'],
    ['foreign', () => ({ command: 'true', args: [] }), "is not Hero's"],
  ])('leaves a %s entry of that name in force, and says so once', async (_kind, entry, words) => {
    await hero.ask('stop', { session: thread.id });
    const remove = installEntry(hero, agent, entry());
    try {
      await thread.chat();
      expect(commandLines()).not.toContain(tokenFileOf(hero.paths.sessions, thread.id));
      await hero.ask('stop', { session: thread.id });
      await thread.chat();
      expect(thread.having(words)).toHaveLength(1);
    } finally {
      await hero.ask('stop', { session: thread.id });
      remove();
    }
  });

  it("binds the user's own installed entry to the session, whichever socket it names", async () => {
    await hero.ask('stop', { session: thread.id });
    installEntry(hero, agent, bridgeEntry(join(hero.root, 'absent.sock')));
    thread.prompt(tool('workspace_status'));
    await allowAll();
    expect(lastResults(hero)).toContain(`"you":{"session":"${thread.id}"`);
  });
});
