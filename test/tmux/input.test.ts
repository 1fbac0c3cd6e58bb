import fc from 'fast-check';
import { expect, test } from 'vitest';
import { until } from '../support/until.js';
import { exitOf, fixture, shows } from './fixture.js';

const bracketed = (text) => `\x1b[200~${text.replaceAll('\n', '\r')}\x1b[201~`;

/** A pane that asks for bracketed paste and records each byte. `took` compares what came since its last call. */
async function recorder() {
  const all = fixture();
  const pane = await all.sh(String.raw`stty raw -echo; printf '\033[?2004hup'; exec cat > typed`);
  await shows(pane, 'up');
  let seen = 0;
  const took = async (expected) => {
    await expect.poll(() => all.read('typed').slice(seen)).toBe(expected);
    seen += expected.length;
  };
  return { ...all, pane, took };
}

test('text arrives unchanged, whatever it would mean to tmux', async () => {
  const { pane, took, tmux } = await recorder();
  const awkward = [
    'SELECT 1;',
    ';',
    '\\;',
    '-n x',
    '~',
    '$HOME',
    '#{pane_id}',
    '%if',
    '}',
    'a\n  # b\n\tc\\',
    '漢字 👩‍👩‍👧',
  ];
  const random = fc.sample(fc.string({ unit: 'grapheme-ascii', minLength: 1 }), { seed: 2, numRuns: 200 });
  const pastes = [...awkward, ...random];
  await pane.submit({ token: 'a', keysBefore: ['C-u'], pastes });
  await took(`\x15${pastes.map(bracketed).join('')}\r`);
  expect(await tmux('list-buffers')).toBe('');
});

test('control characters cannot end a paste, and CRLF is one line end', async () => {
  const { pane, took } = await recorder();
  await pane.submit({ token: 'a', pastes: ['a\x1b[201~b\x03\0\x9b\r\nc', '\x07', ''] });
  await took(`${bracketed('a[201~b\nc')}\r`);
});

test('takes 100 KB in 150 pastes or in one, and a bare Enter', async () => {
  const { pane, took } = await recorder();
  const pastes = Array.from({ length: 150 }, (_, index) => `${index} `.padEnd(700, 'x"é'));
  await pane.submit({ token: 'a', pastes });
  await took(`${pastes.map(bracketed).join('')}\r`);
  await pane.submit({ token: 'b', pastes: [pastes.join('')] });
  await took(`${bracketed(pastes.join(''))}\r`);
  await pane.submit({ token: 'c', pastes: [] });
  await took('\r');
});

test('a token is taken once, from any handle', async () => {
  const { pane, panes, took, tmux } = await recorder();
  const other = await panes.find('main');
  expect(await other.hasTaken('a')).toBe(false);
  const outcomes = await Promise.all(
    [pane, other, pane].map((each) => each.submit({ token: 'a', pastes: ['x'] })),
  );
  expect(outcomes.sort()).toEqual(['already-sent', 'already-sent', 'sent']);
  await pane.submit({ token: 'a-b', pastes: [] });
  expect(await pane.submit({ token: 'a', pastes: ['x'] })).toBe('already-sent');
  expect([await other.hasTaken('a'), await other.hasTaken('b')]).toEqual([true, false]);
  await pane.press(['y']);
  await took(`${bracketed('x')}\r\ry`);
  expect(await tmux('list-buffers')).toBe('');

  await panes.close();
  expect(await other.hasTaken('a')).toBeUndefined();
});

test('copy mode swallows neither text nor keys', async () => {
  const { pane, took, tmux } = await recorder();
  await tmux('copy-mode', '-t', pane.id);
  await pane.submit({ token: 'a', pastes: ['1\n2'] });
  await tmux('copy-mode', '-t', pane.id);
  await pane.press(['q', ';']);
  await took(`${bracketed('1\n2')}\rq;`);
});

test('an exited program and a dead pane refuse input, and tmux lives', async () => {
  const { sh, server } = fixture();
  const pane = await sh('read line');
  await pane.submit({ token: 'a', pastes: ['x'] });
  await exitOf(pane);
  expect(await pane.submit({ token: 'a', pastes: ['x'] })).toBe('already-sent');
  expect(await pane.submit({ token: 'b', pastes: ['x'] })).toBe('dead');

  const killed = await sh('cat');
  process.kill((await killed.status()).pid, 'SIGKILL');
  await until('the pane to die', async () => (await killed.status()).dead);
  expect(await killed.submit({ token: 'c', pastes: ['x'] })).toBe('dead');
  expect(await server.survey()).toHaveLength(1);
});

test('a handle from before a restart of tmux does not reach the pane that has its id now', async () => {
  const { sh, server } = fixture();
  const stale = await sh('cat');
  await server.kill();
  expect(await stale.submit({ token: 'a', pastes: ['x'] })).toBe('dead');

  const fresh = await sh('cat');
  expect(fresh.id).toBe(stale.id);
  expect(await stale.submit({ token: 'a', pastes: ['x'] })).toBe('dead');
  await expect(stale.press(['y'])).rejects.toThrow(/gone/);
  await expect(stale.screen()).rejects.toThrow(/gone/);
  expect(await stale.status()).toBeUndefined();
  expect(await fresh.screen()).toBe('');
});

test('the screen can include scrollback and colours', async () => {
  const pane = await fixture().sh(String.raw`seq 1 50; printf '\033[31mred'`);
  await exitOf(pane);
  expect(await pane.screen()).toMatch(/^12\n.*\nred$/s);
  expect(await pane.screen({ history: 5 })).toMatch(/^7\n/);
  expect(await pane.screen({ escapes: true })).toContain('\x1b[31mred');
});
