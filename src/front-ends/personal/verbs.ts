// A self-DM has no buttons. There a request is answered by a command that names its code, and by nothing else.

import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Caller, FrontEndContext, Reply } from '../../api/engine.js';
import { type FrontEndVerb, frontEndVerb, inputText, type VerbTraits } from '../../api/verbs.js';
import { PERSONAL_TABLE, type PersonalSettings, personalSettings } from '../../config/personal.js';
import { pollUntil } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import type { Answer, Question, Request } from '../../domain/request.js';
import { LEFT_OUT } from './notes.js';
import type { Asked, PersonalTables } from './tables.js';

type Context = FrontEndContext & PersonalTables;

/** The daemon reads an edited hero.toml within a second. */
const RELOAD_MS = 5000;
const RECHECK_MS = 50;

const code = z.string().toLowerCase();
const value = z.union([z.string(), z.number(), z.boolean(), z.array(z.string()), z.null()]);
const IN_SELF_DM: Pick<VerbTraits, 'access' | 'via'> = { access: 'admin', via: ['personal'] };
const IN_DASHBOARD: Pick<VerbTraits, 'access' | 'via' | 'hidden'> = {
  access: 'admin',
  via: ['dashboard'],
  hidden: true,
};

export function personalVerbs(context: Context): FrontEndVerb[] {
  return [
    frontEndVerb({
      ...IN_SELF_DM,
      name: 'allow',
      summary: 'Allow a request once, or send a reply that waits for you',
      words: ['<code>'],
      input: z.object({ code }),
      run: ({ code }, caller) => settle(context, code, caller, allowance),
    }),
    frontEndVerb({
      ...IN_SELF_DM,
      name: 'deny',
      summary: 'Deny a request, or discard a reply that waits for you',
      words: ['<code>', '[reason...]'],
      input: z.object({ code, reason: z.string().optional() }),
      run: ({ code, reason }, caller) => settle(context, code, caller, () => ({ type: 'deny', reason })),
    }),
    frontEndVerb({
      ...IN_SELF_DM,
      name: 'choose',
      summary: "Answer an agent's questions by number or in words, one line for each",
      words: ['<code>', '<answers...>'],
      input: z.object({ code, answers: inputText }),
      run: ({ code, answers }, caller) =>
        settle(context, code, caller, (request) => answersTo(request, answers)),
    }),
    frontEndVerb({
      ...IN_DASHBOARD,
      name: 'confirm-send',
      summary: 'Send a reply that waits for you, perhaps reworded, or discard it',
      input: z.object({ code, send: z.boolean(), text: inputText.optional() }),
      run({ code, send, text }) {
        const asked = askedBy(context, code);
        if (asked.type !== 'send') throw new HeroError('invalid_input', 'That code belongs to no reply.');
        // It would wait, and leave unasked on the day that the channel is turned on again.
        if (send && !context.settings().personal)
          throw new HeroError(
            'wrong_state',
            'The personal channel is off, so nothing can be sent. Turn it on first.',
          );
        return settleSend(context, asked.traceId, send, text);
      },
    }),
    // `mcp_command` runs a program, so this verb must keep its audit entry, which holds the new values.
    frontEndVerb({
      ...IN_DASHBOARD,
      name: 'personal-settings',
      summary: 'Change keys of [personal] in hero.toml',
      input: z.object({ changes: z.partialRecord(PERSONAL_TABLE.keyof(), value) }),
      async run({ changes }) {
        if (`${changes.mcp_command}`.includes('[redacted'))
          throw new HeroError(
            'invalid_input',
            'That command holds a secret that this page does not show, and saving it would lose the secret. Change `mcp_command` in hero.toml.',
          );
        const { editPersonal } = await import('../../config/toml-writer.js');
        const path = await editPersonal(context.settings(), changes);
        if (!(await pollUntil(() => areInForce(changes, context.settings().personal), RELOAD_MS, RECHECK_MS)))
          throw new HeroError(
            'unavailable',
            `That is saved to ${path}, but not in force. \`hero doctor\` says why.`,
          );
        return { text: `Saved to ${path}.` };
      },
    }),
  ];
}

/** `changes` has the keys of hero.toml, and null for one that was removed. */
function areInForce(changes: Record<string, unknown>, current?: PersonalSettings): boolean {
  const given = Object.entries(changes).filter(([, value]) => value !== null);
  if (!current) return given.length === 0;
  const wanted = personalSettings(PERSONAL_TABLE.parse(Object.fromEntries(given)));
  const changedIn = ({ repo, ...others }: PersonalSettings): unknown[] =>
    Object.entries({ ...others, repo: repo?.toLowerCase() })
      .filter(([name]) => name.replace(/[A-Z]/g, '_$&').toLowerCase() in changes)
      .sort(([a], [b]) => a.localeCompare(b));
  return isDeepStrictEqual(changedIn(wanted), changedIn(current));
}

function askedBy({ codes }: Context, code: string): Asked {
  const asked = codes.get(code);
  if (asked) return asked;
  throw new HeroError(
    'not_found',
    `Nothing has the code \`${code.slice(0, 20)}\`. Copy it from Hero's note.`,
  );
}

async function settle(
  context: Context,
  code: string,
  caller: Caller,
  answerTo: (request?: Request) => Answer,
): Promise<Reply> {
  const asked = askedBy(context, code);
  if (asked.type === 'send') return settleSend(context, asked.traceId, answerTo().type === 'allow');
  const { sessionId: session, requestId: request } = asked;
  const [found] = await context.engine.read('sessions', { id: session });
  const open = found?.requests.find(({ id }) => id === request);
  // The engine would refuse this too, but its `!resume` names no session.
  if (found?.state === 'paused' && open?.request.type !== 'proposal')
    throw new HeroError('wrong_state', `The session is paused. \`!resume ${session}\` first.`);
  if (!open)
    throw new HeroError('wrong_state', 'That request is already settled, so this answer changed nothing.');
  const answer = answerTo(open.request);
  await context.engine.run({ caller, verb: 'answer', input: { session, request, answer } });
  return { text: { allow: 'Allowed.', deny: 'Denied.', answers: 'Answered.' }[answer.type] };
}

function settleSend({ deliveries }: Context, traceId: string, send: boolean, text?: string): Reply {
  const delivery = deliveries.get(traceId);
  if (delivery?.status !== 'asking') {
    throw new HeroError('wrong_state', 'That reply is already settled, so this changed nothing.');
  }
  if (send)
    deliveries.update(traceId, { status: 'answered', confirmed: true, answer: text ?? delivery.answer });
  else deliveries.settle(traceId, 'declined');
  return { text: send ? 'Sending it.' : 'Discarded.' };
}

/** A form with no fields has nothing to choose. */
function allowance(request?: Request): Answer {
  const isEmptyForm = request?.type === 'question' && request.questions.length === 0;
  return isEmptyForm ? { type: 'answers', answers: [] } : { type: 'allow', scope: 'once' };
}

function answersTo(request: Request | undefined, typed: string): Answer {
  if (request?.type !== 'question')
    throw new HeroError('invalid_input', 'That is not a question. Use `!allow` or `!deny`.');
  const lines = request.questions.length === 1 ? [typed.trim()] : typed.trim().split(/\s*\n\s*/);
  return { type: 'answers', answers: lines.map((line, index) => chosen(line, request.questions[index])) };
}

/** `2`, or `1, 3` where several may be chosen, stands for those options. Anything else is free text. */
function chosen(line: string, question?: Question): string[] {
  if (question?.field?.optional && line === LEFT_OUT) return [];
  const labels = line.split(/[\s,]+/).map((word) => question?.options[Number(word) - 1]?.label);
  const fits = labels.length === 1 || question?.multiple;
  return fits && labels.every((label) => label !== undefined) ? labels : [line];
}
