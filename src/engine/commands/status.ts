import { ago, findingsInWords, requestInWords, stateInWords } from '../../api/describe.js';
import { sessionData, type Usage } from '../../domain/session.js';
import { reportInWords } from '../supervisor/pass.js';
import { globalVerb, sessionVerb } from './command.js';
import { readerOf } from './sessions.js';

export const status = sessionVerb({
  name: 'status',
  summary: 'Show its state, model and usage',
  access: 'reader',
  readOnly: true,
  async run(context) {
    const { store, session, caller } = context;
    const mayRead = caller.sessionId === session.id || (await readerOf(context)(session));
    const { id, runtime, repo, branch, model, profile, confined, reason } = session;
    const waiting = store.inputs.countWaiting(id);
    const requests = store.requests.pending(id);
    const lines = [
      mayRead && caller.sessionId !== session.id && session.title,
      `\`${id}\` is ${stateInWords(session)}. ${reason ?? `Last active ${ago(session.activeAt)}.`}`,
      [`${runtime} in ${repo}${branch ? ` on \`${branch}\`` : ''}`, model, confined ? profile : 'unconfined']
        .filter(Boolean)
        .join(' · '),
      usageInWords(session.usage ?? {}),
      ...requests.map(({ request }) => `Waiting for ${mayRead ? requestInWords(request) : 'its owner.'}`),
      session.awaitsReply && 'It has asked something, and waits for a reply.',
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

export const doctor = globalVerb({
  name: 'doctor',
  summary: 'Check the set-up, and name each problem with its fix',
  access: 'member',
  readOnly: true,
  async run(context) {
    const findings = await context.findings();
    return { text: context.store.redact(findingsInWords(findings)), data: findings };
  },
});

export const supervise = globalVerb({
  name: 'supervise',
  summary: 'Run one supervisor pass',
  access: 'member',
  via: ['cli'],
  // The pass journals each change that it makes. An entry for every run of a timer would only bury those.
  readOnly: true,
  async run({ supervisor }) {
    const report = await supervisor.pass();
    return { text: reportInWords(report), data: report };
  },
});
