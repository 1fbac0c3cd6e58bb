import { once } from 'node:events';
import { chmodSync, mkdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { heroPaths, prepareHome, stateFolder } from '../../src/config/paths.js';
import { scratch } from '../support/scratch.js';

const mode = (path) => statSync(path).mode & 0o777;

function deepHome() {
  const env = { HERO_HOME: join(scratch(), 'é'.repeat(50)) };
  const paths = heroPaths(env);
  const sockets = dirname(paths.controlSocket);
  onTestFinished(() => rmSync(sockets, { recursive: true, force: true }));
  return { env, paths, sockets };
}

test("the home is in the user's state folder unless HERO_HOME names one", () => {
  const HOME = scratch();
  expect(heroPaths({ HOME, HERO_HOME: '' }).home).toBe(join(HOME, '.local/state/hero'));
  expect(heroPaths({ HOME, HERO_HOME: '~/h' }).home).toBe(join(HOME, 'h'));
});

test('on macOS a new home has no space in it, and an installation in Application Support stays there', () => {
  const HOME = scratch();
  const [current, earlier] = ['.local/state/hero', 'Library/Application Support/hero'].map((path) =>
    join(HOME, path),
  );
  const chosen = () => stateFolder({ HOME, XDG_STATE_HOME: '/elsewhere' }, 'darwin');
  expect(chosen()).toBe(current);

  // Set up, and never started.
  for (const folder of [current, earlier]) mkdirSync(folder, { recursive: true });
  expect(chosen()).toBe(earlier);
  writeFileSync(join(current, 'hero.db'), '');
  expect(chosen()).toBe(current);
  writeFileSync(join(earlier, 'hero.db'), '');
  expect(chosen()).toBe(earlier);
  expect(stateFolder({ HOME }, 'linux')).toBe(current);
});

test('two spellings of one home give the same paths, before it exists too', () => {
  const [real, other] = [scratch(), scratch()];
  symlinkSync(real, join(other, 'link'));
  expect(heroPaths({ HERO_HOME: join(other, 'link/h/') })).toEqual(heroPaths({ HERO_HOME: join(real, 'h') }));
});

test('the folders are closed to other users, even if they were open', async () => {
  const paths = heroPaths({ HERO_HOME: scratch() });
  chmodSync(paths.home, 0o755);
  await prepareHome(paths);
  expect([mode(paths.home), mode(paths.sessions)]).toEqual([0o700, 0o700]);
});

test('a shared folder or a file is refused as the home, and left as it is', async () => {
  const shared = scratch();
  chmodSync(shared, 0o1777);
  writeFileSync(join(shared, 'file'), '');
  for (const HERO_HOME of [shared, join(shared, 'file')]) {
    await expect(prepareHome(heroPaths({ HERO_HOME }))).rejects.toThrow('Set HERO_HOME');
  }
  expect(mode(shared)).toBe(0o777);
});

test('a deep home gets sockets that work, in a private folder of its own, whatever TMPDIR is', async () => {
  const { env, paths, sockets } = deepHome();
  await prepareHome(paths);
  const server = createServer().listen(paths.controlSocket);
  onTestFinished(() => void server.close());
  await once(server, 'listening');

  expect(statSync(paths.controlSocket).isSocket()).toBe(true);
  expect(mode(sockets)).toBe(0o700);
  expect(heroPaths({ ...env, TMPDIR: scratch() })).toEqual(paths);
  expect(deepHome().sockets).not.toBe(sockets);
});

test('a socket folder that is a link, or open to others, is refused', async () => {
  const { env, paths, sockets } = deepHome();
  symlinkSync(scratch(), sockets);
  await expect(prepareHome(paths)).rejects.toThrow('only you can open');

  rmSync(sockets);
  mkdirSync(sockets);
  chmodSync(sockets, 0o777);
  expect(() => heroPaths(env)).toThrow('only you can open');
});
