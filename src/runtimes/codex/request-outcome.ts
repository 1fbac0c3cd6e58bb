// The app-server says that a request is settled, and neither how nor by whom. What followed shows that.
import { open } from 'node:fs/promises';
import { z } from 'zod';
import { parseJson } from '../../domain/json.js';
import type { OpenRequest } from './checkpoint.js';
import type { ClosedHow } from './ledger.js';
import type { Turn } from './protocol.js';

const outputSchema = z.object({
  payload: z.object({ type: z.literal('function_call_output'), call_id: z.string(), output: z.string() }),
});
const answersSchema = z.object({ answers: z.record(z.string(), z.unknown()) });

/**
 * Goes by what the model was given, which only the rollout file holds. Undefined until that is written. Outside plan
 * mode, the TUI of Codex 0.177 gives a question 120 s, and then answers with no entry at all.
 */
export async function questionOutcome(rollout: string, itemId: string): Promise<ClosedHow | undefined> {
  const file = await open(rollout);
  try {
    for await (const line of file.readLines()) {
      const payload = line.includes(itemId) ? parseJson(outputSchema, line)?.payload : undefined;
      if (payload?.call_id !== itemId) continue;
      const answers = parseJson(answersSchema, payload.output)?.answers;
      if (!answers) return 'withdrawn';
      return Object.keys(answers).length > 0 ? 'terminal' : 'expired';
    }
    return undefined;
  } finally {
    await file.close();
  }
}

/** For an approval that was settled while Hero was not connected. `ended` is its turn, if that is over. */
export function approvalOutcome({ itemId }: OpenRequest, ended?: Turn): ClosedHow {
  // A turn waits for its approvals, so one that went on got an answer.
  if (!ended || ended.status === 'completed') return 'terminal';
  const status = ended.items.find(({ id }) => id === itemId)?.status;
  if (!status) return 'unknown';
  return status === 'declined' ? 'withdrawn' : 'terminal';
}
