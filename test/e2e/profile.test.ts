import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AGENTS, openAgent, sharedHero, toldTo } from './agent-thread.js';

const SWITCH = 'Switch to autonomous';
const hero = sharedHero();

test.each(AGENTS)(
  "%s's third approval offers autonomous, under which it finishes the same conversation",
  async (agent) => {
    const { slack, model } = hero;
    const thread = await openAgent(hero, `${agent} app`);
    const touch = (name) => ({ run: `touch ${agent}-${name}` });
    thread.prompt(touch('one'), touch('two'), touch('three'));
    for (const _approval of [1, 2]) {
      expect(slack.buttonsOf(await thread.button('Allow'))).not.toContain(SWITCH);
      await thread.click('Allow');
    }
    const asked = model.prompts.at(-1);
    model.on('Go on from where you were', touch('four'), { say: 'All touched.' });
    await thread.click(SWITCH);
    await thread.finishes('All touched.');

    expect(['three', 'four'].map((name) => thread.exists(`${agent}-${name}`))).toEqual([false, true]);
    expect(model.turns.at(-1).prompts).toContain(asked);
    expect(await hero.session(thread.id)).toMatchObject({ profile: 'autonomous', confined: true });
    await expect.poll(() => slack.textOf(thread.card)).toContain('profile `autonomous`');
    expect(thread.text()).not.toContain('Stopped');
  },
);

test("a shell gets the new profile's sandbox, within what its owner may have, though the daemon dies", async () => {
  const thread = await openAgent(hero, 'shell app', { user: 'UMEMBER' });
  thread.say('!profile Host', { user: 'UMEMBER' });
  await expect.poll(() => toldTo(hero, 'UMEMBER') + thread.text()).toContain("Only an admin's session");
  await expect(hero.ask('profile', { session: thread.id, name: 'autonomous' })).rejects.toThrow(
    "Only an admin's",
  );

  await hero.ask('profile', { session: thread.id, name: 'read-only' });
  await hero.restart();
  thread.say('touch written || echo refused-$?', { user: 'UMEMBER' });
  await thread.sees('refused-1');
  thread.say('!profile workspace', { user: 'UMEMBER' });
  thread.say('touch written; echo wrote-$?', { user: 'UMEMBER' });
  await thread.sees('wrote-0');
  expect(existsSync(join(hero.repo, 'written'))).toBe(true);
});
