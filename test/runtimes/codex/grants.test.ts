import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { askOf, grantedBy } from '../../../src/runtimes/codex/request-cards.js';
import { scratch } from '../../support/scratch.js';
import { killServer, startCodex } from './codex-rig.js';

test('each kind of "Allow for session" outlasts a crash, and Hero journals where it answers by one', async () => {
  const { rig, model, config, next, mark } = await startCodex();
  const path = join(rig.cwd, 'notes');
  const steps = [
    { run: 'echo hunter2 >> count' },
    { write: { path, content: 'x' } },
    { mcp: { server: 'lab', tool: 'probe', input: { depth: 3 } } },
    { tool: { name: 'request_permissions', input: { permissions: { network: { enabled: true } } } } },
  ];
  model.on('do it all', ...steps);
  model.on('the call', steps[2]);
  await rig.deliver('do it all');
  for (const _step of steps)
    await rig.driver.answer((await next('request.opened')).requestId, { type: 'allow', scope: 'session' });
  await next('turn.ended');
  const cards = rig.of('request.opened');
  expect(cards[2].request).toMatchObject({
    title: 'Call lab: probe',
    detail: expect.stringContaining('depth: 3'),
  });
  expect(JSON.stringify(rig.checkpoint)).not.toContain('hunter2');

  await killServer(rig);
  await next('exited');
  rmSync(path);
  await rig.relaunch();
  const since = mark();
  await rig.turn('do it all');
  expect(model.turns.at(-1).toolResults[3].text).toContain('"enabled":true');
  await rig.turn('the call');

  expect(since('request.opened')).toEqual([]);
  expect(since('notice').map(({ text }) => text)).toEqual(
    cards.map(
      ({ requestId, request }) =>
        `${request.title}: allowed by the "Allow for session" on request \`${requestId}\`.`,
    ),
  );
  expect(since('notice')[0].block).toBe('echo hunter2 >> count');
  expect(readFileSync(join(rig.cwd, 'count'), 'utf8')).toBe('hunter2\nhunter2\n');
  expect(readFileSync(path, 'utf8')).toBe('x\n');
  expect(since('step').filter(({ output }) => output === 'probed')).toHaveLength(2);
  expect(readFileSync(config, 'utf8')).not.toMatch(/approv|hunter2/);
});

const ask = (method, params, changes?) =>
  askOf({ method, params }, { cwd: '/repo', profile: 'workspace' }, changes);
const command = (params) =>
  ask('item/commandExecution/requestApproval', { command: 'make', cwd: '/repo', ...params });
const host = (name, params = {}) => command({ networkApprovalContext: { host: name }, ...params });
const edit = (paths, { grantRoot = undefined, to = undefined } = {}) =>
  ask(
    'item/fileChange/requestApproval',
    { grantRoot },
    paths.map((path) => ({ path, kind: { type: 'update', move_path: to }, diff: '' })),
  );
const under = edit(['/repo/a/x'], { grantRoot: '/repo/a' });
const permissions = (wanted) => ask('item/permissions/requestApproval', { permissions: wanted });
const call = (serverName, tool_name, persist = ['session']) =>
  ask('mcpServer/elicitation/request', {
    serverName,
    message: 'Allow?',
    _meta: { codex_approval_kind: 'mcp_tool_call', tool_name, persist },
  });
const covers = (granted, later) =>
  grantedBy(later, Object.fromEntries(granted.grants.map((grant) => [grant, 'id']))).length > 0;

test.each([
  ['the same command, for another reason', true, command({}), command({ reason: 'again' })],
  ['a longer command', false, command({}), command({ command: 'make install' })],
  ['the command in another folder', false, command({}), command({ cwd: '/' })],
  [
    'the command with more permissions',
    false,
    command({}),
    command({ additionalPermissions: { network: true } }),
  ],
  ["the command's connection", false, command({}), host('a.example')],
  ['the same host, from another command', true, host('a.example'), host('a.example', { command: 'curl' })],
  ['another host', false, host('a.example'), host('b.example')],
  ['the command that connected', false, host('a.example'), command({})],
  ['one of the files', true, edit(['/repo/a', '/repo/b']), edit(['/repo/b'])],
  ['one more file', false, edit(['/repo/a']), edit(['/repo/a', '/repo/b'])],
  ['a move to another file', false, edit(['/repo/a']), edit(['/repo/a'], { to: '/repo/b' })],
  ['the folder of the file', false, edit(['/repo/a/x']), under],
  ['a file under the folder', true, under, edit(['/repo/a/b/c'])],
  ['a file beside the folder', false, under, edit(['/repo/a/../ab'])],
  ['more permissions', false, permissions({ network: true }), permissions({ network: true, fileSystem: {} })],
  ['another tool', false, call('lab', 'probe'), call('lab', 'wipe')],
  ['another server', false, call('lab', 'probe'), call('prod', 'probe')],
  ['a call that must be allowed each time', false, call('lab', 'probe'), call('lab', 'probe', [])],
])('a grant covers %s: %s', (_what, expected, granted, later) => {
  expect(covers(granted, later)).toBe(expected);
});

test.each(['existing', 'missing'])(
  'a grant for a file does not cover a link in its place (target %s)',
  (name) => {
    const dir = scratch();
    writeFileSync(join(dir, 'existing'), '');
    const granted = edit([join(dir, 'file')]);
    symlinkSync(join(dir, name), join(dir, 'file'));

    expect(covers(granted, edit([join(dir, 'file')]))).toBe(false);
  },
);
