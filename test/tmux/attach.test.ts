import { spawn } from 'node-pty';
import { expect, onTestFinished, test } from 'vitest';
import { PANE_SIZE } from '../../src/domain/terminal.js';
import { SIZE_OSC } from '../../src/host/tmux/panes.js';
import { until } from '../support/until.js';
import { fixture, shows } from './fixture.js';

const sizeMark = (columns, rows) => `\x1b]${SIZE_OSC};size;${columns};${rows}\x07`;

async function attach([program, ...args], cols, rows) {
  const terminal = spawn(program, args, {
    cols,
    rows,
    name: 'xterm-256color',
    env: { PATH: process.env.PATH },
  });
  onTestFinished(() => terminal.kill());
  let shown = '';
  terminal.onData((data) => {
    shown += data;
  });
  await until(
    () => `the status line in ${JSON.stringify(shown)}`,
    () => shown.includes('Ctrl-b d leaves it running'),
  );
  return terminal;
}

test("the pane follows a person's terminal, the spool hears of it, and the size returns when they leave", async () => {
  const { sh, server, spool } = fixture();
  const pane = await sh('cat > /dev/null');
  const person = await attach(server.attachCommand('s1'), 100, 31);
  let expected = sizeMark(100, 30);
  await expect.poll(spool).toBe(expected);
  expect(await pane.status()).toMatchObject({ attached: 1 });

  person.write('hi');
  await shows(pane, 'hi');
  person.resize(90, 21);
  expected += `hi${sizeMark(90, 20)}`;
  await expect.poll(spool).toBe(expected);

  person.write('\x02d');
  await expect.poll(spool).toBe(expected + sizeMark(PANE_SIZE.columns, PANE_SIZE.rows));
});

test('a viewer neither types nor resizes, and input still gets through', async () => {
  const { sh, server, spool } = fixture();
  const pane = await sh('read line; stty size; cat');
  const viewer = await attach(server.attachCommand('s1', { viewer: true }), 60, 20);
  viewer.write('typed\r');
  await pane.press(['y']);
  expect(await pane.submit({ token: 'a', pastes: ['es'] })).toBe('sent');
  await expect.poll(spool).toBe('yes\r\n40 120\r\n');
});

test('the size returns when a terminal is closed while a viewer stays', async () => {
  const { sh, server, spool } = fixture();
  await sh('cat');
  const person = await attach(server.attachCommand('s1'), 100, 31);
  await attach(server.attachCommand('s1', { viewer: true }), 60, 20);
  await expect.poll(spool).toBe(sizeMark(100, 30));
  person.kill();
  await expect.poll(() => spool().slice(-sizeMark(120, 40).length)).toBe(sizeMark(120, 40));
});
