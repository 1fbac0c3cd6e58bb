import { expect, test } from 'vitest';
import { exitOf, fixture, shows } from './fixture.js';

test('runs a program, takes input and records its exit', async () => {
  const { sh, spool, panes, server } = fixture();
  const pane = await sh('stty size; read line; echo "got $line"; exit 7');
  await shows(pane, '40 120');
  await sh('sleep 600', 'side');
  expect(await server.survey()).toHaveLength(2);
  expect(await pane.submit({ token: 'a', pastes: ['hé; $x'] })).toBe('sent');
  expect(await exitOf(pane)).toBe(7);
  expect(spool()).toContain('got hé; $x');
  expect(await pane.submit({ token: 'a', pastes: ['x'] })).toBe('already-sent');
  expect(await pane.submit({ token: 'b', pastes: ['x'] })).toBe('dead');
  await panes.close();
  expect(await server.survey()).toEqual([]);
  expect(await pane.submit({ token: 'b', pastes: ['x'] })).toBe('dead');
});
