// Prints each subject's slowest call as a line of JSON: fuzz.ts <seed> <random texts> [part of a subject's name]
// It is a process of its own, so that it can have the daemon's small heap.
import { createContext, runInContext } from 'node:vm';
import fc from 'fast-check';
import { keepHeapSmall } from '../../../src/cli/small-heap.js';
import { hostileText, repeated } from '../../../test/support/hostile-text.js';
import type { Subject } from './subjects.js';
import { threadMs, watchLoop } from './thread-time.js';

/** A subject that takes this long over one text is stopped, and gets no more texts. */
const GIVE_UP_MS = 30_000;
/** Longer texts are fewer in proportion. */
const FULL_SHARE_LENGTH = 500_000;

export interface Slowest {
  name: string;
  ms: number;
  texts: number;
  length: number;
  start: string;
}

const [seed, randomTexts, only = ''] = process.argv.slice(2);
keepHeapSmall();
const { SUBJECTS } = await import('./subjects.js');
/** Only a script can be stopped in the middle of a call. */
const context = createContext();

function* textsFor({ fragments, lengths }: Subject): Iterable<string> {
  for (const length of lengths) {
    const share = Math.min(1, FULL_SHARE_LENGTH / length);
    for (const fragment of fragments) yield repeated(fragment, length).toWellFormed();
    for (let n = 0; n < Number(randomTexts) * share; n++)
      yield* fc.sample(hostileText(fragments, length), {
        seed: Number(seed) * 1e6 + n,
        numRuns: 1,
        unbiased: true,
      });
  }
}

/** In processor time. Infinity if the subject had to be stopped. */
async function slowestCall({ run }: Subject, text: string): Promise<number> {
  let slowest = 0;
  const timed = (call) => {
    const before = threadMs();
    const result = call();
    slowest = Math.max(slowest, threadMs() - before);
    return result;
  };
  try {
    const result = runInContext('run()', Object.assign(context, { run: () => run(text, timed) }), {
      timeout: GIVE_UP_MS,
    });
    if (!(result instanceof Promise)) return slowest;
    const loop = watchLoop();
    await result.finally(loop.stop);
    return Math.max(slowest, loop.take());
  } catch (error) {
    if (error.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    return Infinity;
  }
}

for (const subject of SUBJECTS.filter(({ name }) => name.includes(only))) {
  const slowest: Slowest = { name: subject.name, ms: -1, texts: 0, length: 0, start: '' };
  for (const made of textsFor(subject)) {
    // As it would arrive: in one piece, and not as a tree of the strings that it was made from.
    const text = Buffer.from(made).toString();
    slowest.texts += 1;
    let ms = await slowestCall(subject, text);
    const stopped = ms === Infinity;
    if (stopped) ms = GIVE_UP_MS;
    // The first run may have collected the fuzzer's own garbage.
    else if (ms > slowest.ms) ms = Math.min(ms, await slowestCall(subject, text));
    if (ms > slowest.ms) Object.assign(slowest, { ms, length: text.length, start: text.slice(0, 24) });
    if (stopped) break;
  }
  console.log(JSON.stringify(slowest));
}
