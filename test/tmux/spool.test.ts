import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../support/until.js';
import { exitOf, fixture, run } from './fixture.js';

const SEGMENT_BYTES = 4 * 1024 * 1024;

test('holds the first and last byte of a program that exits at once, over several launches', async () => {
  const { sh, spool } = fixture();
  const lines = Array.from({ length: 3000 }, (_, index) => `${index + 1}\r\n`).join('');
  for (let launch = 1; launch <= 5; launch++) {
    await exitOf(await sh(`echo launch ${launch}; seq 1 3000`));
    expect(spool()).toContain(`launch ${launch}\r\n${lines}`);
    expect(spool()).toMatch(/^launch 1/);
  }
});

test('one byte is on disk at once', async () => {
  const { sh, spool } = fixture();
  await sh('printf x; cat');
  await expect.poll(spool).toBe('x');
});

test('a flood leaves four segments, named by their offsets', async () => {
  const { sh, segments, panes, spool } = fixture();
  // Five and a half segments, so that the next launch does not happen to start a new one.
  const lines = 230_000;
  await exitOf(await sh(`yes ${'y'.repeat(98)} | head -n ${lines}; printf end`));

  const offsets = segments();
  const sizes = offsets.map((offset) => statSync(join(panes.spoolDir, String(offset))).size);
  expect(offsets).toHaveLength(4);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(SEGMENT_BYTES);
  expect(offsets.slice(1)).toEqual(offsets.slice(0, -1).map((offset, index) => offset + sizes[index]));
  expect(offsets[0] + spool().indexOf('end')).toBe(lines * 100);

  await exitOf(await sh('printf again'));
  expect(segments()).toHaveLength(4);
  expect(offsets[0] + spool().indexOf('again')).toBe(offsets[3] + sizes[3]);
});

test('a dead writer shows before output is lost to it, and repipe goes on where it stopped', async () => {
  const { sh, panes, spool, tmux } = fixture();
  const pane = await sh('printf before; cat > /dev/null');
  await expect.poll(spool).toBe('before');

  const server = await tmux('display-message', '-p', '#{pid}');
  const writer = await run('pgrep', '-P', server, '-f', 'spool-writer');
  for (const pid of [writer, await run('pgrep', '-P', writer)]) process.kill(Number(pid), 'SIGKILL');
  await until('the pipe to close', async () => !(await pane.status()).piped);

  await panes.repipe();
  await panes.repipe();
  await pane.submit({ token: 'a', pastes: [' after'] });
  await expect.poll(spool).toBe('before after\r\n');
});
