import { expect, it } from 'vitest';
import { assertAdmitted, assertRoomForWorker, MAX_WORKERS, reaches } from '../../src/policy/bridge.js';

const rules = { repos: [{ name: 'app', bridge: true }], allowedUsers: ['U1'], adminUsers: [] };
const session = (id, more = {}) => ({ id, repo: 'app', owner: 'U1', state: 'idle', ...more });
const finder = (sessions) => new Map(sessions.map((each) => [each.id, each]));

it('reaches down a family, and neither up nor sideways', () => {
  const all = [
    session('a'),
    session('b', { parentId: 'a' }),
    session('c', { parentId: 'b' }),
    session('d', { parentId: 'a' }),
  ];
  const reached = (caller) => all.filter((each) => reaches(caller, each, finder(all))).map(({ id }) => id);
  expect(reached('a')).toEqual(['a', 'b', 'c', 'd']);
  expect(reached('b')).toEqual(['b', 'c']);
  expect(reached('mcp-1')).toEqual([]);
});

it("gives nothing to a session that someone else's message started, or to its workers", () => {
  const find = finder([
    session('a', { bridgeWithheld: true }),
    session('b', { parentId: 'a' }),
    session('c'),
  ]);
  for (const id of ['a', 'b'])
    expect(() => assertAdmitted(id, rules, find)).toThrow("someone else's message");
  expect(() => assertAdmitted('c', rules, find)).not.toThrow();
});

it('gives nothing to a stopped session, an owner who left the allowlist, or the name of the local user', () => {
  const find = finder([session('a', { state: 'closed' }), session('b', { owner: 'U2' })]);
  expect(() => assertAdmitted('a', rules, find)).toThrow('no longer running');
  expect(() => assertAdmitted('b', rules, find)).toThrow('may no longer use');
  expect(() => assertAdmitted('local', rules, find)).toThrow('grants nothing');
});

it('counts the live workers of a whole family', () => {
  const workers = Array.from({ length: MAX_WORKERS }, (_, at) =>
    session(`w${at}`, at < 2 ? { startedBy: 'mcp-1' } : { parentId: 'w0' }),
  );
  const room = (caller) => () => assertRoomForWorker(caller, workers, finder(workers));
  for (const caller of ['mcp-1', 'w1']) expect(room(caller)).toThrow('the limit');
  expect(room('mcp-2')).not.toThrow();

  workers[3].state = 'closed';
  expect(room('w1')).not.toThrow();
  expect(room('w2')).toThrow('2 deep');
});
