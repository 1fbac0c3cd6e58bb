import { z } from 'zod';
import type { Usage } from '../../domain/session.js';
import { sessionCommand } from '../command.js';
import { ago, requestInWords, sessionData, stateInWords } from '../describe.js';

export const status = sessionCommand({
  name: 'status',
  summary: 'Show its state, model and usage',
  access: 'reader',
  readOnly: true,
  input: z.object({}),
  run({ store, session }) {
    const { id, runtime, repo, branch, model, profile, confined, reason } = session;
    const waiting = store.inputs.countWaiting(id);
    const requests = store.requests.pending(id);
    const lines = [
      `\`${id}\` is ${stateInWords(session)}. ${reason ?? `Last active ${ago(session.activeAt)}.`}`,
      [`${runtime} in ${repo}${branch ? ` on \`${branch}\`` : ''}`, model, confined ? profile : 'unconfined']
        .filter(Boolean)
        .join(' · '),
      usageInWords(session.usage ?? {}),
      ...requests.map(({ request }) => `Waiting for ${requestInWords(request)}`),
      waiting > 0 && `${waiting} ${waiting === 1 ? 'reply is' : 'replies are'} waiting.`,
    ];
    return {
      text: lines.filter(Boolean).join('\n'),
      data: {
        ...sessionData(session),
        waiting,
        requests: requests.map(({ id, request }) => ({ id, ...request })),
      },
    };
  },
});

function usageInWords({ inputTokens, outputTokens = 0, contextPercent, costUsd }: Usage): string {
  const count = (tokens: number): string => tokens.toLocaleString('en-US');
  return [
    inputTokens !== undefined && `${count(inputTokens)} tokens in, ${count(outputTokens)} out`,
    contextPercent !== undefined && `${Math.round(contextPercent)}% of context used`,
    costUsd !== undefined && `cost $${costUsd.toFixed(2)}`,
  ]
    .filter(Boolean)
    .join(' · ');
}
