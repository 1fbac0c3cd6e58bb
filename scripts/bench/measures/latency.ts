import { TmuxClient } from '../../../src/host/tmux/client.js';
import { gate } from '../../../test/support/model/script.js';
import { baseline, type Contender, streamBridge, withContender, withEach } from '../contenders.js';
import { atMostTimes, type Row, type Sizes, timeFigure, under } from '../row.js';
import {
  commandMs,
  freshNumber,
  promptMs,
  replyMs,
  type Spread,
  sampled,
  shownAt,
  spreadOf,
  timed,
} from '../timing.js';

function quicker(times: number, ours: Spread, plain: Spread): Row['target'] {
  const ratio = plain.median / ours.median;
  return { words: `${times} times quicker (is ${ratio.toFixed(1)})`, met: ratio >= times };
}

export async function shell({ samples }: Sizes): Promise<Row[]> {
  const { ours, plain } = await withEach(async ({ rig, open }) => {
    const root = await open('shell', 'host');
    const spaced = await sampled(samples, () => commandMs(rig, root));
    return { ...spaced, rushed: await timed(samples, () => commandMs(rig, root)) };
  });
  return [
    {
      measure: 'Shell: reply to output',
      profile: 'host',
      hero: timeFigure(ours),
      baseline: timeFigure(plain),
      target: quicker(20, ours, plain),
    },
    {
      measure: 'The same, with no pause between replies',
      profile: 'host',
      hero: timeFigure(ours.rushed),
      baseline: timeFigure(plain.rushed),
    },
  ];
}

/** What Claude Code's terminal itself takes, from the moment that tmux has typed. */
async function terminalAlone({ rig, open }: Contender, samples: number): Promise<Spread> {
  const root = await open('claude', 'host');
  const tmux = new TmuxClient(rig.paths.tmuxSocket, rig.env);
  return sampled(samples, async () => {
    const number = freshNumber();
    let promptedAt = 0;
    rig.model.on(`ping${number}`, () => {
      promptedAt = performance.now();
      return { say: `pong${number}` };
    });
    const shown = shownAt(rig, root, `pong${number}`);
    await tmux.run('set-buffer', `ping${number} `, ';', 'paste-buffer', '-p', ';', 'send-keys', 'Enter');
    const typedAt = performance.now();
    await shown;
    return promptedAt - typedAt;
  });
}

export async function claude({ samples }: Sizes): Promise<Row[]> {
  const measure = async ({ rig, open }: Contender) => {
    const root = await open('claude', 'workspace');
    const waysIn: number[] = [];
    const whole = await sampled(samples, () => {
      const sentAt = performance.now();
      return promptMs(rig, root, () => waysIn.push(performance.now() - sentAt));
    });
    return { ...whole, wayIn: spreadOf(waysIn.slice(-samples)) };
  };
  const { ours, plain } = await withEach(measure);
  const bare = await withContender(streamBridge, measure);
  const terminal = await withContender(baseline, (contender) => terminalAlone(contender, samples));
  return [
    {
      measure: 'Claude Code, instant model: reply to answer',
      profile: 'workspace',
      hero: timeFigure(ours),
      baseline: timeFigure(plain),
      target: quicker(4, ours, plain),
    },
    {
      measure: 'Of that, until the model has the prompt',
      profile: 'workspace',
      hero: timeFigure(ours.wayIn),
      baseline: timeFigure(plain.wayIn),
    },
    {
      measure: 'Claude Code: reply to answer, beside a bridge with no terminal',
      profile: 'workspace',
      hero: timeFigure(ours),
      baseline: timeFigure(bare),
      target: atMostTimes(1.25, timeFigure(ours), timeFigure(bare)),
    },
    {
      measure: 'Of that, until the model has the prompt',
      profile: 'workspace',
      hero: timeFigure(ours.wayIn),
      baseline: timeFigure(bare.wayIn),
    },
    {
      measure: "Claude Code's terminal alone, with no hooks: Enter until the model has the prompt",
      profile: '',
      hero: timeFigure(terminal),
    },
  ];
}

/** The model writes one line, and holds back the rest until Slack shows that. */
export async function stream({ samples }: Sizes): Promise<Row[]> {
  const { ours, plain } = await withEach(async ({ rig, open }) => {
    const root = await open('claude', 'workspace');
    return sampled(Math.ceil(samples / 3), async () => {
      const number = freshNumber();
      const held = gate();
      rig.model.on(`slow${number}`, { stream: [`first${number}\n`, `last${number}`], gate: held });
      const written = held.reached.then(() => performance.now());
      const first = shownAt(rig, root, `first${number}`).finally(held.open);
      await Promise.all([first, replyMs(rig, root, `slow${number}`, `last${number}`)]);
      return (await first) - (await written);
    });
  });
  return [
    {
      measure: 'Claude Code: first line of a slow answer',
      profile: 'workspace',
      hero: timeFigure(ours),
      baseline: timeFigure(plain),
      target: under(300, timeFigure(ours)),
    },
  ];
}
