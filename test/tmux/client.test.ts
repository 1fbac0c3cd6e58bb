import { execFileSync, spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { NoServerError, TmuxClient } from '../../src/tmux/client.js';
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
  const client = new TmuxClient(all.socketPath, process.env);
  await client.start();
  await client.script('set-option -g @first 1');
  await until('two spare clients', async () => (await spares(all.socketPath)).length === 2);
  return { ...all, client };
}

test('a script goes through a client that was waiting, and another takes its place', async () => {
  const { client, socketPath } = await warmed();
  const before = await spares(socketPath);
  expect(await client.script('display-message -p "#{@first}"')).toBe('1\n');

  const after = await until('the spares to be made up', async () => {
    const pids = await spares(socketPath);
    return pids.length === 2 && pids;
  });
  expect(after.filter((pid) => before.includes(pid))).toHaveLength(1);
});

test('more scripts at once than there are spares each get their own answer', async () => {
  const { client } = await warmed();
  const words = ['a', 'b', 'c', 'd', 'e'];
  const answers = await Promise.all(words.map((word) => client.script(`display-message -p ${word}`)));
  expect(answers).toEqual(words.map((word) => `${word}\n`));
});

test('spares end with their server, and scripts work again with the next one', async () => {
  const { client, server, socketPath } = await warmed();
  await server.kill();
  await until('the spares to end', async () => (await spares(socketPath)).length === 0);
  await expect(client.script('display-message -p x')).rejects.toBeInstanceOf(NoServerError);

  await client.start();
  expect(await client.script('display-message -p back')).toBe('back\n');
});

test('tmux runs nothing of a script whose writer died before its end', async () => {
  const { socketPath, tmux } = await warmed();
  const read = ['-S', socketPath, 'source-file', '-'];
  const begun = '%if 1\nset-option -g @cut yes\n';

  expect(spawnSync('tmux', read, { input: begun }).status).toBe(1);
  expect(await tmux('show-options', '-gqv', '@cut')).toBe('');
  execFileSync('tmux', read, { input: `${begun}%endif\n` });
  expect(await tmux('show-options', '-gqv', '@cut')).toBe('yes');
});
