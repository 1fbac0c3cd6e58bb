import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../../test/support/until.js';
import type { Daemon } from './daemon.js';
import { nextChange, type Tally } from './rig.js';
import type { Shipper } from './shipper.js';
import type { User } from './user.js';

/** Each is one task: its runtime, and its shape in tasks.ts. */
export const SCENARIOS = {
  'shell-reply': ['shell', 'quick'],
  'claude-reply': ['claude', 'quick'],
  'codex-reply': ['codex', 'quick'],
  'claude-approval': ['claude', 'allowed'],
  'codex-approval': ['codex', 'allowed'],
  upload: ['shell', 'attached'],
  push: ['shipping', 'push'],
  'pull-request': ['shipping', 'pr'],
} as const;
export type Scenario = keyof typeof SCENARIOS;

const TASK_MS = 90_000;
/** Longer than any grace that Hero gives a post or an edit. */
const QUIET_MS = 1200;

/**
 * Sends a task and has the daemon die after its first commit or outside call. Then the same with the second, and so
 * on, until a task is done with the daemon still alive.
 */
export async function crashAtEachStep(
  daemon: Daemon,
  users: (User | Shipper)[],
  { scenarios, stride }: { scenarios: Scenario[]; stride: number },
  crashes: Tally,
  signal: AbortSignal,
): Promise<void> {
  const { hero } = daemon;
  const quiet = async () => {
    while (await nextChange(hero, ({ kind }) => kind === 'call', QUIET_MS));
  };
  for (const { thread } of users) await thread.reaches('ready', 'closed');

  for (const scenario of scenarios) {
    const [runtime, shape] = SCENARIOS[scenario];
    const user = users.find((each) => each.runtime === runtime);
    for (let step = 1; !signal.aborted; step += stride) {
      await quiet();
      rmSync(join(daemon.folder, 'crashed'), { force: true });
      daemon.order({ crashAtStep: step });
      await until('the probe to be armed', () => daemon.note('orders-read') !== undefined);
      daemon.leaveOrders({});

      const task = user.send(shape);
      await until(`${task.id} to be done, or a crash`, () => task.doneAt || daemon.note('crashed'), TASK_MS);
      if (!daemon.note('crashed')) await quiet();
      if (!daemon.note('crashed')) {
        daemon.order({});
        await until(
          'the probe to be disarmed',
          () => daemon.note('orders-read') !== undefined || daemon.note('crashed'),
        );
      }
      const kind = daemon.note('crashed');
      if (!kind) break;

      crashes.add(`${scenario}: after ${kind === 'commit' ? 'a' : 'an'} ${kind}`);
      await daemon.kill();
      daemon.start();
      await daemon.connected;
      await until(
        `${task.id} to be done after a crash at step ${step} of ${scenario}`,
        () => task.doneAt,
        TASK_MS,
      );
    }
  }
}
