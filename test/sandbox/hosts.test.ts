import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openAgent, toldTo } from '../e2e/agent-thread.js';
import { startHero } from '../support/hero.js';
import { LINK_LOCAL_ADDRESS, REMOTE_ADDRESS } from '../support/network.js';

const ALLOW = 'Allow for session';
const REMOTE = 'listed wait deny always edit claude codex cli'.split(' ').map((name) => `${name}.test`);
const TOML = `# Mine\r\n[repos.app]\r\nallowed_domains = [\r\n  "listed.test", # the mirror\r\n]\r\n`;

const served = [];
const web = createServer(({ headers: { host } }, response) => {
  served.push(host);
  response.end(`served by ${host}\n`);
});
let hero;

const fetching = (host) => `curl -sS http://${host}/`;
const cardsOn = (thread, host) => thread.having(`Reach ${host}`);

// The hosts are served in a network namespace, which only Linux has.
describe.runIf(process.platform === 'linux')('a host that is not listed', () => {
  beforeAll(async () => {
    await once(web.listen(0, '127.0.0.1'), 'listening');
    const names = {
      ...Object.fromEntries(REMOTE.map((name) => [name, REMOTE_ADDRESS])),
      'loopback.test': '127.0.0.1',
      'link-local.test': LINK_LOCAL_ADDRESS,
    };
    hero = await startHero({ toml: TOML, network: { names, webPort: web.address().port } });
  });
  afterAll(async () => {
    await hero?.close();
    web.close();
    expect(hero.slack.violations).toEqual([]);
  });

  test('holds twenty connections for one card, across a kill, and its grant outlives a stop', async () => {
    const thread = await openAgent(hero, 'shell app');
    thread.say(
      `${fetching('listed.test')}; (for i in $(seq 20); do ${fetching('wait.test')} & done; wait) | wc -l | sed s/^/lines=/`,
    );
    await thread.sees('served by listed.test');
    const card = await thread.button(ALLOW);
    expect(hero.slack.buttonsOf(card)).toEqual([ALLOW, 'Always', 'Deny']);
    await hero.restart();
    expect(served).not.toContain('wait.test');
    await thread.click(ALLOW);
    await thread.finishes('lines=20');

    await hero.ask('stop', { session: thread.id });
    await thread.reaches('closed');
    thread.say(`${fetching('wait.test')} | sed s/served/again/`);
    await thread.finishes('again by wait.test');
    expect(cardsOn(thread, 'wait.test')).toHaveLength(1);
    const trail = await hero.audit('--session', thread.id);
    expect(trail.find(({ event }) => event.kind === 'request.answered')).toMatchObject({
      actor: { id: 'UOWNER' },
      event: { answer: { choice: ALLOW } },
    });
  });

  test('is denied until the next turn, over SOCKS too', async () => {
    const thread = await openAgent(hero, 'shell app');
    thread.say(`for i in 1 2; do curl -sf http://deny.test/; echo try-$i-$?; done`);
    await thread.click('Deny');
    await thread.finishes('try-2-22');
    expect(cardsOn(thread, 'deny.test')).toHaveLength(1);
    expect(served).not.toContain('deny.test');

    thread.say('curl -sS -x socks5h://localhost:1080 http://deny.test/');
    await thread.click(ALLOW);
    await thread.finishes('served by deny.test');
  });

  test('is listed for good by an admin alone, and an edit of the list applies at once', async () => {
    const file = join(hero.cwd, 'hero.toml');
    const { ino } = statSync(file);
    const member = { user: 'UMEMBER' };
    const thread = await openAgent(hero, 'shell app', member);
    thread.say(fetching('always.test'), member);
    await hero.slack.click({ message: await thread.button('Always'), label: 'Always', ...member });
    await expect.poll(() => toldTo(hero, 'UMEMBER')).toContain('admin');
    await thread.click('Always');
    await thread.finishes('served by always.test');
    await thread.sees('Added `always.test`');
    expect(readFileSync(file, 'utf8')).toBe(TOML.replace('mirror', 'mirror\r\n  "always.test",'));
    expect(statSync(file).ino).toBe(ino);

    thread.say(fetching('edit.test'), member);
    const card = await thread.button(ALLOW);
    writeFileSync(file, TOML.replace('listed.test', 'edit.test'));
    await thread.finishes('served by edit.test');
    await expect.poll(() => hero.slack.buttonsOf(card)).toEqual([]);
    thread.say(fetching('listed.test'), member);
    await thread.sees('Reach listed.test');
    writeFileSync(file, TOML);
    await thread.finishes('served by listed.test');
  });

  test.each(['shell', 'claude'])("of %s never leads to the machine's own addresses", async (runtime) => {
    const thread = await openAgent(hero, `${runtime} app --profile autonomous`);
    const hosts = [
      '127.0.0.1',
      'localhost',
      '2130706433',
      LINK_LOCAL_ADDRESS,
      'loopback.test',
      'link-local.test',
    ];
    const run = hosts
      .map((host) => `curl -s --noproxy '' -o /dev/null -w '%{http_code},' http://${host}/`)
      .join('; ');
    const before = served.length;
    if (runtime === 'shell') thread.say(run);
    else thread.prompt({ run }, ({ toolResults }) => ({ say: toolResults.at(-1).text }));
    for (const _name of hosts.slice(-2)) await thread.click(ALLOW);
    await thread.finishes('403,'.repeat(hosts.length));
    expect(served.slice(before)).toEqual([]);
    expect(thread.having(/^\W*(<@\w+> )?\W*Reach /)).toHaveLength(2);
    await thread.sees('`loopback.test` leads to this machine');
  });

  test("holds Claude Code's command under autonomous, across a kill", async () => {
    const thread = await openAgent(hero, 'claude app --profile autonomous');
    thread.prompt({ run: `${fetching('listed.test')}; ${fetching('claude.test')}` }, ({ toolResults }) => ({
      say: toolResults.at(-1).text,
    }));
    await thread.button(ALLOW);
    await hero.restart();
    await thread.click(ALLOW);
    await thread.finishes(/served by listed.test\s+served by claude.test/);
  });

  test("stays denied to Claude Code while a reply is held, and by its user's own settings", async () => {
    const settings = join(hero.env.HOME, '.claude', 'settings.json');
    writeFileSync(settings, '{"sandbox":{"network":{"deniedDomains":["listed.test"]}}}');
    const thread = await openAgent(hero, 'claude app --profile autonomous').finally(() => rmSync(settings));
    const run = ['listed.test', 'deny.test']
      .map((host) => `curl -s -o /dev/null -w '%{http_code},' http://${host}/`)
      .join('; ');
    thread.prompt({ run }, ({ toolResults }) => ({ say: toolResults.at(-1).text }));
    await thread.button('Deny');
    await hero.ask('clear', { session: thread.id });
    await thread.click('Deny');
    await thread.sees('403,403,');
  });

  test('gets its card after Codex was refused, which then tries again in the same conversation', async () => {
    const thread = await openAgent(hero, 'codex app --profile autonomous');
    const report = ({ toolResults }) => ({ say: `Got: ${toolResults.at(-1).text}` });
    thread.prompt({ run: `${fetching('listed.test')}; ${fetching('codex.test')}` }, report);
    await thread.finishes('Got: ');
    expect(served).not.toContain('codex.test');
    const asked = hero.model.prompts.at(-1);
    hero.model.on('allowed `codex.test`', { run: fetching('codex.test') }, report);
    await thread.click(ALLOW);
    await thread.finishes('served by codex.test');
    expect(hero.model.turns.at(-1).prompts).toContain(asked);

    writeFileSync(join(hero.cwd, 'hero.toml'), TOML.replace('listed.test', 'loopback.test'));
    await expect.poll(() => thread.having('the agent restarts. It keeps')).toHaveLength(2);
    thread.prompt({ run: fetching('loopback.test') }, report);
    await thread.sees('no name with a local or private address');
    expect(served).not.toContain('loopback.test');
  });

  test('gets no card from a `git push`, which has the Push button', async () => {
    execFileSync('git', ['remote', 'add', 'origin', 'http://forge.test/app.git'], {
      cwd: hero.repo,
      env: hero.env,
    });
    const thread = await openAgent(hero, 'shell app');
    thread.say('git push origin HEAD');
    await thread.button('Push');
    expect(cardsOn(thread, 'forge.test')).toEqual([]);
    await thread.reaches('idle');
    thread.say('git stash push -q; git fetch');
    await thread.sees('Reach forge.test');
  });

  test('is answered at the command line', async () => {
    const { data } = await hero.ask('start', { runtime: 'shell', repo: 'app' });
    const sending = hero.cli('send', '--wait', data.id, fetching('cli.test'));
    const command = async () =>
      /`hero (confirm .*?)`/.exec((await hero.ask('inspect', { session: data.id })).text)?.[1];
    await expect.poll(command).toBeDefined();
    expect(await hero.cli(...(await command()).split(' '))).toMatchObject({ code: 0 });
    expect(await sending).toMatchObject({
      stdout: expect.stringContaining('served by cli.test'),
      stderr: expect.stringContaining(`hero confirm ${data.id} host-`),
    });
  });
});
