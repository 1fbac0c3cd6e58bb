// A self-DM has no buttons. There a request is answered by a command that names its code, and by nothing else.
import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import type { Answer, Question } from '../../domain/request.js';
import type { Asked } from '../../store/personal/codes.js';
import { personalTables } from '../../store/personal/tables.js';
import { type Context, globalCommand } from '../command.js';
import type { Reply } from '../gateway.js';
import { inputText } from '../new-input.js';

const code = z.string().toLowerCase();

export const allow = globalCommand({
  name: 'allow',
  summary: 'Allow a request once, or send a reply that waits for you',
  access: 'admin',
  via: ['personal'],
  words: ['<code>'],
  input: z.object({ code }),
  run: (context, input) => settle(context, askedBy(context, input.code), { type: 'allow', scope: 'once' }),
});

export const deny = globalCommand({
  name: 'deny',
  summary: 'Deny a request, or discard a reply that waits for you',
  access: 'admin',
  via: ['personal'],
  words: ['<code>', '[reason...]'],
  input: z.object({ code, reason: z.string().optional() }),
  run: (context, { code, reason }) => settle(context, askedBy(context, code), { type: 'deny', reason }),
});

export const choose = globalCommand({
  name: 'choose',
  summary: "Answer an agent's questions by number or in words, one line for each",
  access: 'admin',
  via: ['personal'],
  words: ['<code>', '<answers...>'],
  input: z.object({ code, answers: inputText }),
  run(context, input) {
    const asked = askedBy(context, input.code);
    const stored =
      asked.type === 'request' ? context.store.requests.get(asked.sessionId, asked.requestId) : undefined;
    if (stored?.request.type !== 'question') {
      throw new HeroError('invalid_input', 'That is not a question. Use `!allow` or `!deny`.');
    }
    const { questions } = stored.request;
    const text = input.answers.trim();
    const lines = questions.length === 1 ? [text] : text.split(/\s*\n\s*/);
    const answers = lines.map((line, index) => chosen(line, questions[index]));
    return settle(context, asked, { type: 'answers', answers });
  },
});

export const confirmSend = globalCommand({
  name: 'confirm-send',
  summary: 'Send a reply that waits for you, perhaps reworded, or discard it',
  access: 'admin',
  via: ['dashboard'],
  hidden: true,
  input: z.object({ code, send: z.boolean(), text: inputText.optional() }),
  run(context, { code, send, text }) {
    const asked = askedBy(context, code);
    if (asked.type !== 'send') throw new HeroError('invalid_input', 'That code belongs to no reply.');
    return settleSend(context, asked.trail, send, text);
  },
});

function askedBy({ store }: Context, code: string): Asked {
  const asked = personalTables(store).codes.get(code);
  if (asked) return asked;
  throw new HeroError(
    'not_found',
    `Nothing has the code \`${code.slice(0, 20)}\`. Copy it from Hero's note.`,
  );
}

function settle(context: Context, asked: Asked, answer: Answer): Reply {
  if (asked.type === 'send') return settleSend(context, asked.trail, answer.type === 'allow');
  const { store, sessions, caller } = context;
  if (store.sessions.get(asked.sessionId)?.state === 'paused') {
    throw new HeroError('wrong_state', `The session is paused. \`!resume ${asked.sessionId}\` first.`);
  }
  sessions.answer(asked.sessionId, asked.requestId, answer, { actor: caller.actor, trail: caller.trail });
  return { text: { allow: 'Allowed.', deny: 'Denied.', answers: 'Answered.' }[answer.type] };
}

function settleSend({ store }: Context, trail: string, send: boolean, text?: string): Reply {
  const { deliveries } = personalTables(store);
  const delivery = deliveries.get(trail);
  if (delivery?.status !== 'asking') {
    throw new HeroError('wrong_state', 'That reply is already settled, so this changed nothing.');
  }
  if (send)
    deliveries.update(trail, { status: 'answered', confirmed: true, answer: text ?? delivery.answer });
  else deliveries.settle(trail, 'declined');
  return { text: send ? 'Sending it.' : 'Discarded.' };
}

/** `2`, or `1, 3` where several may be chosen, stands for those options. Anything else is free text. */
function chosen(line: string, question?: Question): string[] {
  const labels = line.split(/[\s,]+/).map((word) => question?.options[Number(word) - 1]?.label);
  const fits = labels.length === 1 || question?.multiple;
  return fits && labels.every((label) => label !== undefined) ? labels : [line];
}
