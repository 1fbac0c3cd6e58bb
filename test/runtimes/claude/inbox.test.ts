import { execFile } from 'node:child_process';
import { appendFileSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ClaudeRecorder } from '../../../src/runtimes/claude/recorder.js';
import { scratch } from '../../support/scratch.js';

const prompt = (text) => JSON.stringify({ hook_event_name: 'UserPromptSubmit', prompt: text });

function setUp(checkpoint = undefined) {
  const dir = scratch();
  const cwd = join(dir, 'repo');
  const store = { events: [], bytes: 0, full: false };
  const report = (events, checkpoint) => {
    if (store.full) throw new Error('The disk is full');
    store.events.push(...events);
    store.bytes += JSON.stringify(checkpoint).length;
  };
  const recorder = new ClaudeRecorder({ dir, session: { cwd }, checkpoint, report, draft() {} });
  const { inbox, order } = recorder.paths;
  for (const folder of [inbox, cwd]) mkdirSync(folder, { recursive: true });

  const list = (name) => appendFileSync(order, `${name} 2 1\n`);
  const drop = (name, text) => {
    writeFileSync(join(inbox, name), text);
    list(name);
  };
  const typed = () => store.events.filter(({ kind }) => kind === 'prompt.typed').map(({ text }) => text);
  return { dir, cwd, store, recorder, inbox, list, drop, typed };
}

test('entries that are not hook payloads are passed over', async () => {
  const { dir, recorder, inbox, list, drop, typed } = setUp();
  writeFileSync(join(dir, 'outside'), prompt('outside'));
  symlinkSync(join(dir, 'outside'), join(inbox, 'link'));
  await promisify(execFile)('mkfifo', [join(inbox, 'pipe')]);
  mkdirSync(join(inbox, 'folder'));

  for (const name of ['link', 'pipe', 'folder', 'missing', '../../outside', 'x'.repeat(50_000)]) list(name);
  drop('broken', '{"hook_event_name":');
  drop('unknown', '{"hook_event_name":"SomethingNew"}');
  drop('huge', prompt('x'.repeat(17 * 1024 * 1024)));
  drop('good', prompt('good'));
  await recorder.readHooks();

  expect(typed()).toEqual(['good']);
  expect(readdirSync(inbox).sort()).toEqual(['folder', 'order.log']);
  expect(readdirSync(dir)).toContain('outside');
});

test('a line that a full disk cut short does not swallow the next hook', async () => {
  const { recorder, drop, typed } = setUp();
  for (const [at, torn] of ['AAAAA', 'AAAAAAAAAA 12', 'AAAAAAAAAA 12 34'].entries()) {
    appendFileSync(recorder.paths.order, torn);
    drop(`BBBBBBBBB${at}`, prompt(`after ${at}`));
  }
  await recorder.readHooks();
  expect(typed()).toEqual(['after 0', 'after 1', 'after 2']);
});

test('a hook that could not be stored is read again', async () => {
  const { store, recorder, drop, typed } = setUp();
  drop('one', prompt('one'));
  store.full = true;
  await expect(recorder.readHooks()).rejects.toThrow('full');

  store.full = false;
  await recorder.readHooks();
  await recorder.readHooks();
  expect(typed()).toEqual(['one']);
});

test("a diff never shows a file outside the session's folder", async () => {
  const { dir, cwd, store, recorder, drop } = setUp();
  writeFileSync(join(dir, 'private'), 'not for the thread');
  symlinkSync(join(dir, 'private'), join(cwd, 'link'));
  const tool_input = { file_path: join(cwd, 'link'), content: 'new' };
  drop('ask', JSON.stringify({ hook_event_name: 'PermissionRequest', tool_name: 'Write', tool_input }));
  await recorder.readHooks();

  expect(store.events[0].request.detail).toContain('+new');
  expect(JSON.stringify(store.events)).not.toContain('not for the thread');
});

test('what is stored for a long answer does not grow with its pieces', async () => {
  const { store, recorder, inbox, drop } = setUp();
  const lines = Array.from({ length: 100 }, (_, index) => `line ${index} ${'x'.repeat(100)}\n`);
  for (const [index, delta] of lines.entries()) {
    const piece = { message_id: 'm', index, final: index === lines.length - 1, delta };
    drop(`piece${index}`, JSON.stringify({ hook_event_name: 'MessageDisplay', ...piece }));
    await recorder.readHooks();
  }

  expect(store.events.at(-1).markdown).toBe(lines.join('').trimEnd());
  expect(store.bytes).toBeLessThan(3 * lines.join('').length);
  expect(readdirSync(inbox)).toEqual(['order.log']);
});

test('a checkpoint that holds its text unencrypted is read', async () => {
  const unfinished = [{ id: 'm', pieces: [{ index: 0, text: 'old [redacted]\n' }] }];
  const { store, recorder, drop } = setUp({ cursor: 0, turn: { id: 't', startedAt: 1, unfinished } });
  drop(
    'last',
    JSON.stringify({
      hook_event_name: 'MessageDisplay',
      message_id: 'm',
      index: 1,
      final: true,
      delta: 'new',
    }),
  );
  await recorder.readHooks();
  expect(store.events).toEqual([
    { kind: 'message', turnId: 't', messageId: 'm', markdown: 'old [redacted]\nnew' },
  ]);
});
