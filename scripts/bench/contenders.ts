import { spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { TmuxClient } from '../../src/host/tmux/client.js';
import { startHero } from '../../test/support/hero.js';
import { until } from '../../test/support/until.js';

/** Slack's rates and Hero's budgets run this many times faster, so that no figure is a wait for a rate limit. */
export const RATE_SCALE = 1000;

/** Slack's documentation allows "short bursts" of posts, and gives no number. */
const SHORT_BURST = 3;

const PLAIN_BRIDGE = fileURLToPath(new URL('plain-bridge.js', import.meta.url));
const STREAM_BRIDGE = fileURLToPath(new URL('stream-bridge.js', import.meta.url));
const PROMPTS = { shell: /[$#]$/m, claude: /❯/ };

export type Rig = Awaited<ReturnType<typeof startHero>>;
export type Runtime = keyof typeof PROMPTS;

/** The top-level message of a session's thread. */
export interface Root {
  channel: string;
  ts: string;
}

/** A bridge between Slack and tmux, with stand-ins and a tmux server of its own. */
export interface Contender {
  rig: Rig;
  /** Starts its process, and resolves once that is connected to Slack. */
  start(): Promise<void>;
  /** Resolves once the program takes input. The baseline has no profiles, and confines nothing. */
  open(runtime: Runtime, profile: string): Promise<Root>;
}

export function hero(rig: Rig): Contender {
  return {
    rig,
    start: () => rig.start(),
    open: async (runtime, profile) => (await rig.open(`${runtime} app --profile ${profile}`)).card,
  };
}

export function baseline(rig: Rig): Contender {
  const { slack, env, paths } = rig;
  return {
    rig,

    async start() {
      mkdirSync(dirname(paths.tmuxSocket), { recursive: true, mode: 0o700 });
      rig.process = spawn(process.execPath, [PLAIN_BRIDGE, paths.tmuxSocket, rig.repo], {
        env,
        stdio: 'ignore',
      });
      await until('the baseline to connect', () => slack.connections);
    },

    async open(runtime) {
      const root = slack.say({ text: runtime });
      const showsPrompt = () =>
        slack.thread(root).some((message) => PROMPTS[runtime].test(slack.textOf(message)));
      await until(() => `a prompt in:\n${slack.render(root)}`, showsPrompt, 120_000);
      return root;
    },
  };
}

/** The second baseline, which has no terminal. It runs Claude Code only. */
export function streamBridge(rig: Rig): Contender {
  const { slack, env } = rig;
  return {
    rig,

    async start() {
      rig.process = spawn(process.execPath, [STREAM_BRIDGE, rig.repo], { env, stdio: 'ignore' });
      await until('the baseline to connect', () => slack.connections);
    },

    async open() {
      const root = slack.say({ text: 'hello' });
      await until('a first answer', () => slack.thread(root).length > 1, 120_000);
      return root;
    },
  };
}

/** For a daemon that has been killed. Its sessions were set up at `RATE_SCALE`, which saves minutes. */
export async function useRealRates({ slack, env }: Rig): Promise<void> {
  await until('the old connection to close', () => !slack.connections);
  slack.setRates({ rateScale: 1, postBurst: SHORT_BURST });
  env.HERO_SLACK_RATE_SCALE = '1';
}

const running = new Set<Rig>();

/** Starts a contender, measures it, and ends all that it started. */
export async function withContender<Result>(
  make: (rig: Rig) => Contender,
  measure: (contender: Contender) => Promise<Result>,
  startRig = startHero,
): Promise<Result> {
  const env = { HERO_MAX_SESSIONS: '10000', HERO_MAX_INPUTS_PER_MINUTE: '1000000' };
  const rig = await startRig({ env, slack: { rateScale: RATE_SCALE }, start: false });
  running.add(rig);
  try {
    const contender = make(rig);
    await contender.start();
    return await measure(contender);
  } finally {
    await rig.close();
    running.delete(rig);
  }
}

/** One after the other, so that neither takes the other's processor. */
export async function withEach<Result>(measure: (contender: Contender) => Promise<Result>) {
  return { ours: await withContender(hero, measure), plain: await withContender(baseline, measure) };
}

export async function closeAll(): Promise<void> {
  await Promise.allSettled([...running].map((rig) => rig.close()));
}

/** The bridge's process and the tmux server. All other processes descend from these. */
export async function rootPids({ rig }: Contender): Promise<{ bridge: number; tmux: number }> {
  const tmux = await new TmuxClient(rig.paths.tmuxSocket, rig.env).ask('display-message', '-p', '#{pid}');
  return { bridge: rig.process.pid, tmux: Number(tmux) };
}
