import { existsSync, readFileSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LineTerminal } from '../../../src/host/capture/line-terminal.js';
import { createRedactor, redactedJson } from '../../../src/policy/redaction.js';
import { shellRuntime } from '../../../src/runtimes/shell/index.js';
import { startRig } from '../../support/runtime-rig.js';
import { scratch } from '../../support/scratch.js';
import { until } from '../../support/until.js';
import { outputOf, SHELLS, startShell } from './shell-rig.js';

const sequence = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join('');

test('200,000 lines arrive once each, across restarts', async () => {
  const rig = await startShell('bash');
  await rig.deliver(
    'mkfifo gate{0..9}; for n in {0..9}; do cat gate$n; seq $((n * 20000 + 1)) $((n * 20000 + 20000)); done',
  );
  for (let part = 0; part < 10; part++) {
    await until('the pipe', () => existsSync(join(rig.cwd, `gate${part}`)));
    await writeFile(join(rig.cwd, `gate${part}`), '');
    await rig.restartDaemon();
    if (part % 2) await rig.driver.catchUp();
  }
  await rig.ended(1);

  expect(outputOf(rig.events) === sequence(200_000)).toBe(true);
  expect(Math.max(...rig.of('output').map(({ text }) => text.length))).toBeLessThanOrEqual(256 * 1024);
  expect(rig.of('turn.started')).toHaveLength(1);
});

test('a report that throws loses and repeats nothing', async () => {
  let failures = 0;
  let full = false;
  const launch = (context) =>
    shellRuntime.launch({
      ...context,
      report(events, checkpoint) {
        if (full && ++failures) throw new Error('disk full');
        context.report(events, checkpoint);
      },
    });
  const rig = await startShell('bash', { runtime: { ...shellRuntime, launch } });

  await rig.run('mkfifo gate');
  await rig.deliver('cat gate; seq 50000');
  full = true;
  await writeFile(join(rig.cwd, 'gate'), '');
  await until('a failed report', () => failures > 0);
  await expect(rig.driver.catchUp()).rejects.toThrow('disk full');
  full = false;
  await rig.driver.catchUp();
  await rig.ended(2);

  expect(outputOf(rig.events) === sequence(50_000)).toBe(true);
});

test('an input that may have been sent runs once, in this shell or the next', async () => {
  const rig = await startShell('bash');
  const again = (text, id) => rig.deliver(text, { id, maybeSent: true });

  await rig.deliver('echo one >>log', { id: 1 });
  await rig.restartDaemon();
  expect(await again('echo one >>log', 1)).toEqual({ status: 'accepted' });
  await again('echo two >>log', 2);
  await rig.ended(2);
  await rig.relaunch();
  expect(await again('echo two >>log', 2)).toEqual({ status: 'accepted' });

  await rig.deliver('printf "> "; cat >>log', { id: 3 });
  await rig.deliver('three', { id: 4 });
  await rig.restartDaemon();
  expect(await again('three', 4)).toEqual({ status: 'accepted' });
  await rig.type('C-d');
  await rig.ended(3);
  await rig.relaunch();
  expect(await again('three', 4)).toMatchObject({ status: 'uncertain' });

  expect(readFileSync(join(rig.cwd, 'log'), 'utf8')).toBe('one\ntwo\nthree\n');
});

test('a reply to a program is reported as read in its turn, though the daemon died before it could be', async () => {
  let isDying = false;
  const launch = (context) =>
    shellRuntime.launch({
      ...context,
      report(events, checkpoint) {
        isDying ||= events.some(({ kind, id }) => kind === 'input.read' && id === 2);
        if (isDying) throw new Error('killed');
        context.report(events, checkpoint);
      },
    });
  const rig = await startShell('bash', { runtime: { ...shellRuntime, launch } });
  await rig.deliver('read -p "> " line; echo "got $line"', { id: 1 });
  await rig.deliver('it', { id: 2 });
  await rig.restartDaemon(() => rig.shows('got it'));
  await rig.ended(1);

  expect(await rig.deliver('it', { id: 2, maybeSent: true })).toEqual({ status: 'accepted' });
  expect(rig.turnsAndInputs()).toEqual([1, 'started', 2, 'ended']);
});

test('a flood that outruns the ring is reported as skipped, and the shell goes on', async () => {
  const rig = await startShell('bash');
  await rig.run('mkfifo gate');
  await rig.deliver('cat gate; yes $(printf "\\033[m%.0s" {1..300}) | head -c 20000000; touch done');
  await rig.restartDaemon(async () => {
    await writeFile(join(rig.cwd, 'gate'), '');
    await until('the flood to end', () => existsSync(join(rig.cwd, 'done')), 120_000);
  });
  await rig.ended(2);

  expect(rig.of('output.skipped')[0]).toMatchObject({ turnId: rig.of('turn.ended')[1].turnId });
  expect(rig.of('output.skipped')[0].bytes).toBeGreaterThan(3_000_000);
  expect(await rig.run('echo alive')).toEqual({ output: 'alive\n', exitCode: 0 });
});

test.each(SHELLS)('%s tells its last words before its exit, and starts afresh', async (shell) => {
  const rig = await startShell(shell);
  await rig.deliver('kept=yes; echo bye; printf "\\033[?1049h"; exit 3');
  await until('the exit', () => rig.of('exited').length);
  expect(outputOf(rig.events)).toBe('bye\n');
  expect(rig.events.at(-1)).toEqual({ kind: 'exited', code: 3, crashed: false });

  await rig.relaunch();
  expect(await rig.run('echo "[$kept]"')).toEqual({ output: '[]\n', exitCode: 0 });
  await rig.deliver('kill -9 $$');
  await until('the crash', () => rig.of('exited').length === 2);
  expect(rig.events.at(-1)).toEqual({ kind: 'exited', code: 137, crashed: true });
  expect(new Set(rig.of('turn.started').map(({ turnId }) => turnId)).size).toBe(3);
});

test('what the last shell left unread is told at the next launch', async () => {
  const rig = await startShell('bash');
  await rig.driver.detach();
  await rig.type('seq', 'Space', '701', 'Space', '702', 'Enter');
  await rig.shows('\n702');
  await rig.relaunch();
  await rig.ready();

  expect(outputOf(rig.events)).toBe('701\n702\n');
  expect(rig.of('turn.ended')).toHaveLength(1);
});

test('a shell that its rc file ends says why', async () => {
  const home = scratch();
  await writeFile(join(home, '.bashrc'), 'echo not today; exit 2');
  const rig = await startRig(shellRuntime, { env: { HOME: home } });
  await until('the exit', () => rig.of('exited').length);
  expect(rig.events).toEqual([
    { kind: 'exited', code: 2, crashed: false, detail: expect.stringContaining('not today') },
  ]);
});

test('a secret that wraps on the screen is in no checkpoint, and redacting that loses nothing', async () => {
  const secret = 'correct-horse-battery-staple';
  const rig = await startShell('bash');
  await rig.run('mkfifo gate');
  await rig.deliver(`seq 50; printf '%110s%s\\n' . ${secret}; cat gate; echo end`);
  await until('a stored screen', () => rig.draft?.text.includes(secret) && rig.of('output').length);

  await rig.restartDaemon(() => {
    const stored = redactedJson(rig.checkpoint, createRedactor([secret]));
    expect(stored).not.toMatch(/correct|battery/);
    rig.checkpoint = JSON.parse(stored);
  });
  await writeFile(join(rig.cwd, 'gate'), '');
  await rig.ended(2);
  expect(outputOf(rig.events)).toBe(`${sequence(50)}${'.'.padStart(110)}${secret}\nend\n`);
});

test('a checkpoint with an unencrypted screen, redacted since, gives each line once', async () => {
  const rig = await startShell('bash');
  await rig.run('mkfifo gate');
  await rig.deliver('cat gate; echo end');
  await rig.restartDaemon(() => {
    const terminal = new LineTerminal(() => {});
    terminal.write('one\r\nkey=correct-horse-battery-staple\r\ntwo\r\n');
    const old = {
      ...rig.checkpoint,
      version: undefined,
      encrypted: undefined,
      snapshot: terminal.snapshot(),
    };
    rig.checkpoint = JSON.parse(redactedJson(old, createRedactor(['correct-horse-battery-staple'])));
  });
  await writeFile(join(rig.cwd, 'gate'), '');
  await rig.ended(2);
  expect(outputOf(rig.events)).toBe('one\nkey=[redacted]\ntwo\nend\n');
});

test('after a restore the old turn ends, and no input runs twice', async () => {
  const rig = await startShell('bash');
  await rig.deliver('read -p "> " line; echo $line >>log', { id: 900 });
  await rig.drafted('>');
  const backup = structuredClone({ checkpoint: rig.checkpoint, session: rig.session });
  await rig.deliver('one', { id: 20 });
  await rig.ended(1);
  await rig.run('echo two >>log');

  await rig.restartDaemon(() => Object.assign(rig, backup));
  expect(await rig.deliver('one', { id: 20, maybeSent: true })).toEqual({ status: 'accepted' });
  await rig.atPrompt();
  expect(await rig.deliver('echo three >>log', { id: 2 ** 48 - 1 })).toEqual({ status: 'accepted' });
  await rig.atPrompt();
  expect(readFileSync(join(rig.cwd, 'log'), 'utf8')).toBe('one\ntwo\nthree\n');
});

test('a damaged checkpoint keeps the shell if its marks can be recognised, and the thread is told', async () => {
  const rig = await startShell('bash');
  const damage = () => {
    rig.checkpoint = 'garbage';
  };
  await rig.run('kept=yes; mkfifo gate');
  await rig.restartDaemon(damage);
  await rig.atPrompt();
  await rig.deliver('cat gate; echo late');
  await rig.restartDaemon(damage);
  await writeFile(join(rig.cwd, 'gate'), '');
  await rig.ended(2);
  expect(outputOf(rig.events)).toBe('late\n');
  expect(await rig.run('echo "[$kept]"')).toEqual({ output: '[yes]\n', exitCode: 0 });

  rmSync(join(rig.dir, 'shell', 'nonce'));
  await rig.restartDaemon(damage);
  expect(await rig.run('echo "[$kept]"')).toEqual({ output: '[]\n', exitCode: 0 });
  const notices = ['The shell goes on', 'The shell goes on', 'A fresh shell starts'];
  expect(rig.of('notice')).toMatchObject(notices.map((text) => ({ text: expect.stringContaining(text) })));
});
