import { existsSync, mkdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { codexRuntime } from '../../../src/runtimes/codex/index.js';
import { scratch } from '../../support/scratch.js';
import { until } from '../../support/until.js';
import { startCodex } from './codex-rig.js';

test('a start-up dialog is shown and waits for keys, and then the hooks of the user run', async () => {
  const marker = join(scratch(), 'hook-ran');
  const hooks = { Stop: [{ hooks: [{ type: 'command', command: `touch ${marker}` }] }] };
  const prepare = (folder) => writeFileSync(join(folder, 'hooks.json'), JSON.stringify({ hooks }));
  const { rig, next, press } = await startCodex({ prepare });

  const first = await next('request.opened');
  expect(first.request).toEqual({ type: 'dialog', screen: expect.stringContaining('Hooks need review') });
  expect(JSON.stringify(rig.checkpoint)).not.toContain('Hooks');
  await rig.restartDaemon();
  expect(await rig.send('hello')).toEqual({ status: 'held', why: 'request' });

  await press('Down');
  rig.driver.keysPressed();
  const second = await next('request.opened');
  expect(second.request.screen).toContain('› 2. Trust all');
  await press('Enter');
  rig.driver.keysPressed();
  await rig.turn('hello');

  await until('the hook', () => existsSync(marker));
  expect(rig.of('request.closed').map(({ requestId, how }) => [requestId, how])).toEqual([
    [first.requestId, 'answered'],
    [second.requestId, 'answered'],
  ]);
});

test('a reply that a hook blocks is told, and not sent again', async () => {
  const hooks = { UserPromptSubmit: [{ hooks: [{ type: 'command', command: 'echo no >&2; exit 2' }] }] };
  const prepare = (folder) => writeFileSync(join(folder, 'hooks.json'), JSON.stringify({ hooks }));
  const { rig, model, next, press } = await startCodex({ prepare });
  await next('request.opened');
  await press('Down', 'Enter');
  rig.driver.keysPressed();
  await rig.turn('blocked');

  expect(await next('notice')).toMatchObject({ text: expect.stringContaining('hooks'), block: 'blocked' });
  expect(rig.checkpoint.outbox).toEqual([]);
  expect(model.prompts).toEqual([]);
});

test('it starts from a session folder too deep for a socket path, and puts its socket back from there', async () => {
  const dir = join(scratch(), 'a "deep" folder: 100% #1 '.repeat(8));
  mkdirSync(dir);
  const { rig, shows } = await startCodex({ alter: (context) => ({ ...context, dir }) });
  await rig.ready();
  await rig.restartDaemon(() => rmSync(realpathSync(join(dir, 'codex.sock'))));
  await rig.turn('hello');

  await shows('You said: hello');
});

test('a broken config.toml is refused, with the place', async () => {
  const prepare = (folder) => writeFileSync(join(folder, 'config.toml'), 'model = ');

  await expect(startCodex({ prepare })).rejects.toThrow('config.toml:1:9');
});

test('read-only writes nothing, and offers no way to', async () => {
  const { rig, model } = await startCodex({ profile: 'read-only' });
  const write = { path: join(rig.cwd, 'file'), content: 'x' };
  model.on(
    'try',
    { run: 'cat README.md' },
    { run: 'touch file' },
    { run: 'touch file', escalate: true },
    { write },
  );
  await rig.turn('try');

  expect(model.turns.at(-1).toolResults).toHaveLength(4);
  expect(model.turns.at(-1).toolResults[0].text).toContain('Playground');
  expect(existsSync(write.path)).toBe(false);
});

test.each([
  ['autonomous', { run: 'touch .git/file', escalate: true }],
  ['host', { run: 'touch .git/file' }],
])('%s asks before %j', async (profile, step) => {
  const { rig, model, next } = await startCodex({ profile });
  model.on('try', step);
  await rig.deliver('try');
  await rig.driver.answer((await next('request.opened')).requestId, { type: 'allow', scope: 'once' });
  await next('turn.ended');

  expect(existsSync(join(rig.cwd, '.git/file'))).toBe(true);
});

test('a missing or old CLI is told with the command that installs it', async () => {
  const PATH = scratch();
  const fix = expect.stringContaining('npm install -g @openai/codex');
  expect(await codexRuntime.check({ PATH })).toMatchObject({ level: 'problem', fix });

  writeFileSync(join(PATH, 'codex'), '#!/bin/sh\necho codex-cli 0.99.0\n', { mode: 0o755 });
  expect(await codexRuntime.check({ PATH })).toMatchObject({
    detail: expect.stringContaining('is 0.99.0'),
    fix,
  });

  writeFileSync(join(PATH, 'codex'), '#!/bin/sh\necho codex-cli 0.177.3\n');
  expect((await codexRuntime.check({ PATH })).level).toBe('ok');
});
