import { resolve } from 'node:path';
import stripAnsi from 'strip-ansi';
import { z } from 'zod';
import { lazyPackage } from '../../config/lazy-package.js';
import { HeroError } from '../../domain/errors.js';
import type { Answer, Request } from '../../domain/request.js';
import { listed, oneLine, shorten } from '../../domain/text.js';
import type { PathRules } from '../../host/sandbox/path-rules.js';
import { fieldsInWords, resultInWords } from '../kit/plain-words.js';
import { shortPath } from '../kit/runtime.js';
import type { OpenRequest } from './checkpoint.js';
import { describeGrant, type Grant, unwritableFolders } from './grants.js';
import type { Arrival } from './inbox.js';

const jsdiff = lazyPackage<typeof import('diff')>('diff');

const TITLE_LENGTH = 160;
const OUTPUT_LENGTH = 2000;

/** Diffing takes time in the square of this. Beyond it, the change is shown as it was asked for. */
const MAX_CHANGED_LINES = 1000;

/** The input fields that say most about a call, best first. */
const SUBJECT_FIELDS = [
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

const questionsSchema = z.object({
  questions: z
    .array(
      z.object({
        question: z.string(),
        header: z.string().optional(),
        options: z.array(z.object({ label: z.string(), description: z.string().optional() })).default([]),
        multiSelect: z.boolean().default(false),
      }),
    )
    .min(1),
});
const planSchema = z.object({ plan: z.string().default('') });
const bashSchema = z.object({
  command: z.string(),
  description: z.string().optional(),
  dangerouslyDisableSandbox: z.boolean().optional(),
});
const writeSchema = z.object({ file_path: z.string(), content: z.string() });
const editSchema = z.object({
  file_path: z.string(),
  old_string: z.string(),
  new_string: z.string(),
  replace_all: z.boolean().optional(),
});

type Approval = Omit<Extract<Request, { type: 'approval' }>, 'type'>;

export function stepTitle(name: string, input: Record<string, unknown>, cwd: string): string {
  const subject = SUBJECT_FIELDS.map((field) => input[field]).find((value) => typeof value === 'string');
  const title = subject ? `${toolLabel(name)}: ${shortPath(subject, cwd)}` : toolLabel(name);
  return oneLine(stripAnsi(title), TITLE_LENGTH);
}

/** What a command printed stays as it is, even if that is JSON. */
export function stepOutput(response: unknown, toolName = ''): string | undefined {
  const given = outputSchema.safeParse(response).data ?? '';
  const text = toolName.startsWith('mcp__') ? resultInWords(given) : given;
  return shorten(stripAnsi(text).trim(), OUTPUT_LENGTH) || undefined;
}

/** `mcp__github__get_issue` reads as `github get_issue`. */
function toolLabel(name: string): string {
  return PLAIN_NAMES.get(name) ?? name.replace(/^mcp__(.+?)__/, '$1 ');
}

/** What to put before a person. A tool or an input that is not known here is shown whole, field by field. */
export function requestOf(
  arrival: Arrival<'PermissionRequest'>,
  grants: Grant[],
  cwd: string,
  sandbox?: PathRules,
): Exclude<Request, { type: 'dialog' | 'proposal' }> {
  const { tool_name: name, tool_input: input, agent_id: agentId } = arrival.hook;

  const asked = name === 'AskUserQuestion' && questionsSchema.safeParse(input).data;
  if (asked) {
    const questions = asked.questions.map(({ question, header, options, multiSelect }) => ({
      text: question,
      header,
      options,
      multiple: multiSelect,
    }));
    return { type: 'question', questions };
  }

  const planned = name === 'ExitPlanMode' && planSchema.safeParse(input).data;
  if (planned)
    return { type: 'plan', markdown: planned.plan || 'Claude Code wrote no plan, and asks to start.' };

  const approval = approvalOf(arrival, cwd, sandbox !== undefined);
  const title = agentId ? `${approval.title} (for a subagent)` : approval.title;
  const sessionScope = grants.flatMap((grant) => describeGrant(grant, cwd, sandbox)).join('; ') || undefined;
  const closed = name === 'Bash' && sandbox ? unwritableFolders(grants, sandbox) : [];
  const limit = closed.length > 0 && `Even if you allow it, the sandbox refuses writes in ${listed(closed)}.`;
  const warning = [approval.warning, limit].filter(Boolean).join(' ') || undefined;
  return { type: 'approval', ...approval, title, sessionScope, warning };
}

function approvalOf(
  { hook: { tool_name: name, tool_input: input }, fileText }: Arrival<'PermissionRequest'>,
  cwd: string,
  isConfined: boolean,
): Approval {
  const shown = (path: string) => shortPath(resolve(cwd, path), cwd);

  const bash = name === 'Bash' && bashSchema.safeParse(input).data;
  if (bash) {
    const asks = 'This asks to run outside the sandbox.';
    const warning = isConfined ? `${asks} If you allow it, it runs inside all the same.` : asks;
    return {
      title: 'Run a command',
      detail: bash.command,
      format: 'command',
      reason: bash.description,
      warning: bash.dangerouslyDisableSandbox ? warning : undefined,
    };
  }

  const write = name === 'Write' && writeSchema.safeParse(input).data;
  if (write) {
    const path = shown(write.file_path);
    return {
      title: `${fileText === null ? 'Create' : 'Overwrite'} ${path}`,
      detail:
        diffOf(path, fileText ?? '', write.content) ?? replacementOf(path, fileText ?? '', write.content),
      format: 'diff',
      warning:
        fileText === undefined ? 'This replaces all that the file holds now, which is not shown.' : undefined,
    };
  }

  const edit = name === 'Edit' && editSchema.safeParse(input).data;
  if (edit) {
    const { old_string: from, new_string: to, replace_all: everywhere } = edit;
    const path = shown(edit.file_path);
    const apply = (text: string) =>
      everywhere ? text.replaceAll(from, () => to) : text.replace(from, () => to);
    const inPlace = from && fileText?.includes(from) ? diffOf(path, fileText, apply(fileText)) : undefined;
    return {
      title: `Edit ${path}`,
      detail: inPlace ?? replacementOf(path, from, to),
      format: 'diff',
      warning: everywhere && !inPlace ? 'This change is made at every place where it matches.' : undefined,
    };
  }

  return { title: `Use ${toolLabel(name)}`, detail: fieldsInWords(input), format: 'text' };
}

function diffOf(path: string, before: string, after: string): string | undefined {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = jsdiff();
  return createTwoFilesPatch(path, path, before, after, undefined, undefined, {
    context: 3,
    maxEditLength: MAX_CHANGED_LINES,
    headerOptions: FILE_HEADERS_ONLY,
  });
}

/** A diff that removes every old line and adds every new one. */
function replacementOf(path: string, before: string, after: string): string {
  const linesOf = (text: string) => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));
  const removed = linesOf(before).map((line) => `-${line}`);
  const added = linesOf(after).map((line) => `+${line}`);
  const hunk = `@@ -1,${removed.length} +1,${added.length} @@`;
  return [`--- ${path}`, `+++ ${path}`, hunk, ...removed, ...added, ''].join('\n');
}

/** `workingMode` is the permission mode to which an approved plan returns. */
export function decisionOf(request: OpenRequest, answer: Answer, workingMode: string): object {
  if (answer.type === 'deny') {
    const refusal =
      request.type === 'plan' ? 'The user did not approve this plan.' : 'The user declined this.';
    return { behavior: 'deny', message: answer.reason ? `${refusal} They said: ${answer.reason}` : refusal };
  }

  if (answer.type === 'answers' && request.type === 'question') {
    const { questions } = questionsSchema.parse(request.input);
    const given = z.array(z.array(z.string())).length(questions.length).safeParse(answer.answers).data;
    if (!given)
      throw new HeroError('invalid_input', `Give ${questions.length} answers, one for each question.`);
    const answers = Object.fromEntries(
      questions.map(({ question }, at) => [question, given[at]?.join(', ')]),
    );
    return { behavior: 'allow', updatedInput: { ...request.input, answers } };
  }

  if (answer.type === 'allow' && request.type === 'plan') {
    // Claude Code 2.1.358 ignores an allow that does not repeat the plan.
    const updatedPermissions = [{ type: 'setMode', mode: workingMode, destination: 'session' }];
    return { behavior: 'allow', updatedInput: request.input, updatedPermissions };
  }

  if (answer.type === 'allow' && request.type === 'approval') {
    if (answer.scope === 'once') return { behavior: 'allow' };
    const updatedPermissions = request.grants.map((grant) => ({ ...grant, destination: 'session' }));
    return { behavior: 'allow', updatedPermissions };
  }

  throw new HeroError('invalid_input', `That is not an answer to this ${request.type}. Use its own buttons.`);
}
