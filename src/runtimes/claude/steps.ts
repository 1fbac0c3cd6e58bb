import stripAnsi from 'strip-ansi';
import { z } from 'zod';
import { oneLine, shorten } from '../../domain/text.js';

const TITLE_LENGTH = 160;
const OUTPUT_LENGTH = 2000;

/** The input fields that say most about a call, best first. */
const TELLING_FIELDS = [
  'command',
  'file_path',
  'notebook_path',
  'pattern',
  'url',
  'query',
  'description',
  'skill',
];

const PLAIN_NAMES = new Map([
  ['AskUserQuestion', 'Ask a question'],
  ['EnterPlanMode', 'Start planning'],
  ['ExitPlanMode', 'Propose a plan'],
]);

const textBlocks = z
  .array(z.object({ text: z.string().optional() }))
  .transform((blocks) => blocks.flatMap((block) => block.text ?? []).join('\n'));

const outputSchema = z.union([
  z.string(),
  textBlocks,
  z
    .object({ stdout: z.string(), stderr: z.string() })
    .transform(({ stdout, stderr }) => `${stdout}\n${stderr}`),
  z.object({ content: textBlocks }).transform(({ content }) => content),
  z.object({ filenames: z.array(z.string()) }).transform(({ filenames }) => filenames.join('\n')),
]);

export function stepTitle(name: string, input: Record<string, unknown>, cwd: string): string {
  const subject = TELLING_FIELDS.map((field) => input[field]).find((value) => typeof value === 'string');
  const title = subject ? `${toolLabel(name)}: ${shortPath(subject, cwd)}` : toolLabel(name);
  return oneLine(stripAnsi(title), TITLE_LENGTH);
}

export function stepOutput(response: unknown): string | undefined {
  const text = outputSchema.safeParse(response).data ?? '';
  return shorten(stripAnsi(text).trim(), OUTPUT_LENGTH) || undefined;
}

/** `mcp__github__get_issue` reads as `github get_issue`. */
export function toolLabel(name: string): string {
  return PLAIN_NAMES.get(name) ?? name.replace(/^mcp__(.+?)__/, '$1 ');
}

export function shortPath(path: string, cwd: string): string {
  return path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path;
}
