import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { startHero } from '../support/hero.js';

// CI repeats these tests with another Node and tmux first on the PATH, which proves nothing unless they are used.
test('the daemon and its sessions use the Node and the tmux that the tests were started with', async () => {
  const hero = await startHero({ slack: false });
  onTestFinished(() => hero.close());
  const tmux = (...args) => execFileSync('tmux', args, { encoding: 'utf8' }).trim();

  const { id } = JSON.parse((await hero.cli('start', 'shell', 'app', '--json')).stdout);
  const { stdout } = await hero.cli('send', id, 'node --version; tmux -V', '--wait');

  expect(hero.process.spawnfile).toBe(process.execPath);
  expect(stdout).toBe(`${process.version}\n${tmux('-V')}\n`);
  expect(tmux('-S', hero.paths.tmuxSocket, 'display-message', '-p', 'tmux #{version}')).toBe(tmux('-V'));
});
