import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { timeoutSignal } from '../../src/domain/async.js';

test("a call's timeout still fires after a garbage collection", async () => {
  setFlagsFromString('--expose-gc');
  const signal = timeoutSignal(300, new AbortController().signal);
  await nextTurn();
  runInNewContext('gc')();

  await expect.poll(() => signal.aborted, { timeout: 5000 }).toBe(true);
});
