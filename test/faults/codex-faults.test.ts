import { execFileSync } from 'node:child_process';
import { realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connect } from '../../src/store/database.js';
import { openAgent } from '../e2e/agent-thread.js';
import { startHero } from '../support/hero.js';
import { gate } from '../support/model/index.js';
import { until } from '../support/until.js';

let hero: Awaited<ReturnType<typeof startHero>>;
let thread: Awaited<ReturnType<typeof openAgent>>;

beforeAll(async () => {
  hero = await startHero();
  thread = await openAgent(hero, 'codex app');
});
afterAll(() => hero.close());

test('a prompt with `!clear` straight after it is answered, and then forgotten', async () => {
  const held = gate();
  thread.prompt({ stream: ['The ', 'answer.'], gate: held });
  thread.say('!clear');
  await held.reached;
  await thread.reaches('running');
  held.open();
  await thread.sees('Cleared.');

  expect(thread.text()).toMatch(/The answer\.[\s\S]*Cleared\./);
  expect((await thread.chat('afresh')).prompts).toEqual(['afresh']);
});

test('a daemon that is killed while `!clear` replaces the terminal finishes that, and Codex runs on', async () => {
  await thread.chat('before the crash');
  await thread.skip();
  const tmux = (...args) => execFileSync('tmux', ['-S', hero.paths.tmuxSocket, ...args]).toString();
  const [{ paneId }, server] = [await thread.pane(), Number(tmux('display-message', '-p', '#{pid}'))];
  const database = connect(hero.paths.database, { readonly: true });
  const checkpoint = database.prepare('SELECT doc FROM checkpoints WHERE key = ?').pluck();
  // With tmux held still, Hero gets no further than its note that the terminal has to be replaced.
  process.kill(server, 'SIGSTOP');
  try {
    thread.say('!clear');
    await until('that note', () => checkpoint.get(thread.id).includes('"terminal":"closed"'));
    await hero.kill();
  } finally {
    process.kill(server, 'SIGCONT');
    database.close();
  }
  tmux('kill-pane', '-t', paneId);
  await hero.restart();

  await thread.sees('Cleared.');
  expect((await thread.chat('after it')).prompts).toEqual(['after it']);
  expect(thread.text()).not.toMatch(/uncertain|Resuming/);
});

test('a damaged checkpoint is told, and the conversation goes on', async () => {
  await thread.chat('remember the walrus');
  await hero.kill();
  const database = connect(hero.paths.database);
  database.prepare("UPDATE checkpoints SET doc = json_set(doc, '$.outbox', 7) WHERE key = ?").run(thread.id);
  database.close();
  await hero.restart();

  await thread.sees('record of this session was damaged');
  expect((await thread.chat()).prompts).toContain('remember the walrus');
  expect(thread.having('You said: remember the walrus')).toHaveLength(1);
});

test('a socket that cannot be put back is told, and Codex is restarted on the same conversation', async () => {
  await thread.chat('remember the narwhal');
  thread.prompt({ stream: ['Half ', 'of it'], gate: gate() });
  await thread.sees('Half');
  await hero.ask('send', { session: thread.id, text: 'not read yet' });
  await until('Codex to take it', async () => {
    const inputs = await hero.audit('--session', thread.id, '--kind', 'input');
    return inputs.at(-1).event.kind === 'input.accepted';
  });
  const dir = join(hero.paths.sessions, thread.id);
  for (const path of [realpathSync(join(dir, 'codex.sock')), join(dir, 'codex.sock.link')]) rmSync(path);
  await hero.restart();

  await thread.sees('Resuming the conversation');
  expect((await thread.chat()).prompts).toContain('remember the narwhal');
  expect(thread.having('socket is gone')).toHaveLength(1);
  expect(thread.having('Cut short')).toHaveLength(1);
  // Elsewhere, Hero cannot rule out a power cut.
  const fate = process.platform === 'linux' ? 'You said: not read yet' : 'cannot tell whether';
  expect(thread.having(fate)).toHaveLength(1);
});
