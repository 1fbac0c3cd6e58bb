import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

/** Another program with the app's token. It acknowledges what it gets, and does nothing with it. */
async function connectOther(slack) {
  const answer = await fetch(new URL('apps.connections.open', slack.url), {
    method: 'POST',
    headers: { authorization: `Bearer ${slack.appToken}` },
  });
  const socket = new WebSocket((await answer.json()).url).on('error', () => {});
  socket.on('message', (data) => {
    const { envelope_id } = JSON.parse(data);
    if (envelope_id) socket.send(JSON.stringify({ envelope_id }));
  });
  await once(socket, 'message');
  return socket;
}

test('replies that another connection takes run once and in order, and the admin is told', async () => {
  const hero = await startHero({ env: { HERO_PROFILE: 'host' } });
  onTestFinished(() => hero.close());
  const { slack } = hero;
  const thread = await hero.open('shell app');
  const reconnecting = slack.fail('apps.connections.open', 'stall');
  slack.refreshSocket();
  await until('Hero to reconnect', () => reconnecting.hits);
  await connectOther(slack);
  reconnecting.release();
  const toAdmin = () => slack.messages(slack.dm('UOWNER')).map(slack.textOf);
  await expect.poll(toAdmin).toEqual([expect.stringContaining('shares this Slack app')]);

  for (let index = 0; index < 6; index++) thread.say(`echo ${index} >> runs`);
  slack.loseEvents(true);
  await until('the thread to be read', () => thread.replies().length > 0);
  thread.say('echo last >> runs; echo end$((1+1))');
  await thread.sees('end2');

  expect(readFileSync(join(hero.repo, 'runs'), 'utf8')).toBe('0\n1\n2\n3\n4\n5\nlast\n');
  expect(toAdmin()).toHaveLength(1);
  expect(slack.violations).toEqual([]);
});

test('a connection that is only left over alarms nobody', async () => {
  const hero = await startHero({ start: false });
  onTestFinished(() => hero.close());
  const other = await connectOther(hero.slack);
  await hero.start();
  await until('the warning', () => hero.log.includes('shares this Slack app'));
  other.terminate();

  await expect.poll(async () => (await hero.ask('doctor')).text, { interval: 500 }).not.toContain('shares');
  expect(hero.slack.messages(hero.slack.dm('UOWNER'))).toEqual([]);
});
