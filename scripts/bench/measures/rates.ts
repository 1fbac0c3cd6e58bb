// What a user waits for at Slack's real rates.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { until } from '../../../test/support/until.js';
import { type Contender, hero, type Rig, type Root, useRealRates, withContender } from '../contenders.js';
import { type Figure, type Row, under } from '../row.js';
import { commandMs, freshNumber, replyMs, shownAt, spreadOf } from '../timing.js';

const CHANNELS = 5;
const BUILDS = 10;
const BUILD_ROUNDS = 2;
const BUSY_SESSIONS = 15;
const BUSY_SECONDS = 40;
const MISSED_REPLIES = 3;
/** Slack has had no call for this long. */
const QUIET_MS = 1500;

function slowest(times: number[]): Figure {
  const { median, samples } = spreadOf(times);
  return { value: Math.max(...times), unit: 'ms', note: `median ${Math.round(median)}, n=${samples}` };
}

function timeRow(measure: string, times: number[], limitMs: number, profile = 'host'): Row {
  return { measure, profile, hero: slowest(times), target: under(limitMs, slowest(times)) };
}

const channelsOf = ({ slack }: Rig): string[] =>
  Array.from({ length: CHANNELS }, (_, n) => slack.createChannel({ name: `team-${n}` }));

const quiet = ({ slack }: Rig) =>
  until('Slack to be left alone', () => Date.now() - slack.calls.at(-1).time > QUIET_MS, 300_000);

/** Opens shells in each channel in turn. */
async function openShells(rig: Rig, count: number, channels: string[]): Promise<Root[]> {
  const roots: Root[] = [];
  while (roots.length < count) {
    const opening = channels
      .slice(0, count - roots.length)
      .map((channel) => rig.open('shell app --profile host', { channel }));
    roots.push(...(await Promise.all(opening)).map(({ card }) => card));
  }
  return roots;
}

/** The budgets are full again, and the read-back after the restart is over. */
async function restartAtRealRates({ rig, start }: Contender): Promise<void> {
  await quiet(rig);
  await rig.restart();
  await quiet(rig);
  await rig.kill();
  await useRealRates(rig);
  await start();
  await quiet(rig);
}

/** Ten builds end at once, each with three messages of output. Then an agent answers, and another asks. */
export async function builds(): Promise<Row[]> {
  return withContender(hero, async (contender) => {
    const { rig } = contender;
    const shells = await openShells(rig, BUILDS, Array(BUILDS).fill(rig.slack.channel));
    const [answering, asking] = [await rig.open('claude app'), await rig.open('claude app')];
    await restartAtRealRates(contender);

    const answers: number[] = [];
    const approvals: number[] = [];
    const builds: number[] = [];
    for (let round = 0; round < BUILD_ROUNDS; round++) {
      const number = freshNumber();
      const go = join(rig.root, `go${number}`);
      const build = `until [ -e ${go} ]; do sleep 0.1; done; seq -f 'compiled module %g of the build' 280`;
      const sent = shells.map((thread) =>
        rig.slack.say({ thread, text: `${build}; echo built$((${number}))` }),
      );
      await until('the builds to run', async () => {
        const running = (await rig.sessions()).filter(({ state }) => state === 'running');
        return running.length === sent.length;
      });
      const built = Promise.all(shells.map((root) => shownAt(rig, root, `built${number}`)));
      const endedAt = performance.now();
      writeFileSync(go, '');
      await delay(1000);

      rig.model.on(`ping${number}`, { say: `pong${number}` });
      answers.push(await replyMs(rig, answering.card, `ping${number}`, `pong${number}`));
      rig.model.on(`ask${number}`, { run: `touch ../asked${number}`, escalate: true });
      approvals.push(await replyMs(rig, asking.card, `ask${number}`, `asked${number}`));
      builds.push(Math.max(...(await built)) - endedAt);
      await asking.click('Deny');
      await asking.reaches('idle');
    }
    return [
      timeRow('Real rates: an answer while ten shells finish builds', answers, 2000, 'workspace'),
      timeRow('Real rates: an approval while they do', approvals, 2000, 'workspace'),
      { measure: 'Real rates: the last of those builds is shown', profile: 'host', hero: slowest(builds) },
    ];
  });
}

/** Resolves with the time at which the message gets a reaction. */
function reactionAt({ slack }: Rig, reply: Root): Promise<number> {
  return new Promise((resolve) => {
    const stopListening = slack.onChange(({ kind, at, message }) => {
      if (kind !== 'reaction' || message.ts !== reply.ts) return;
      stopListening();
      resolve(at);
    });
  });
}

/** Each user replies 3 s after the last output. One command in five takes 10 s, and prints nothing until then. */
export async function reactions(): Promise<Row[]> {
  return withContender(hero, async (contender) => {
    const { rig } = contender;
    const shells = await openShells(rig, BUSY_SESSIONS, channelsOf(rig));
    await restartAtRealRates(contender);

    const times = { quick: [] as number[], slow: [] as number[] };
    const endAt = performance.now() + BUSY_SECONDS * 1000;
    const work = async (root: Root, index: number): Promise<void> => {
      await delay((3000 * index) / BUSY_SESSIONS);
      for (let turn = index; performance.now() < endAt; turn++) {
        const number = freshNumber();
        const isSlow = turn % 5 === 0;
        const answered = shownAt(rig, root, `out${number}`);
        const sentAt = performance.now();
        const text = `${isSlow ? 'sleep 10; ' : ''}echo out$((${number}))`;
        const reply = rig.slack.say({ channel: root.channel, thread: root, text });
        times[isSlow ? 'slow' : 'quick'].push(
          (await Promise.race([answered, reactionAt(rig, reply)])) - sentAt,
        );
        await answered;
        await delay(3000);
      }
    };
    await Promise.all(shells.map(work));
    return [
      timeRow('Real rates, 15 busy sessions: 👀 or the output of a quick command', times.quick, 3000),
      timeRow('Real rates, 15 busy sessions: 👀 on a slow command', times.slow, 3000),
    ];
  });
}

const runInEach = async (rig: Rig, roots: Root[]): Promise<void> => {
  for (const root of roots) await commandMs(rig, root);
  await quiet(rig);
};

async function callsAfterRefresh(rig: Rig): Promise<number> {
  const { slack } = rig;
  const before = slack.calls.length;
  slack.refreshSocket();
  await until('a new connection', () => slack.connections);
  await delay(QUIET_MS);
  await quiet(rig);
  return slack.calls.slice(before).filter(({ method }) => method.includes('conversations')).length;
}

/** Every thread has been used since it was last read back. The missed replies are in those that were used first. */
function amongThreads(count: number): Promise<Row[]> {
  return withContender(hero, async ({ rig, start }) => {
    const roots = await openShells(rig, count, channelsOf(rig));
    await quiet(rig);
    const calls = await callsAfterRefresh(rig);
    await runInEach(rig, roots);

    await rig.kill();
    await useRealRates(rig);
    rig.slack.loseEvents();
    const missed = roots.slice(0, MISSED_REPLIES).map((root) => commandMs(rig, root));
    const sentAt = performance.now();
    rig.slack.loseEvents(false);
    await start();
    const awayMs = performance.now() - sentAt;
    const times = (await Promise.all(missed)).map((ms) => ms - awayMs);
    return [
      timeRow(`Real rates: three replies missed among ${count} threads`, times, 10_000),
      {
        measure: `Calls that read Slack after a socket refresh, ${count} threads`,
        profile: 'host',
        hero: { value: calls, unit: '' },
        target: { words: 'none', met: calls === 0 },
      },
    ];
  });
}

export async function gaps(): Promise<Row[]> {
  return [...(await amongThreads(40)), ...(await amongThreads(100))];
}
