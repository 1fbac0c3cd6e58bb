import { ago, columns, findingsInWords, requestInWords, stateInWords } from '../../api/describe.js';
import { usageOf } from '../../api/verbs.js';
import { sessionData, type Usage } from '../../domain/session.js';
import { reportInWords } from '../supervisor/pass.js';
import { globalVerb, isOffered, ownSession, sessionVerb, suits, type Verb } from './command.js';

export const sessions = globalVerb({
  name: 'sessions',
  summary: 'List the sessions',
  access: 'member',
  readOnly: true,
  run({ store, caller }) {
    const all = store.sessions.current();
    if (all.length === 0) {
      const prefix = caller.actor.via === 'cli' ? 'hero' : '/hero';
      return { text: `No sessions. Start one with \`${prefix} start <runtime> <repo>\`.`, data: [] };
    }
    const rows = all
      .toSorted((a, b) => b.activeAt - a.activeAt)
      .map((session) => [
        session.id,
        session.runtime,
        session.repo,
        stateInWords(session),
        ago(session.activeAt),
      ]);
    return { text: '', block: columns(rows), data: all.map(sessionData) };
  },
});

export const status = sessionVerb({
  name: 'status',
  summary: 'Show its state, model and usage',
  access: 'reader',
  readOnly: true,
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

export const help = globalVerb({
  name: 'help',
  summary: 'List the commands',
  access: 'reader',
  except: ['cli'],
  readOnly: true,
  words: ['[topic...]'],
  run({ verbs, caller, runtimes, settings, store }) {
    const session = ownSession({ store, caller });
    const offered = verbs.filter((command) => !command.hidden && isOffered(command, caller.actor.via));
    const line = (prefix: string) => (command: Verb) =>
      `\`${`${prefix}${command.name} ${command.name === 'help' ? '' : usageOf(command)}`.trim()}\` ${command.summary}`;
    const inThread = [
      "In a session's thread, a reply goes to the session, and these are commands:",
      ...offered.filter((command) => command.onSession && suits(command, session)).map(line('!')),
    ];
    if (caller.sessionId) return { text: inThread.join('\n') };

    const repos = settings().repos.map(({ name }) => name);
    const anywhere = [
      ...offered.filter(({ onSession }) => !onSession).map(line('/hero ')),
      '`/hero status|pause|resume|stop|end|inspect [session]` Act on a session from outside its thread',
      `Runtimes: ${[...runtimes.keys()].join(', ')}. Repos: ${repos.join(', ')}.`,
    ];
    return { text: [...anywhere, '', ...inThread].join('\n') };
  },
});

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
