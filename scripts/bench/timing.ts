import { setTimeout as delay } from 'node:timers/promises';
import { until } from '../../test/support/until.js';
import type { Contender, Rig, Root } from './contenders.js';

const DEADLINE_MS = 120_000;
const WARM_UPS = 2;
const SHORTEST_PAUSE_MS = 150;
/** The baseline's period. Pauses are spread over it, so that no run falls in step with the polling. */
const PAUSE_SPREAD_MS = 250;
const GOLDEN_RATIO = 0.618_034;

export interface Spread {
  median: number;
  p90: number;
  samples: number;
}

export function spreadOf(times: number[]): Spread {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share: number) => sorted[Math.round(share * (sorted.length - 1))];
  return { median: at(0.5), p90: at(0.9), samples: sorted.length };
}

/** Runs `sample` with a pause before each, and drops the first few. */
export async function sampled(count: number, sample: () => Promise<number>): Promise<Spread> {
  const times = [];
  for (let n = 0; n < WARM_UPS + count; n++) {
    await delay(SHORTEST_PAUSE_MS + ((n * GOLDEN_RATIO) % 1) * PAUSE_SPREAD_MS);
    times.push(await sample());
  }
  return spreadOf(times.slice(WARM_UPS));
}

/** Times `work`, one run straight after another. */
export async function timed(runs: number, work: () => Promise<unknown>): Promise<Spread> {
  const times = [];
  for (let n = 0; n < runs; n++) {
    const startedAt = performance.now();
    await work();
    times.push(performance.now() - startedAt);
  }
  return spreadOf(times);
}

/** Resolves with the time at which Slack has `text` in a bot's message in this thread. */
export function shownAt({ slack }: Rig, root: Root, text: string): Promise<number> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      stopListening();
      reject(new Error(`"${text}" did not reach its thread:\n${slack.render(root).slice(-2000)}`));
    }, DEADLINE_MS);
    const stopListening = slack.onChange(({ kind, at, message }) => {
      if ((kind !== 'post' && kind !== 'update') || !message.bot_id || message.thread_ts !== root.ts) return;
      if (!slack.textOf(message).includes(text)) return;
      clearTimeout(timer);
      stopListening();
      resolve(at);
    });
  });
}

/** From a user's reply to `answer` in its thread. The reply must not hold the answer, since a pane echoes it. */
export async function replyMs(rig: Rig, root: Root, text: string, answer: string): Promise<number> {
  const shown = shownAt(rig, root, answer);
  const sentAt = performance.now();
  rig.slack.say({ channel: root.channel, thread: root, text });
  return (await shown) - sentAt;
}

let serial = 100_000;

/** A number that no thread has shown yet. */
export const freshNumber = (): number => ++serial;

export function commandMs(rig: Rig, root: Root): Promise<number> {
  const number = freshNumber();
  return replyMs(rig, root, `echo out$((${number}))`, `out${number}`);
}

/** `onPrompt` is called when the model has the prompt. */
export function promptMs(rig: Rig, root: Root, onPrompt = () => {}): Promise<number> {
  const number = freshNumber();
  rig.model.on(`ping${number}`, () => {
    onPrompt();
    return { say: `pong${number}` };
  });
  return replyMs(rig, root, `ping${number}`, `pong${number}`);
}

/** Kills the bridge. Times a new one from its launch to the output of a reply sent as soon as it connects. */
export async function restartMs({ rig, start }: Contender, root: Root): Promise<number> {
  await rig.kill();
  await until('the old connection to close', () => !rig.slack.connections);
  const launchedAt = performance.now();
  await start();
  await commandMs(rig, root);
  return performance.now() - launchedAt;
}
