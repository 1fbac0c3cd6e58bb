import { realpath, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { HeroError } from '../../domain/errors.js';
import type { Pane } from '../../tmux/panes.js';
import type { RuntimeContext } from '../runtime.js';
import { bridgeArguments } from './bridge.js';
import { serverArguments } from './profiles.js';

export const SERVER_ROLE = 'server';

const START_TIMEOUT_MS = 60_000;
const START_POLL_MS = 25;

const linkIn = (dir: string) => join(dir, 'codex.sock');

/**
 * Codex makes the path that it is given a link to a socket in a private folder of its own. That path is short
 * enough to connect to, however deep `dir` is.
 */
export function socketOf(dir: string): Promise<string> {
  return realpath(linkIn(dir));
}

/** Starts the app-server, and waits until it listens. If it exits first, its exit code is given too. */
export async function startServer(context: RuntimeContext): Promise<{ pane: Pane; exitCode?: number }> {
  const { dir, env, panes, session } = context;
  await rm(linkIn(dir), { force: true });
  const pane = await panes.open(SERVER_ROLE, {
    argv: [
      ...(context.walls?.limiter ?? []),
      ...['codex', 'app-server', '--listen', `unix://${linkIn(dir)}`],
      // Otherwise a reply in mid-turn cuts off the message that is being written.
      ...['-c', 'features.instant_interrupt=false'],
      ...(await serverArguments(context)),
      ...(await bridgeArguments(context)),
    ],
    cwd: session.cwd,
    env,
  });

  let exitCode: number | undefined;
  const stopWatching = pane.onExit((code) => {
    exitCode = code;
  });
  try {
    for (const deadline = Date.now() + START_TIMEOUT_MS; Date.now() < deadline; await delay(START_POLL_MS)) {
      if (exitCode !== undefined || (await socketOf(dir).catch(() => undefined))) return { pane, exitCode };
    }
  } finally {
    stopWatching();
  }
  throw new HeroError('unavailable', "Codex did not start within a minute. Try `codex` on Hero's machine.");
}
