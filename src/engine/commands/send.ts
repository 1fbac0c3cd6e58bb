import ms from 'ms';
import { z } from 'zod';
import type { Caller, Reply } from '../../api/engine.js';
import { inputText } from '../../api/verbs.js';
import { HeroError } from '../../domain/errors.js';
import { type Answer, answerSchema, type Proposal } from '../../domain/request.js';
import type { Session } from '../../domain/session.js';
import { straighten } from '../../domain/text.js';
import { isBareYesOrNo } from '../../policy/bare-answers.js';
import { harmOf } from '../../policy/destructive.js';
import { refusalFor } from '../../policy/roles.js';
import { slashCommandIn } from '../sessions/agent-commands.js';
import { type NewInput, RUNTIME, type StoredRequest } from '../store.js';
import { assertNotPaused, confirmation, type SessionContext, sessionVerb } from './command.js';
import { enclosuresNotice, NO_ENCLOSURES, promptWith, takeEnclosures, titleFrom } from './enclosures.js';

/** After this long, the sender may have moved on, or done the thing another way. */
const STALE_AFTER_MS = 10 * 60_000;
/** The newest of these is what a bare yes most likely answers. */
const LAST_WORD_KINDS = ['request.opened', 'reply.awaited', 'input.accepted', 'prompt.typed'];

export const send = sessionVerb({
  name: 'send',
  summary: 'Send text exactly as typed, even if it starts with !',
  access: 'guest',
  queuesText: true,
  words: ['<text...>'],
  input: z.object({ text: inputText, straighten: z.boolean().optional() }),
  run: (context, { text, straighten }) => deliver(context, text, straighten),
});

export const sendFiles = sessionVerb({
  name: 'send-files',
  summary: 'Send the files of a message that has no text',
  access: 'guest',
  except: ['cli', 'personal'],
  hidden: true,
  queuesText: true,
  run: (context) => deliver(context, ''),
});

/** `isReply`: it was typed as a plain reply, and not given to `send` to be taken exactly as it is. */
async function deliver(context: SessionContext, typed: string, isReply = false): Promise<Reply> {
  const { store, session, caller, role } = context;
  const { inputKind } = session;
  if (role === 'guest' && inputKind === 'commands') {
    throw new HeroError('not_allowed', 'Guests may not type into a shell.');
  }
  if (!typed && !caller.attachments) throw new HeroError('invalid_input', 'Attach a file to the message.');
  const isNew = !session.endedAt && !store.inputs.idByTraceId(caller.traceId);
  const { attachments = [] } = caller;
  const hasOwnFiles = !Array.isArray(attachments) || attachments.some(({ quoted }) => !quoted);
  const answered = isNew && isReply && !hasOwnFiles && pointToButtons(context, typed);
  if (answered) return answered;

  const enclosures =
    isNew && (caller.attachments || caller.earlier) ? await takeEnclosures(context, session) : NO_ENCLOSURES;
  const notice = enclosuresNotice(enclosures, inputKind);
  const text = inputKind === 'prose' ? promptWith(typed, enclosures) : typed;
  if (!text && isNew) return notice ?? { text: '' };

  const slashed = isReply && inputKind === 'prose' ? slashCommandIn(typed) : undefined;
  const wanted = { ...newInput(caller, inputKind, text, isReply), title: titleFrom(typed, enclosures) };
  const reply = queueInput(context, { ...wanted, mayBeCommand: slashed && true });
  return { ...reply, ...(slashed && hintAtVerb(context, slashed.name)), ...notice };
}

/** A typed yes answers no request, and held until later it would answer some other question, or run `yes`. */
function pointToButtons({ store, session }: SessionContext, typed: string): Reply | undefined {
  if (!isBareYesOrNo(typed)) return undefined;
  const [newest] = store.journal.read({
    sessionId: session.id,
    kinds: LAST_WORD_KINDS,
    newestFirst: true,
    limit: 1,
  });
  // A card that holds up no input can stay open while the conversation moves on.
  const isAsking = (open: StoredRequest): boolean =>
    open.owner === RUNTIME ||
    open.holdsInput === true ||
    (newest?.event.kind === 'request.opened' && newest.event.requestId === open.id);
  const open = store.requests.pending(session.id).find((each) => each.status === 'open' && isAsking(each));
  if (!open) return undefined;
  const way = open.request.type === 'dialog' ? 'its buttons, or `!key`' : 'the buttons on its card';
  return { text: `Typed words answer no request, so that reply was dropped. Use ${way}.` };
}

/** For a habit from the agent's own terminal, such as `/clear`. */
function hintAtVerb({ verbs }: SessionContext, name: string): Reply | undefined {
  const verb = verbs.find((each) => each.name === name.toLowerCase() && each.onSession && !each.hidden);
  return verb && { text: `A reply is always text to the agent. Here that command is \`!${verb.name}\`.` };
}

/** Queues the input, or asks for confirmation if it may have run already. */
export function queueInput(context: SessionContext, wanted: NewInput): Reply {
  const { store, sessions, session, caller } = context;
  const { id } = session;
  if (caller.doubt) {
    sessions.askToRepeat(id, wanted);
    return { text: '' };
  }
  const shown = store.drafts.get(id)?.text;
  const cursor = store.journal.lastSeq();
  const input = sessions.send(id, wanted);
  return confirmation(context, `Queued for \`${id}\`.`, { session: id, input, shown, cursor });
}

export const answer = sessionVerb({
  name: 'answer',
  summary: 'Answer an approval, a question or a plan',
  access: 'owner',
  // No typed line can fill its input, so only a button or a program gives an answer.
  hidden: true,
  input: z.object({ request: z.string(), answer: answerSchema }),
  run({ store, sessions, session, caller, role }, input) {
    const request = store.requests.get(session.id, input.request)?.request;
    if (request?.type !== 'proposal') assertNotPaused(session);
    else if (takesAdmin(request, input.answer)) {
      const refusal = refusalFor(role, 'admin', caller.actor.id);
      if (refusal) throw new HeroError('not_allowed', refusal);
    }
    const { actor, traceId } = caller;
    sessions.answer(session.id, input.request, input.answer, { actor, traceId });
    return { text: '' };
  },
});

function takesAdmin({ adminOnly, adminChoices = [], choices }: Proposal, answer: Answer): boolean {
  if (answer.type !== 'allow') return false;
  return adminOnly || adminChoices.includes(answer.choice ?? choices[0] ?? '');
}

/** Text on its way to a runtime. `typed` text may have been through a phone's keyboard. */
export function newInput(
  caller: Caller,
  inputKind: Session['inputKind'],
  text: string,
  typed: boolean,
): NewInput {
  const meant = typed && inputKind === 'commands' ? straighten(text) : text;
  const harm = inputKind === 'commands' && harmOf(meant);
  return {
    text: meant,
    cause: { actor: caller.actor, traceId: caller.traceId },
    source: caller.source,
    caution:
      [harm && `This would ${harm}.`, caller.doubt ?? staleCaution(caller)].filter(Boolean).join(' ') ||
      undefined,
  };
}

export function isStale({ sentAt }: Caller): boolean {
  return sentAt !== undefined && Date.now() - sentAt > STALE_AFTER_MS;
}

function staleCaution(caller: Caller): string | undefined {
  if (!isStale(caller)) return undefined;
  const age = ms(Date.now() - (caller.sentAt ?? 0), { long: true });
  return `This was sent ${age} ago, while Hero was offline. It has not run.`;
}
