import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, it, onTestFinished } from 'vitest';
import { BRIDGE_INSTRUCTIONS } from '../../src/front-ends/mcp/server.js';
import { HERO_BIN } from '../support/hero.js';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';
import { openBridge } from './client.js';

it('lists its tools with honest hints, and says what to do when no daemon is there', async () => {
  const socket = join(scratch(), 'absent.sock');
  const bridge = await openBridge(socket);
  onTestFinished(bridge.close);

  const { tools } = await bridge.client.listTools();
  const named = (which) => tools.filter(({ annotations }) => which(annotations)).map(({ name }) => name);
  expect(named((hints) => hints.readOnlyHint)).toEqual([
    'workspace_status',
    'tmux_list_sessions',
    'tmux_capture_pane',
    'wait_for_output',
  ]);
  expect(named((hints) => hints.destructiveHint)).toEqual([
    'tmux_send_keys',
    'tmux_start_session',
    'stop_session',
    'notify',
    'take_screenshot',
  ]);
  expect(bridge.client.getServerCapabilities()).toEqual({ tools: {} });
  expect(bridge.client.getInstructions()).toBe(BRIDGE_INSTRUCTIONS);

  const { error } = await bridge.call('workspace_status');
  expect(error.code).toBe('unavailable');
  expect(error.message).toContain(socket);
  expect(error.message).toContain('hero serve');
  await expect(bridge.call('answer')).rejects.toThrow('no tool');
  await expect(bridge.call('notify', { text: 'x'.repeat(3_000_000) })).rejects.toThrow('larger than');
  await bridge.client.ping();
});

it('answers each malformed message with an error, lives on, and exits when its input ends', async () => {
  const server = spawn(process.execPath, [HERO_BIN, 'mcp', '--socket', join(scratch(), 'absent.sock')], {
    env: {},
  });
  onTestFinished(() => void server.kill());
  const answers = [];
  createInterface(server.stdout).on('line', (line) => answers.push(JSON.parse(line)));

  const lines = [
    '{"jsonrpc":',
    '[]',
    '{"id":1,"method":7}',
    `{"jsonrpc":"2.0","id":2,"method":"ping","params":{"id":9,"text":"${'é'.repeat(2_000_000)}"}}`,
    '',
    '{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{}}',
    '\uFEFF{"jsonrpc":"2.0","id":4,"method":"ping"}\r',
  ];
  server.stdin.write(`${lines.join('\n')}\n`);
  await until('six answers', () => answers.length === 6);
  expect(answers.slice(0, 4).map(({ id, error }) => [id, error.code])).toEqual([
    [null, -32700],
    [null, -32600],
    [1, -32600],
    [2, -32600],
  ]);
  expect(answers.find(({ id }) => id === 3).error).toBeDefined();
  expect(answers.find(({ id }) => id === 4).result).toEqual({});

  server.stdin.end();
  expect(await once(server, 'exit')).toEqual([0, null]);
});

it('has the instruction that its guide shows', () => {
  expect(readFileSync(new URL('../../docs/bridge.md', import.meta.url), 'utf8')).toContain(
    BRIDGE_INSTRUCTIONS,
  );
});
