// Claude Code's own proxy cannot hold a command for a card, or follow an edit. So its sandbox is given Hero's.

import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { programCommand } from '../../config/installation.js';
import { pollUntil } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import { PROXY_ROLE } from '../../host/tmux/panes.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { readUserSettings } from './user-settings.js';

const START_TIMEOUT_MS = 30_000;
const START_POLL_MS = 15;
/** Claude Code knows only the port, so a proxy that dies comes back on it. */
const KEEP_RUNNING = 'while :; do "$@"; sleep 1; done';

/** Gives its port. It runs in a pane of its own, so that it outlives the daemon. */
export async function startProxyPane(
  { dir, env, panes, session }: RuntimeContext,
  listed: string[],
): Promise<number> {
  const portFile = join(dir, 'proxy-port');
  const readPort = async (): Promise<number> => Number(await readFile(portFile, 'utf8').catch(() => 0));
  const known = (await panes.find(PROXY_ROLE)) && (await readPort());
  if (known) return known;

  const domains = JSON.stringify({ listed, agent: (await readUserSettings(env, session.cwd)).domains });
  await rm(portFile, { force: true });
  const program = [...programCommand('host/sandbox/network/proxy-program.js'), dir, portFile, domains];
  await panes.open(PROXY_ROLE, { argv: ['/bin/sh', '-c', KEEP_RUNNING, 'sh', ...program], cwd: dir, env });
  if (await pollUntil(async () => (await readPort()) > 0, START_TIMEOUT_MS, START_POLL_MS)) return readPort();
  throw new HeroError('unavailable', "The sandbox's network proxy did not start. Run `hero doctor`.");
}
