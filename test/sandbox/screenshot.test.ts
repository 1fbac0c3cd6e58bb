import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { findBrowser } from '../../src/host/browser/browser.js';
import { AGENTS, lastResults, openAgent } from '../e2e/agent-thread.js';
import { startHero } from '../support/hero.js';
import { REMOTE_ADDRESS } from '../support/network.js';
import { writeFiles } from './registries.js';

const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const HOSTS = ['listed.test', 'unlisted.test', 'localhost', '127.0.0.1', REMOTE_ADDRESS];
const PAGE = `<meta name="viewport" content="width=device-width"><h1>Checkout</h1>
${HOSTS.map((host) => `<img src="http://${host}/logo.png">`).join('')}
<script>console.error('width', innerWidth, 'at', location.pathname); missing()</script>`;
const SERVER = `require('http').createServer((request, response) =>
  response.writeHead(200, { 'content-type': 'text/html' }).end(${JSON.stringify(PAGE)}),
).listen(process.env.PORT, 'localhost', () => console.log('Listening.'));`;

const reached = [];
const web = createServer(({ headers: { host } }, response) => {
  reached.push(host);
  response.end(Buffer.from(PNG, 'base64'));
});
let hero;

const widthOf = (png) => png.readUInt32BE(16);
const imagesIn = (thread) => hero.slack.files.filter((file) => file.thread_ts === thread.card.ts);
const TOML = '[repos.app]\nallowed_domains = ["listed.test"]\n';

async function setPreview(command) {
  const reloads = () => hero.log.split('Reloaded').length;
  const before = reloads();
  writeFileSync(join(hero.cwd, 'hero.toml'), `${TOML}preview = "${command}"\n`);
  await expect.poll(reloads).toBeGreaterThan(before);
}

test('without a browser, it says how to get one', async () => {
  await expect(findBrowser({ CHROME_BIN: '/nowhere' })).rejects.toThrow(/install.*CHROME_BIN/);
});

describe.runIf(process.platform === 'linux')('a screenshot', () => {
  beforeAll(async () => {
    await once(web.listen(0, '127.0.0.1'), 'listening');
    const names = { 'listed.test': REMOTE_ADDRESS, 'unlisted.test': REMOTE_ADDRESS };
    hero = await startHero({ toml: TOML, network: { names, webPort: web.address().port } });
    writeFiles(hero.repo, { 'server.js': SERVER });
  });
  afterAll(async () => {
    await hero?.close();
    web.close();
    expect(hero.slack.violations).toEqual([]);
  });

  test("shows a shell's server with its errors, and the page reaches only the listed hosts", async () => {
    const thread = await openAgent(hero, 'shell app');
    await expect(hero.ask('screenshot', { session: thread.id, port: 80 })).rejects.toThrow(
      'Nothing answers on port 80',
    );
    thread.say('PORT=3000 node server.js');
    await thread.sees('Listening.');
    await hero.restart();

    thread.say('!screenshot 3000 cart');
    await thread.sees(/width 390 at \/cart.*Uncaught ReferenceError: missing/s);
    expect(widthOf((await thread.file('screenshot.png')).bytes)).toBe(780);
    expect(reached).toEqual(['listed.test']);
    await hero.slack.click({ message: await thread.button('Desktop'), label: 'Desktop' });
    await thread.sees('width 1280 at /cart');

    const words = [hero.bin, 'screenshot', thread.id, 'http://localhost:3000/pay', '--desktop'];
    const { stdout } = await promisify(execFile)(process.execPath, words, {
      env: hero.env,
      encoding: 'buffer',
    });
    expect(widthOf(stdout)).toBe(1280);
    await hero.ask('end', { session: thread.id });
  });

  test.each(AGENTS)(
    'of the preview reaches %s and its thread, and so does an image that it makes',
    async (agent) => {
      const thread = await openAgent(hero, `${agent} app --profile autonomous`);
      await setPreview('echo No such script; exit 3');
      await expect(hero.ask('screenshot', { session: thread.id, port: 4000 })).rejects.toThrow(
        /exited with code 3.*It said:\nNo such script/s,
      );
      await setPreview('node server.js');

      const tool = { mcp: { server: 'hero', tool: 'take_screenshot', input: { port: 4000 } } };
      thread.prompt(tool, { run: `echo ${PNG} | base64 -d >${agent}.png` }, { say: 'Looked.' });
      await thread.click('Allow');
      await thread.finishes('Looked.');
      await thread.sees('Hero ran `node server.js` for it, in a sandbox of its own');
      expect(lastResults(hero)).toContain('missing is not defined');
      expect(JSON.stringify(hero.model.turns.at(-1).body)).toMatch(/image\/(png|jpeg)/);
      await thread.file(`${agent}.png`);
      expect(imagesIn(thread).map(({ name }) => name)).toEqual(['screenshot.png', `${agent}.png`]);
      expect((await hero.tmux.survey()).map(({ role }) => role)).not.toContain('preview');
    },
  );
});
