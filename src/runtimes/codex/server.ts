import { realpath } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { HeroError } from '../../domain/errors.js';
import type { Pane } from '../../host/tmux/panes.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { bridgeArguments } from './bridge.js';
import { serverArguments } from './profiles.js';
import { forgetSocket, listenPathIn } from './socket.js';

export const SERVER_ROLE = 'server';

const START_TIMEOUT_MS = 60_000;
const START_POLL_MS = 25;

/** Starts the app-server, and waits until it listens. If it exits first, its exit code is given too. */
export async function startServer(context: RuntimeContext): Promise<{ pane: Pane; exitCode?: number }> {
  const { dir, env, panes, session } = context;
  await forgetSocket(dir);
  const pane = await panes.open(SERVER_ROLE, {
    argv: [
      ...(context.policy?.limiter ?? []),
      ...['codex', 'app-server', '--listen', `unix://${listenPathIn(dir)}`],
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
    const deadline = performance.now() + START_TIMEOUT_MS;
    while (performance.now() < deadline) {
      const socket = await realpath(listenPathIn(dir)).catch(() => undefined);
      if (socket || exitCode !== undefined) return { pane, exitCode };
      await delay(START_POLL_MS);
    }
  } finally {
    stopWatching();
  }
  throw new HeroError('unavailable', "Codex did not start within a minute. Try `codex` on Hero's machine.");
}
