import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { TmuxServer } from '../../src/host/tmux/server.js';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';

export const run = async (program, ...args) => (await promisify(execFile)(program, args)).stdout.trim();
export const exitOf = (pane) => new Promise((resolve) => pane.onExit(resolve));
export const shows = (pane, text) =>
  until(`"${text}" on screen`, async () => (await pane.screen()).includes(text));

/** The first letter of a process's state, or `gone`. */
export async function stateOf(pid) {
  const state = await run('ps', '-o', 'stat=', '-p', String(pid)).catch(() => 'Z');
  return state.startsWith('Z') ? 'gone' : state[0];
}

/** A private server and one session, in a folder whose name is hard to quote. */
export function fixture(env = process.env) {
  const root = scratch();
  const dir = join(root, `it's "a" #{b} ##[c] #S 100%d $HOME é*;`);
  mkdirSync(dir);
  const socketPath = join(root, "t #S's.sock");
  const server = new TmuxServer({ socketPath, env });
  onTestFinished(() => new TmuxServer({ socketPath, env: process.env }).kill());
  const panes = server.panesOf('s1', dir);

  const spec = (...argv) => ({ argv, cwd: dir, env: { PATH: process.env.PATH } });
  const segments = () =>
    readdirSync(panes.spoolDir)
      .map(Number)
      .sort((a, b) => a - b);
  const read = (name) => {
    try {
      return readFileSync(join(dir, name), 'utf8');
    } catch {
      return '';
    }
  };
  return {
    ...{ root, dir, socketPath, server, panes, spec, segments, read },
    sh: (script, role = 'main') => panes.open(role, spec('sh', '-c', script)),
    tmux: (...args) => run('tmux', '-S', socketPath, ...args),
    spool: () =>
      segments()
        .map((offset) => read(`spool/${offset}`))
        .join(''),
    pidIn: async (name) => Number(await until(`a pid in ${name}`, () => read(name))),
  };
}
