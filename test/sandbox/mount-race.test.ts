import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openAgent } from '../e2e/agent-thread.js';
import { startHero } from '../support/hero.js';
import { scratch } from '../support/scratch.js';

/** Its bubblewrap says `failures` times what the real one says of a file that was replaced under it. */
async function rig(failures) {
  const [bin, due] = [scratch(), scratch()];
  for (let index = 0; index < failures; index++) writeFileSync(join(due, `${index}`), '');
  const script = `#!/bin/sh
case "$*" in *.claude.json*)
  for failure in ${due}/*; do
    rm "$failure" 2>/dev/null || break
    echo "bwrap: Can't bind mount /dev/null on $HOME/.claude.json: Invalid argument" >&2
    exit 1
  done
esac
exec /usr/bin/bwrap "$@"
`;
  writeFileSync(join(bin, 'bwrap'), script, { mode: 0o755 });
  const hero = await startHero({ start: false });
  onTestFinished(() => hero.close());
  hero.env.PATH = `${bin}:${hero.env.PATH}`;
  await hero.start();
  return { hero, failuresLeft: () => readdirSync(due).length };
}

if (process.platform === 'linux') {
  test('a shell starts though a file is replaced while its sandbox is built', async () => {
    const { hero, failuresLeft } = await rig(2);
    const thread = await hero.open('shell app');
    thread.say('echo ran-$((1+1))');
    await thread.sees('ran-2');
    expect(failuresLeft()).toBe(0);
    expect(thread.text()).not.toContain('bwrap');
  });

  test('Codex starts though a file is replaced while its sandbox is built', async () => {
    const { hero, failuresLeft } = await rig(2);
    const thread = await openAgent(hero, 'codex app');
    expect(failuresLeft()).toBe(0);
    expect((await thread.chat('hello')).prompts).toEqual(['hello']);
    expect(thread.text()).not.toContain('bwrap');
  });

  test.each(['shell', 'codex'])('%s: a mount that keeps failing is quoted in the thread', async (runtime) => {
    const { hero } = await rig(50);
    const thread = await hero.open(`${runtime} app`, { ready: false });
    await thread.sees("Can't bind mount");
    await thread.reaches('error');
  });
}
