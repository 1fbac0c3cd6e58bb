import type { Dice } from './dice.js';

export const RUNTIMES = ['shell', 'claude', 'codex'] as const;
export type RuntimeName = (typeof RUNTIMES)[number];

/** One numbered reply, and all that must follow from it. */
export interface Task {
  /** Such as `shell-12`. Every mark that the task leaves holds it. */
  id: string;
  text: string;
  /** The marks of its output, in order. */
  lines: string[];
  /** Its output is too long for messages, so a file must hold it. */
  attached?: boolean;
  /** What the user answers when the agent asks to run the task's command. */
  approval?: 'Allow' | 'Deny';
  /** How long the model pauses half way through its answer. */
  pauseMs?: number;
}

/** Marks end in a semicolon, so one that was cut short is not mistaken for another. */
export const mark = (kind: string, id: string): string => `${kind}-${id};`;

export function marksIn(text: string, kind: 'line' | 'bulk' | 'ran' | 'prompt'): string[] {
  return text.match(new RegExp(`${kind}-[a-z]+-[\\d.]+;`, 'g')) ?? [];
}

export const effectsFile = (runtime: string): string => `ran-by-${runtime}.txt`;

export const effectCommand = (id: string): string =>
  `echo '${mark('ran', id)}' >> ${effectsFile(id.split('-')[0])}`;

const linesOf = (kind: string, id: string, count: number): string[] =>
  Array.from({ length: count }, (_, at) => mark(kind, `${id}.${at + 1}`));

export function shellTask(id: string, dice: Dice, wanted?: string): Task {
  const shape = wanted ?? dice.pick({ quick: 10, multiLine: 3, slow: 4, pages: 2, attached: 1 });
  const most = { quick: 3, multiLine: 12, slow: 12, pages: 400, attached: 2000 }[shape];
  const count = dice.between(Math.ceil(most / 2), most);
  const attached = shape === 'attached';
  const kind = attached ? 'bulk' : 'line';

  // The command holds no whole output mark, because a terminal echoes what is typed into a running program.
  const print = `printf '${kind}-%s.%s;\\n' ${id} $n`;
  const loop = `for n in {1..${count}}; do ${print}; ${shape === 'slow' ? 'sleep 0.15; ' : ''}done`;
  const text = [effectCommand(id), loop].join(shape === 'multiLine' ? '\n' : '; ');
  return { id, text, lines: linesOf(kind, id, count), attached };
}

export function scheduledTask(id: string, dice: Dice): Task {
  const inSeconds = dice.between(1, 5);
  const { text, lines } = shellTask(id, dice, 'quick');
  return { id, text: `!schedule "in ${inSeconds} seconds" ${text}`, lines };
}

export function agentTask(id: string, dice: Dice, wanted?: string): Task {
  const shape = wanted ?? dice.pick({ quick: 3, multiLine: 1, streamed: 3, allowed: 3, denied: 1 });
  const text = `Please answer ${mark('prompt', id)}${shape === 'multiLine' ? '\nand mind this second line' : ''}`;
  if (shape === 'streamed') {
    return { id, text, lines: linesOf('line', id, dice.between(6, 40)), pauseMs: dice.between(300, 2000) };
  }
  const approval = shape === 'allowed' ? 'Allow' : shape === 'denied' ? 'Deny' : undefined;
  return { id, text, lines: linesOf('line', id, dice.between(1, 3)), approval };
}
