import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { claudeRuntime } from '../../../src/runtimes/claude/index.js';
import { gate } from '../../support/model/index.js';
import { startRig } from '../../support/runtime-rig.js';
import { said, startClaude } from './claude-rig.js';

const lastTurn = (model) => model.turns.at(-1);
const history = (model) => lastTurn(model).prompts.map((text) => text.trim());

test('the trust dialog is relayed, not answered, and the first prompt waits', async () => {
  const claude = await startClaude({ trusted: false });
  const { rig } = claude;
  const first = await claude.request();
  expect(first.request).toMatchObject({ type: 'dialog', screen: expect.stringContaining('❯ No, exit') });
  expect(await rig.send('hello')).toEqual({ status: 'held', why: 'request' });

  await rig.restartDaemon();
  await claude.press('Down');
  rig.driver.keysPressed();
  const second = await claude.request(1);
  expect(second.request.screen).toContain('❯ Yes');
  await claude.closed(first.requestId);

  await claude.press('Enter');
  await claude.closed(second.requestId);
  expect(said(await rig.turn('hello\nagain'))).toEqual(['You said: hello\nagain']);
});

test('the question about an API key is relayed', async () => {
  const claude = await startClaude({
    prepare({ home }) {
      const { customApiKeyResponses: _, ...config } = JSON.parse(
        readFileSync(join(home, '.claude.json'), 'utf8'),
      );
      writeFileSync(join(home, '.claude.json'), JSON.stringify(config));
    },
  });
  expect((await claude.request()).request.screen).toContain('API key');
  expect(claude.rig.of('ready')).toEqual([]);
});

test('a refusal to start is told with its last words', async () => {
  const claude = await startClaude({ trusted: false });
  await claude.request();
  await claude.press('Enter');

  const exit = await claude.waitFor('the exit', () => claude.rig.of('exited')[0]);
  expect(exit).toMatchObject({
    code: 1,
    crashed: false,
    detail: expect.stringContaining("isn't trusted"),
  });
});

test('a relaunch goes on with the conversation, whatever became of it', async () => {
  const claude = await startClaude();
  const { rig, model } = claude;
  await rig.ready();
  await rig.relaunch();
  await rig.turn('one');

  await rig.relaunch();
  await rig.turn('two');
  expect(history(model)).toEqual(['one', 'two']);
  expect(rig.of('notice')).toEqual([]);

  await rig.driver.detach();
  await rig.panes.close();
  rmSync(join(claude.home, '.claude', 'projects'), { recursive: true });
  await rig.relaunch();
  await rig.turn('three');
  expect(history(model)).toEqual(['three']);
  expect(rig.of('notice')).toMatchObject([{ text: expect.stringContaining('starts a new one') }]);
});

test('quitting is an exit, being killed is a crash, and a reply then runs nothing', async () => {
  const claude = await startClaude();
  const { rig } = claude;
  await rig.turn('one');
  await claude.type('/exit ');
  expect(await claude.waitFor('the exit', () => rig.of('exited')[0])).toMatchObject({
    code: 0,
    crashed: false,
  });
  expect(await rig.send('touch marker')).toMatchObject({ status: 'held' });

  await rig.relaunch();
  await rig.ready();
  process.kill(rig.checkpoint.pid, 'SIGKILL');
  expect(await claude.waitFor('the crash', () => rig.of('exited')[1])).toMatchObject({
    code: 137,
    crashed: true,
  });
  expect(existsSync(join(claude.cwd, 'marker'))).toBe(false);
});

test('the model changes for this session only, in the same conversation', async () => {
  const { rig, model, home } = await startClaude({ session: { model: 'sonnet' } });
  await rig.turn('one');
  expect(lastTurn(model).model).toContain('sonnet');

  await expect(rig.driver.setModel('--help')).rejects.toThrow('not a model name');
  await rig.driver.setModel('haiku');
  await rig.turn('two');
  expect(lastTurn(model).model).toContain('haiku');
  expect(history(model)).toEqual(['one', 'two']);
  expect(rig.session.model).toContain('haiku');
  expect(rig.of('exited')).toEqual([]);
  expect(existsSync(join(home, '.claude', 'settings.json'))).toBe(false);
});

test('/clear at the terminal is followed, and two sessions in one folder stay apart', async () => {
  const claude = await startClaude();
  const { rig, model, cwd, env } = claude;
  const other = await startRig(claudeRuntime, { env, cwd });
  await Promise.all([rig.turn('mine 1'), other.turn('theirs 1')]);

  const before = rig.checkpoint.conversation.id;
  await claude.type('/clear ');
  await claude.waitFor('a new conversation', () => rig.checkpoint.conversation.id !== before);
  await Promise.all([rig.turn('mine 2'), other.turn('theirs 2')]);
  await rig.relaunch();
  await rig.turn('mine 3');

  expect(history(model).filter((text) => /mine|theirs/.test(text))).toEqual(['mine 2', 'mine 3']);
  expect(said(rig.events)).toEqual(['You said: mine 1', 'You said: mine 2', 'You said: mine 3']);
  expect(said(other.events)).toEqual(['You said: theirs 1', 'You said: theirs 2']);
});

test("the user's own hooks, status line and MCP servers work, and their settings stay as they were", async () => {
  const settings = JSON.stringify({
    statusLine: { type: 'command', command: `grep -c '"model"' | sed 's/^/my own line! /'` },
    hooks: { Stop: [{ hooks: [{ type: 'command', command: 'touch "$HOME/stopped"' }] }] },
  });
  const claude = await startClaude({
    repo: { allowedTools: ['mcp__mine__ping'] },
    prepare({ home }) {
      writeFileSync(join(home, '.claude', 'settings.json'), settings);
      const server = {
        command: process.execPath,
        args: [join(import.meta.dirname, 'fixtures', 'mcp-server.mjs')],
      };
      const config = JSON.parse(readFileSync(join(home, '.claude.json'), 'utf8'));
      writeFileSync(join(home, '.claude.json'), JSON.stringify({ ...config, mcpServers: { mine: server } }));
    },
  });
  claude.model.on('ping it', { mcp: { server: 'mine', tool: 'ping' } });
  await claude.rig.turn('ping it');

  expect(claude.rig.of('step').at(-1)).toMatchObject({ title: 'mine ping', status: 'done', output: 'pong' });
  await claude.shows('my own line! 1');
  await expect.poll(() => existsSync(join(claude.home, 'stopped'))).toBe(true);
  expect(readFileSync(join(claude.home, '.claude', 'settings.json'), 'utf8')).toBe(settings);
});

test("a slow prompt hook of the user's leaves replies confirmed and in order", async () => {
  const hooks = { UserPromptSubmit: [{ hooks: [{ type: 'command', command: 'sleep 1.5' }] }] };
  const claude = await startClaude({
    prepare: ({ home }) => writeFileSync(join(home, '.claude', 'settings.json'), JSON.stringify({ hooks })),
  });
  const { rig, model } = claude;
  const held = gate();
  model.on('reply0', { stream: ['one\n', 'two\n'], gate: held });
  const replies = Array.from({ length: 8 }, (_, n) => `reply${n}`);

  for (const [n, text] of replies.entries()) {
    expect(await rig.deliver(text)).toEqual({ status: 'accepted' });
    if (n === 2) held.open();
  }
  // A queued prompt reaches the model before its turn shows.
  const isRead = () => rig.of('input.read').length === replies.length;
  await claude.waitFor('every reply', () => isRead() && !rig.session.turnId);
  expect(model.prompts.map((text) => text.trim())).toEqual(replies);
  expect(rig.of('input.read').map(({ id }) => id)).toEqual(replies.map((_, n) => n + 1));
  expect(rig.of('prompt.typed')).toEqual([]);
  expect(rig.of('turn.ended').filter(({ outcome }) => outcome !== 'done')).toEqual([]);
});

test('switched-off hooks are named, not switched on', async () => {
  const prepare = ({ cwd }) =>
    writeFileSync(join(cwd, '.claude', 'settings.json'), '\ufeff{"disableAllHooks":true}');
  await expect(startClaude({ prepare })).rejects.toThrow(/disableAllHooks.*settings\.json/);
});

test('a missing CLI is named, with how to install it', async () => {
  expect(await claudeRuntime.check({ PATH: '/nonexistent' })).toMatchObject({
    level: 'problem',
    fix: expect.stringContaining('@anthropic-ai/claude-code'),
  });
});
