import { readFileSync } from 'node:fs';

/** How long the calling thread has run on a processor. Waiting for one on a busy machine does not count. */
export function threadMs() {
  return Number.parseInt(readFileSync('/proc/thread-self/schedstat', 'latin1'), 10) / 1e6;
}

/** Follows the event loop until `stop`. `take` gives its longest turn since the last call, in processor time. */
export function watchLoop() {
  let last = threadMs();
  let longest = 0;
  const note = () => {
    const now = threadMs();
    longest = Math.max(longest, now - last);
    last = now;
  };
  const timer = setInterval(note, 1).unref();
  return {
    stop: () => clearInterval(timer),
    take() {
      note();
      const taken = longest;
      longest = 0;
      return taken;
    },
  };
}
