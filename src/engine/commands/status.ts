import pLimit from 'p-limit';
import { z } from 'zod';
import { ago, findingsInWords, requestInWords, stateInWords } from '../../api/describe.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { type Finding, HeroError } from '../../domain/errors.js';
import { sessionData, type Usage } from '../../domain/session.js';
import { dollars } from '../../domain/text.js';
import { redactedJson } from '../../policy/redaction.js';
import { refusalFor } from '../../policy/roles.js';
import { reportInWords } from '../supervisor/pass.js';
import { type Context, globalVerb, sessionVerb } from './command.js';
import { readerOf } from './sessions.js';

export const status = sessionVerb({
  name: 'status',
  summary: 'Show its state, model and usage',
  access: 'reader',
  readOnly: true,
  runsOnHub: true,
  async run(context) {
    const { store, session, caller } = context;
    const mayRead = caller.sessionId === session.id || (await readerOf(context)(session));
    const { id, runtime, repo, branch, model, profile, confined, reason, machine } = session;
    const waiting = store.waitingInputs(session);
    const isOffline = machine && !session.endedAt && !context.fleet?.online().has(machine);
    const requests = store.requests.pending(id);
    const lines = [
      mayRead && caller.sessionId !== session.id && session.title,
      `\`${id}\` is ${stateInWords(session)}. ${reason ?? `Last active ${ago(session.activeAt)}.`}`,
      [`${runtime} in ${repo}${branch ? ` on \`${branch}\`` : ''}`, model, confined ? profile : 'unconfined']
        .filter(Boolean)
        .join(' · '),
      machine && `It runs on \`${machine}\`${isOffline ? ', which is offline, so this may be old' : ''}.`,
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
    costUsd !== undefined && `cost ${dollars(costUsd)}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

export const doctor = globalVerb({
  name: 'doctor',
  summary: 'Check the set-up, and name each problem with its fix',
  access: 'member',
  readOnly: true,
  flags: {
    live: { help: 'also try each kind of message in your DM, and a sandboxed session; for an admin' },
    agents: { help: 'with --live, give each installed agent one turn, which costs tokens' },
  },
  input: z.object({ live: z.boolean().optional(), agents: z.boolean().optional() }),
  async run(context, { live, agents = false }) {
    const tried = live || agents ? await tryLive(context, agents) : [];
    const findings = JSON.parse(
      redactedJson([...(await context.findings()), ...tried], context.store.redact),
    );
    return { text: findingsInWords(findings), data: findings };
  },
});

/** Two at once would clean up after each other. */
const oneAtATime = pLimit(1);

/** Unlike the other checks, this acts. So it is an admin's, and is audited from wherever it comes. */
function tryLive(context: Context, agents: boolean): Promise<Finding[]> {
  const { store, caller, role, threads, settings } = context;
  const refusal = refusalFor(role, 'admin', caller.actor.id);
  if (refusal) throw new HeroError('not_allowed', refusal);
  if (!store.journal.traceHas(caller.traceId, 'command'))
    store.journal.append(
      undefined,
      { kind: 'command', verb: 'doctor', input: { live: true, agents } },
      caller,
    );
  const user = caller.actor.id === LOCAL_USER ? settings().adminUsers[0] : caller.actor.id;
  return oneAtATime(async () => {
    const { trySessions } = await import('./live-check.js');
    return (await Promise.all([user ? threads.tryLive(user) : [], trySessions(context, agents)])).flat();
  });
}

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
