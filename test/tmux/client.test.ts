import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NoServerError, TmuxClient } from '../../src/host/tmux/client.js';
import { TmuxServer } from '../../src/host/tmux/server.js';
import { until } from '../support/until.js';
import { fixture, run } from './fixture.js';

/** The pids of the clients of this socket that wait for a script. */
async function spares(socketPath) {
  const lines = (await run('ps', '-A', '-ww', '-o', 'pid=', '-o', 'args=')).split('\n');
  return lines
    .filter((line) => line.endsWith(`${socketPath} source-file -`))
    .map((line) => Number.parseInt(line, 10));
}

async function warmed() {
  const all = fixture();
  const client = new TmuxClient(all.socketPath, { PATH: process.env.PATH });
  const script = (commands) => client.script(all.dir, commands);
  await client.start();
  await script('set-option -g @first 1');
  await until('two spare clients', async () => (await spares(all.socketPath)).length === 2);
  return { ...all, client, script };
}

test('a script goes through a client that was waiting, and another takes its place', async () => {
  const { script, socketPath } = await warmed();
  const before = await spares(socketPath);
  expect(await script('display-message -p "#{@first}"')).toBe('1\n');

  const after = await until('the spares to be made up', async () => {
    const pids = await spares(socketPath);
    return pids.length === 2 && pids;
  });
  expect(after.filter((pid) => before.includes(pid))).toHaveLength(1);
});

test('more scripts at once than there are spares each get their own answer', async () => {
  const { script } = await warmed();
  const words = ['a', 'b', 'c', 'd', 'e'];
  const answers = await Promise.all(words.map((word) => script(`display-message -p ${word}`)));
  expect(answers).toEqual(words.map((word) => `${word}\n`));
});

test('spares end with their server, and scripts work again with the next one', async () => {
  const { client, script, server, socketPath } = await warmed();
  await server.kill();
  await until('the spares to end', async () => (await spares(socketPath)).length === 0);
  await expect(script('display-message -p x')).rejects.toBeInstanceOf(NoServerError);

  await client.start();
  expect(await script('display-message -p back')).toBe('back\n');
});

test('a script that a hung server did not answer fails, and does not run later', async () => {
  const { script, tmux } = await warmed();
  const pid = Number(await tmux('display-message', '-p', '#{pid}'));
  process.kill(pid, 'SIGSTOP');
  try {
    await expect(script('set-option -g @late 1')).rejects.toThrow('no answer in 20 seconds');
  } finally {
    process.kill(pid, 'SIGCONT');
  }

  expect(await script('display-message -p awake')).toBe('awake\n');
  expect(await tmux('show-options', '-gqv', '@late')).toBe('');
});

test('a spare that cannot be started harms nothing, and the next caller gets the reason', async () => {
  const { client, script } = await warmed();
  let launches = 0;
  Object.defineProperty(client.env, 'LANG', {
    get() {
      launches += 1;
      // No system starts a process with a variable of this size.
      return 'x'.repeat(4_000_000);
    },
  });
  await Promise.all([script('display-message -p a'), script('display-message -p b')]);
  await until('an attempt to make up the spares', () => launches > 0);

  await expect(script('display-message -p c')).rejects.toThrow('tmux failed (spawn E2BIG)');
});

test('a server whose socket was removed is found again, also by a new daemon, and no second one starts', async () => {
  const { sh, server, socketPath } = fixture();
  await sh('exec sleep 600');
  const before = await server.survey();

  rmSync(socketPath);
  const next = new TmuxServer({ socketPath, env: { PATH: process.env.PATH } });
  expect(await Promise.all([next.survey(), server.survey()])).toEqual([before, before]);

  rmSync(socketPath);
  await sh('exec sleep 600', 'second');
  expect(await server.survey()).toMatchObject([before[0], { role: 'second' }]);
});
