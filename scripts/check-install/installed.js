import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { heroPaths } from '../../dist/config/paths.js';
import { output, PATH } from './commands.js';

const ANSWER_LIMIT_MS = 120_000;

/** Uses the `hero` that is installed in `folder`, with that folder read-only. Its state goes to `scratch`. */
export async function checkInstalled(program, folder, scratch) {
  const home = join(scratch, 'user');
  mkdirSync(home);
  const env = {
    PATH,
    HOME: home,
    SHELL: '/bin/bash',
    HERO_HOME: join(scratch, 'state'),
    HERO_DASHBOARD_PORT: '0',
  };
  const paths = heroPaths(env);
  const hero = (...args) => output(program, args, { cwd: home, env, timeout: ANSWER_LIMIT_MS });
  await hero('--version');

  const stamp = join(scratch, 'installed-at');
  await output('chmod', ['-R', 'a-w', folder]);
  writeFileSync(stamp, '');

  const daemon = spawn(program, ['serve'], { cwd: home, env, stdio: ['ignore', 'pipe', 'pipe'] });
  const exited = once(daemon, 'exit');
  let log = '';
  for (const stream of [daemon.stdout, daemon.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      log += text;
    });
  }

  try {
    await untilServing(hero, daemon);
    await checkDashboard(hero, await checkSession(hero, home));
    await checkBridge({ command: program, args: ['mcp', '--socket', paths.controlSocket], cwd: home, env });
    // Permissions do not stop root.
    assert.equal(await output('find', [folder, '-newer', stamp]), '', 'Hero wrote to its installation.');
  } catch (error) {
    throw new Error(`${error.message}\nThe daemon's log:\n${log}`);
  } finally {
    daemon.kill();
    await exited;
    await output('tmux', ['-S', paths.tmuxSocket, 'kill-server']).catch(() => {});
    await output('chmod', ['-R', 'u+w', folder]);
  }
}

async function untilServing(hero, daemon) {
  const deadline = Date.now() + ANSWER_LIMIT_MS;
  while (!(await hero('sessions').catch(() => false))) {
    assert.equal(daemon.exitCode, null, 'The daemon exited.');
    assert.ok(Date.now() < deadline, 'The daemon never answered.');
    await setTimeout(100);
  }
}

/** Resolves with the id of a shell that can write in its repo, and not in `outside`. */
async function checkSession(hero, outside) {
  const { id } = JSON.parse(await hero('start', 'shell', 'playground', '--json'));
  const command = `touch mine && echo $((6 * 7)); touch '${outside}/theirs' 2>/dev/null || echo confined`;
  assert.equal(await hero('send', id, command, '--wait'), '42\nconfined\n');
  return id;
}

async function checkDashboard(hero, session) {
  const [link] = /http:\S+/.exec(await hero('dashboard'));
  const signedIn = await fetch(link, { redirect: 'manual' });
  const [cookie] = signedIn.headers.get('set-cookie').split(';');
  const get = async (path) => {
    const response = await fetch(new URL(path, link), { headers: { cookie } });
    assert.equal(response.status, 200, `The dashboard answered ${response.status} for ${path}.`);
    return response.text();
  };

  assert.ok((await get('/api/sessions')).includes(session), 'The dashboard does not list the session.');
  for (const page of ['/', `/terminal/${session}`]) {
    const assets = (await get(page)).match(/\/assets\/[\w.]+/g);
    assert.ok(assets, `${page} names no assets.`);
    for (const asset of assets) assert.ok(await get(asset), `${asset} is empty.`);
  }
}

async function checkBridge(server) {
  const client = new Client({ name: 'check-install', version: '1' });
  await client.connect(new StdioClientTransport(server));
  try {
    assert.ok((await client.listTools()).tools.length > 0, 'hero mcp offers no tools.');
  } finally {
    await client.close();
  }
}
