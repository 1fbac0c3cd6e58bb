import ms from 'ms';
import { z } from 'zod';
import type { Caller, Reply } from '../../api/engine.js';
import { assertFilesFit, filesRefused, inputText } from '../../api/verbs.js';
import { workFolders } from '../../config/paths.js';
import { HeroError } from '../../domain/errors.js';
import { type Answer, answerSchema, type Proposal } from '../../domain/request.js';
import type { Session, SessionId } from '../../domain/session.js';
import { straighten } from '../../domain/text.js';
import { safeName, saveAttachments } from '../../host/files/attachments.js';
import { holdsCredential } from '../../host/files/credentials.js';
import { harmOf } from '../../policy/destructive.js';
import { refusalFor } from '../../policy/roles.js';
import { slashCommandIn } from '../sessions/agent-commands.js';
import type { NewInput } from '../store.js';
import {
  assertNotPaused,
  type Context,
  confirmation,
  fetched,
  type SessionContext,
  sessionVerb,
} from './command.js';

/** After this long, the sender may have moved on, or done the thing another way. */
const STALE_AFTER_MS = 10 * 60_000;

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

async function deliver(context: SessionContext, typed: string, straighten = false): Promise<Reply> {
  const { store, session, caller, role } = context;
  const { id, inputKind } = session;
  if (role === 'guest' && inputKind === 'commands') {
    throw new HeroError('not_allowed', 'Guests may not type into a shell.');
  }
  const takesFiles = caller.attachments && !session.endedAt && !store.inputs.idByTraceId(caller.traceId);
  const paths = takesFiles ? await takeFiles(context, id) : [];
  const notice = inputKind === 'commands' && paths.length > 0 ? filesNotice(paths) : undefined;
  if (notice && !typed) return notice;
  if (!typed && !caller.attachments) throw new HeroError('invalid_input', 'Attach a file to the message.');

  const text = inputKind === 'prose' ? withFiles(typed, paths) : typed;
  const mayBeCommand = (straighten && inputKind === 'prose' && !!slashCommandIn(typed)) || undefined;
  return {
    ...queueInput(context, { ...newInput(caller, inputKind, text, straighten), mayBeCommand }),
    ...notice,
  };
}

/** One that may have run before asks first. */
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

/** Saves all that the caller attached, or none of it, for the session, and gives the paths. */
export async function takeFiles({ caller, store, settings }: Context, id: SessionId): Promise<string[]> {
  const attachments = fetched(caller.attachments);
  assertFilesFit(attachments.map(({ base64 }) => Buffer.byteLength(base64, 'base64')));
  const files = attachments.map(({ name, base64 }) => ({
    name: store.redact(name),
    bytes: Buffer.from(base64, 'base64'),
  }));
  for (const file of files) {
    if (await holdsCredential(file.bytes, store.redact)) {
      throw filesRefused(
        `\`${safeName(file.name)}\` looks like it holds a credential. Rotate the credential, delete the file where you sent it, and send it again without.`,
      );
    }
  }
  return saveAttachments(workFolders(settings().paths, id).attachments, caller.traceId, files);
}

/** For an agent. The backticks keep Claude Code from turning an image's path into a placeholder. */
export function withFiles(prompt: string | undefined, paths: string[]): string {
  const list = paths.length > 0 && ['Attached files:', ...paths.map((path) => `- \`${path}\``)].join('\n');
  return [prompt, list].filter(Boolean).join('\n\n');
}

/** For a shell's thread, since whatever is added to a command would run. */
export function filesNotice(paths: string[]): { text: string; block: string } {
  return { text: 'Saved where this shell can read:', block: paths.join('\n') };
}
