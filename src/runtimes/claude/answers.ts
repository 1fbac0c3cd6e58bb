import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import type { Answer } from '../../domain/request.js';
import { readUntrusted } from '../../host/files/untrusted-file.js';
import type { OpenRequest } from './checkpoint.js';
import type { Paths } from './paths.js';
import { questionsSchema } from './requests.js';

/** What a waiting hook prints to leave the choice to the terminal. */
const NO_DECISION = '{}';

export const INTERRUPTION = { behavior: 'deny', message: 'The user interrupted.', interrupt: true };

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

/** The file stays until the next launch, as the record that this request was answered. */
export async function writeDecision(paths: Paths, requestId: string, decision: object): Promise<void> {
  await writeFileAtomic(join(paths.answers, requestId), outputOf(decision), { mode: 0o600, fsync: false });
}

/** What Hero has told the request's hook, if anything. */
export async function decisionOn(
  paths: Paths,
  requestId: string,
): Promise<'answered' | 'withdrawn' | undefined> {
  const path = join(paths.answers, requestId);
  const file = /^\w+$/.test(requestId)
    ? await readUntrusted(path, outputOf(INTERRUPTION).length + 1)
    : undefined;
  if (!file || file.size <= NO_DECISION.length) return undefined;
  return file.bytes.toString() === outputOf(INTERRUPTION) ? 'withdrawn' : 'answered';
}

function outputOf(decision: object): string {
  return JSON.stringify({ hookSpecificOutput: { hookEventName: 'PermissionRequest', decision } });
}

/** A "Yes" at the terminal leaves the hook waiting. This lets it go. */
export async function releaseHook(paths: Paths, requestId: string): Promise<void> {
  if (await decisionOn(paths, requestId)) return;
  await writeFileAtomic(join(paths.answers, requestId), NO_DECISION, { mode: 0o600, fsync: false });
}
