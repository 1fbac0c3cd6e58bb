import { spawn } from 'node-pty';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { HERO_BIN, startHero, threadOf } from '../support/hero.js';
import { until } from '../support/until.js';
import { AGENTS } from './agent-thread.js';

let hero;
let channel;

beforeAll(async () => {
  hero = await startHero({ toml: '[repos.app]\nchannel = "app"\n', start: false });
  channel = hero.slack.createChannel({ name: 'app', botIsMember: true, members: ['UOWNER'] });
  await hero.start();
  await until('the channel', async () => JSON.stringify(await hero.ask('doctor')).includes('#app'));
});
afterAll(() => hero.close());

it.each(AGENTS)(
  '`hero start %s --attach` is one conversation in the terminal and in Slack',
  async (agent) => {
    const terminal = spawn(process.execPath, [HERO_BIN, 'start', agent, '--attach'], {
      cwd: hero.repo,
      env: { ...hero.env, TERM: 'xterm-256color' },
      cols: 120,
      rows: 40,
    });
    onTestFinished(() => terminal.kill());
    let shown = '';
    terminal.onData((data) => {
      shown += data;
    });
    const shows = (text) =>
      until(
        () => `${text} in ${shown}`,
        () => shown.includes(text),
        60_000,
      );

    await shows('Ctrl-b d');
    const id = /Started `(\w+)`/.exec(shown)[1];
    const isCard = (message) => hero.slack.textOf(message).includes(id);
    const thread = threadOf(
      hero,
      id,
      await until('the card', () => hero.slack.messages(channel).find(isCard)),
    );

    hero.model.on('from the phone', { say: 'Marzipan.' });
    thread.say('from the phone');
    await thread.sees('Marzipan.');
    await shows('Marzipan');
    await thread.reaches('idle');

    terminal.write('\x1b[200~laptop\x1b[201~');
    await shows('laptop');
    terminal.write('\r');
    await thread.sees('You said: laptop');
    expect(await hero.sessions()).toHaveLength(AGENTS.indexOf(agent) + 1);
  },
);
