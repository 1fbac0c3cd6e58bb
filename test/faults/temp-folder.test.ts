import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, readlinkSync, realpathSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { workFolders } from '../../src/config/paths.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';
import { stateOf } from '../tmux/fixture.js';

const root = realpathSync(mkdtempSync(join(tmpdir(), 'hero-')));
const web = createServer((_request, response) => response.end('pong\n'));
let hero: Awaited<ReturnType<typeof startHero>>;
let fetchCommand: string;

beforeAll(async () => {
  await once(web.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${web.address().port}`;
  fetchCommand = `mktemp >/dev/null && curl -sS --noproxy '' http://${host}/`;
  hero = await startHero({
    // With a home this long, all of Hero's sockets are reached through /tmp.
    env: { HERO_HOME: join(root, 'long home '.repeat(10).trim()), HERO_HEARTBEAT_SECONDS: '0.3' },
    toml: (repo) => `[repos.app]\npath = "${repo}"\nallowed_domains = ["${host}"]\n`,
  });
});
afterAll(async () => {
  await hero.close();
  clean();
  web.close();
  rmSync(root, { recursive: true, force: true });
});

/** The links in /tmp that lead into this Hero's home. */
function links() {
  const leadsHere = (path) => {
    try {
      return resolve('/tmp', readlinkSync(path)).startsWith(root);
    } catch {
      return false;
    }
  };
  return readdirSync('/tmp')
    .map((name) => join('/tmp', name))
    .filter(leadsHere);
}

/** Removes what this Hero has in /tmp, as a cleaner would, and nothing of anyone else's. */
function clean() {
  for (const path of [...links(), dirname(hero.paths.controlSocket)])
    rmSync(path, { recursive: true, force: true });
}

const socketsOf = ({ id }) => join(workFolders(hero.paths, id).support, 'tmp');
const inspect = ({ id }) =>
  until('Hero to answer', () => hero.ask('inspect', { session: id }).catch(() => {}));

it('goes on after a cleaner, whether the daemon runs or not', async () => {
  const [shell, claude] = [await hero.open('shell app'), await hero.open('claude app --profile autonomous')];
  hero.model.on('fetch', { run: fetchCommand }, ({ prompt, toolResults }) => ({
    say: `${prompt.trim()}: ${toolResults.at(-1).text}`,
  }));
  const bothFetch = async (round) => {
    shell.say(`echo "fetch ${round}: $(${fetchCommand})"`);
    claude.say(`fetch ${round}`);
    for (const thread of [shell, claude]) await thread.sees(`fetch ${round}: pong`);
    for (const thread of [shell, claude]) await thread.reaches('idle');
  };
  await bothFetch(1);
  const panes = await hero.tmux.survey();

  clean();
  expect((await inspect(claude)).text).toContain('Nothing is stuck');
  await bothFetch(2);

  await hero.kill();
  clean();
  await hero.restart();
  await bothFetch(3);
  expect(await hero.tmux.survey()).toEqual(panes);

  for (const thread of [shell, claude]) {
    const bridge = readdirSync(socketsOf(thread)).find((name) => /^claude-http-|proxy\.sock$/.test(name));
    rmSync(join(socketsOf(thread), bridge));
    const { text } = await inspect(thread);
    expect(text).toMatch(/lost the sockets of its network proxy.*`!stop` and `!resume`/);
    expect(text).not.toContain('Nothing is stuck');
    await hero.ask('stop', { session: thread.id });
    await thread.reaches('closed');
  }
  expect(links()).toEqual([]);
});

it("ends a paused shell's sandbox when its pane is killed, and leaves no sockets", async () => {
  const thread = await hero.open('shell app');
  await hero.ask('pause', { session: thread.id });
  const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' }).trim().split('\n');
  const all = table.map((line) => line.trim().split(/\s+/).map(Number));
  const family = [(await thread.pane()).pid];
  for (const pid of family)
    family.push(...all.filter(([, parent]) => parent === pid).map(([child]) => child));
  expect(readdirSync(socketsOf(thread))).not.toEqual([]);

  process.kill(family[0], 'SIGKILL');
  await thread.sees('It was paused, so it stays down');
  await expect.poll(() => Promise.all(family.map(stateOf))).toEqual(family.map(() => 'gone'));
  await expect.poll(() => existsSync(socketsOf(thread))).toBe(false);
});

it('does not quote a reply that has not been delivered', async () => {
  const thread = await hero.open('shell app');
  await hero.ask('send', { session: thread.id, text: 'true delivered' });
  await thread.reaches('idle');
  expect((await inspect(thread)).block).toContain('true delivered');

  await hero.ask('pause', { session: thread.id });
  await hero.ask('send', { session: thread.id, text: 'hunter2' });
  const reply = JSON.stringify(await inspect(thread));
  expect(reply).toContain('1 waiting');
  expect(reply).not.toContain('hunter2');
});
