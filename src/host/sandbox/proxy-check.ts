import { readdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { acceptsConnections } from '../../config/sockets.js';
import { runProgram } from '../tmux/client.js';

/** How sandbox-runtime, in Claude Code too, starts the process that joins a Linux sandbox to its proxy. */
const BRIDGE = /^\S*socat UNIX-LISTEN:(\/.*\/claude-http-[0-9a-f]{16}\.sock),/;

/** Tries the sockets of the network proxy in the pane with this launcher. Gives a sentence if one is gone. */
export async function checkProxy(launcherPid: number, env: Record<string, string>): Promise<string[]> {
  const table = await runProgram('ps', ['-A', '-ww', '-o', 'pid=', '-o', 'ppid=', '-o', 'args='], env);
  const all = table.split('\n').map((line) => {
    const [, pid, parent, args = ''] = /^\s*(\d+)\s+(\d+) (.*)$/.exec(line) ?? [];
    return { pid: Number(pid), parent: Number(parent), args };
  });

  // What runs inside the sandbox can call itself anything.
  const outside = all.filter(({ pid }) => pid === launcherPid);
  for (const { pid, args } of outside) {
    if (!/^\S*bwrap /.test(args)) outside.push(...all.filter(({ parent }) => parent === pid));
  }

  const bridge = outside.find(({ args }) => BRIDGE.test(args));
  const socket = BRIDGE.exec(bridge?.args ?? '')?.[1];
  if (!bridge || !socket) return [];
  const names = await readdir(dirname(socket)).catch(() => []);
  const hasBackend = names.some((name) => name.startsWith(`srt-mux-${bridge.parent}-`));
  if (hasBackend && (await acceptsConnections(socket))) return [];
  return [
    `Its sandbox has lost the sockets of its network proxy in \`${dirname(socket)}\`, so commands may fail. \`!stop\` and \`!resume\` make new ones.`,
  ];
}
