import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import semver from 'semver';
import { expect, test } from 'vitest';
import { pathsOf } from '../../src/runtimes/claude/inbox.js';
import { claudeRuntime } from '../../src/runtimes/claude/index.js';
import { codexRuntime } from '../../src/runtimes/codex/index.js';
import { scratch } from '../support/scratch.js';
import { startClaude } from './claude/claude-rig.js';
import { startCodex } from './codex/codex-rig.js';

const { dependencies: pinned } = JSON.parse(
  readFileSync(new URL('../agents/package.json', import.meta.url), 'utf8'),
);
const unreadable = (rig) =>
  rig.of('notice').flatMap(({ text }) => /gave Hero (.*) in a form/.exec(text)?.[1] ?? []);

async function levelOf(runtime, version) {
  const folder = scratch();
  writeFileSync(join(folder, runtime.name), `#!/bin/sh\necho ${version}\n`, { mode: 0o755 });
  return (await runtime.check({ PATH: folder })).level;
}

test.each([
  ['Claude Code', claudeRuntime, pinned['@anthropic-ai/claude-code']],
  ['Codex', codexRuntime, pinned['@openai/codex']],
])('a %s that is newer than the pinned one gets a warning', async (_name, runtime, version) => {
  expect([await levelOf(runtime, version), await levelOf(runtime, semver.inc(version, 'patch'))]).toEqual([
    'ok',
    'warning',
  ]);
});

test('the oldest Claude Code that is accepted is the one that is pinned', async () => {
  const { major, minor, patch } = semver.coerce(pinned['claude-code-oldest']);
  const levels = [patch - 1, patch].map((each) => levelOf(claudeRuntime, `${major}.${minor}.${each}`));
  expect(await Promise.all(levels)).toEqual(['problem', 'ok']);
});

test('each of the formats of Claude Code that no longer parses is told once, and the session goes on', async () => {
  const { rig, home, waitFor } = await startClaude();
  await rig.turn('hello');
  await waitFor('the usage', () => rig.session.usage?.outputTokens);
  expect(unreadable(rig)).toEqual([]);
  const { inbox, order, usage } = pathsOf(rig.dir);
  const { pid, conversation } = rig.checkpoint;

  for (const name of ['changed1', 'changed2']) {
    await rig.restartDaemon(() => {
      writeFileSync(
        join(inbox, name),
        JSON.stringify({ hook_event_name: 'MessageDisplay', words: 'renamed' }),
      );
      appendFileSync(order, `${name} 1 ${pid}\n`);
      appendFileSync(conversation.transcript, `${JSON.stringify({ type: 'user', parts: [] })}\n`);
    });
    await waitFor('four notices', async () => {
      writeFileSync(usage, '{"renamed":true}');
      writeFileSync(join(home, '.claude', 'sessions', `${pid}.json`), '{"renamed":true}');
      await rig.driver.catchUp();
      return unreadable(rig).length >= 4;
    });
  }
  await rig.turn('still there');
  expect(unreadable(rig).sort()).toEqual([
    ...['a `MessageDisplay` hook', 'a record of its transcript'],
    ...['its model and cost', 'its status file'],
  ]);
});

test("a message of Codex's that no longer parses is told once, and one that Hero never read is not", async () => {
  const { rig } = await startCodex();
  await rig.turn('hello');
  const item = (type) => ({
    method: 'item/completed',
    params: { threadId: 't', turnId: 'u', item: { type, id: 'i' } },
  });

  rig.driver.connection.inbox.push(item('somethingNew'), { method: 'something/new' });
  await rig.turn('again');
  expect(unreadable(rig)).toEqual([]);
  rig.driver.connection.inbox.push(item('agentMessage'), item('agentMessage'));
  await rig.turn('still there');
  expect(unreadable(rig)).toEqual(['the message `item/completed`']);
});

test.each([
  ['Claude Code', claudeRuntime, [], { type: 'user', parts: [] }],
  [
    'Codex',
    codexRuntime,
    [{ type: 'session_meta', payload: { id: 't', cwd: '/repo' } }],
    { type: 'event_msg', payload: { type: 'item_completed', item: { type: 'AgentMessage' } } },
  ],
])('a mirror of %s is told once of a record that no longer parses', (_name, { local }, start, changed) => {
  let memory: unknown;
  const events = [...start, changed, changed].flatMap((record) => {
    const reading = local.read({ timestamp: '2030-01-01T10:00:00.000Z', ...record }, memory);
    memory = reading?.memory ?? memory;
    return reading?.events ?? [];
  });
  expect(events).toEqual([{ type: 'warning', text: expect.stringContaining('cannot read') }]);
});
