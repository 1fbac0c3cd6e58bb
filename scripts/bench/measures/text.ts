import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { splitText } from '../../../src/front-ends/slack/render/blocks.js';
import { FRAGMENTS, hostileText, repeated } from '../../../test/support/hostile-text.js';
import { until } from '../../../test/support/until.js';
import { type Contender, hero, type Rig, withContender } from '../contenders.js';
import { type Figure, type Row, type Sizes, under } from '../row.js';
import type { Slowest } from '../text/fuzz.js';
import { freshNumber, replyMs } from '../timing.js';

const TARGET_MS = 100;
const RUN = fileURLToPath(new URL('../../run.js', import.meta.url));
const FUZZER = fileURLToPath(new URL('../text/fuzz.ts', import.meta.url));
const PROBE = new URL('../text/stall-probe.js', import.meta.url);

/** About the most that a model writes in one message. */
const LONGEST_ANSWER = 500_000;
const DELTAS = 300;
const PRINTED_CHARS = 100_000;

/** An answer is given for each of these, and as many again at random. */
const SLOW_ANSWERS = [
  '> a\nb\n'.repeat(12_000),
  repeated('> # a\nb\n', 27_000),
  `- a\n${repeated('b\n', 27_000)}`,
  repeated('|a|\n|-|\n\n', 9000),
  repeated('sk-ant-', LONGEST_ANSWER),
];

function row(measure: string, profile: string, value: number, note: string): Row {
  const figure: Figure = { value, unit: 'ms', note };
  return { measure, profile, hero: figure, target: under(TARGET_MS, figure) };
}

/** For a cell of the report's table. */
function sample(text: string): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(text.slice(0, 24)).replace(/[^ -{}~]/g, escaped);
}

async function slowestCalls({ seed, texts }: Sizes): Promise<Row[]> {
  const { stdout } = await promisify(execFile)(process.execPath, [RUN, FUZZER, `${seed}`, `${texts}`]);
  return stdout
    .trim()
    .split('\n')
    .map((line) => {
      const { name, ms, texts, length, start }: Slowest = JSON.parse(line);
      return row(`Slowest call: ${name}`, '', ms, `n=${texts}; ${length} characters from ${sample(start)}`);
    });
}

function probed(rig: Rig): Contender {
  rig.env.NODE_OPTIONS = `--import=${PROBE}`;
  return hero(rig);
}

/** Since the last call. */
async function longestStall(rig: Rig): Promise<number> {
  const from = rig.log.length;
  rig.process.kill('SIGUSR2');
  return Number(
    await until('the probe to answer', () => /longest stall: (\S+) ms/.exec(rig.log.slice(from))?.[1]),
  );
}

/** Has a session put out each text in turn. `ask` gives the reply that makes it do so. */
function stalls(measure: string, runtime: string, texts: string[], ask: (rig: Rig, text: string) => string) {
  return withContender(probed, async ({ rig }) => {
    const thread = await rig.open(`${runtime} app --profile host`);
    const putOut = async (text: string): Promise<number> => {
      const ending = `end${freshNumber()}`;
      await replyMs(rig, thread.card, ask(rig, `${text}\n\n${ending}\n`), ending);
      await thread.reaches('idle');
      return longestStall(rig);
    };
    await putOut('Loading the modules is not counted.');
    let worst = { ms: 0, text: '' };
    for (const text of texts) {
      const ms = await putOut(text);
      if (ms > worst.ms) worst = { ms, text };
    }
    const note = `n=${texts.length}; ${worst.text.length} characters from ${sample(worst.text)}`;
    return row(`Longest stall: ${measure}`, 'host', worst.ms, note);
  });
}

function askModel({ model }: Rig, text: string): string {
  const prompt = `write${freshNumber()}`;
  model.on(prompt, { stream: splitText(text, Math.max(20, Math.ceil(text.length / DELTAS))) });
  return prompt;
}

function askShell({ root }: Rig, text: string): string {
  const path = join(root, `printed${freshNumber()}`);
  // This undoes whatever the text left on, and goes to the bottom row, so that the last line is seen.
  writeFileSync(path, text.replace(/\n\nend\d+\n$/, '\x18\x1b[?1049l\x1b[!p\x1b[999;1H$&'));
  return `cat ${path}`;
}

export async function text(sizes: Sizes): Promise<Row[]> {
  const random = (fragments: string[], length: number, numRuns: number) =>
    fc.sample(hostileText(fragments, length), { seed: sizes.seed, numRuns, unbiased: true });
  const answers = [
    ...SLOW_ANSWERS,
    ...random(FRAGMENTS.markdown, 27_000, 3),
    ...random([...FRAGMENTS.markdown, ...FRAGMENTS.secrets], LONGEST_ANSWER, 2),
  ];
  const printed = ['a\x1b[999999999b\x1b[999999999L', ...random(FRAGMENTS.terminal, PRINTED_CHARS, 9)];
  return [
    await stalls('Codex streams an answer', 'codex', answers, askModel),
    await stalls('Claude Code streams an answer', 'claude', answers, askModel),
    await stalls('a shell prints', 'shell', printed, askShell),
    ...(await slowestCalls(sizes)),
  ];
}
