import { z } from 'zod';
import { requestInWords, stateInWords } from '../../api/describe.js';
import { HeroError } from '../../domain/errors.js';
import type { Session, SessionId } from '../../domain/session.js';
import { tailOf } from '../../domain/text.js';
import { harmOf } from '../../policy/destructive.js';
import type { SessionContext } from '../commands/command.js';
import type { Store } from '../store.js';

/** How many earlier inputs a text is read together with. */
const EARLIER_INPUTS = 4;
/** Of each, the end is read. That is all of one that an agent sent. */
const EARLIER_CHARS = 12_000;

export const sessionField = z.string().describe('The id of a session, from tmux_list_sessions');

export function assertNotOwn({ caller, session }: SessionContext, what: string): void {
  if (session.id !== caller.sessionId) return;
  throw new HeroError('not_allowed', `You cannot ${what} your own session. Name one of your workers.`);
}

/** A session as an agent sees it. It gets no request id, since it can answer none. */
export function summaryOf(store: Store, session: Session) {
  const [open] = store.requests.blocking(session.id);
  return {
    session: session.id,
    runtime: session.runtime,
    repo: session.repo,
    profile: session.profile,
    // Released with these words.
    state:
      session.state === 'closed' && session.phase !== 'mirrored'
        ? `closed (${stateInWords(session)})`
        : stateInWords(session),
    reason: session.reason,
    parent: session.parentId,
    waiting_for_a_person: open && requestInWords(open.request),
  };
}

/** Control characters are refused: a terminal drops them, and would get other text than was checked. */
export function textUpTo(bytes: number): z.ZodString {
  const tooLong = `is longer than ${bytes} bytes. Put it in a file, and name the file`;
  return z
    .string()
    .max(bytes, { error: tooLong, abort: true })
    .refine((text) => Buffer.byteLength(text) <= bytes, tooLong)
    .refine((text) => text.trim() !== '', 'is empty')
    .refine((text) => !/[^\P{Cc}\t\r\n]/u.test(text), 'holds a control character. Use `keys` for those');
}

/** A person would be asked to confirm such a command. An agent is refused. */
export function refuseHarm(text: string): void {
  const harm = harmIn(text);
  if (harm) throw refusal(harm);
}

function harmIn(text: string): string | undefined {
  return harmOf(text.replace(/\r\n?/g, '\n'));
}

function refusal(harm: string): HeroError {
  return new HeroError(
    'not_allowed',
    `This would ${harm}, so it was not sent. If it is meant, ask the user.`,
  );
}

/** Refuses a text that completes a credential or a destructive command which earlier inputs began. */
export function refuseCompletion(store: Store, sessionId: SessionId, text: string): void {
  const earlier = store.journal
    .read({ sessionId, kinds: ['input.queued'], newestFirst: true, limit: EARLIER_INPUTS })
    .flatMap(({ event }) => (event.kind === 'input.queued' ? tailOf(event.text, EARLIER_CHARS) : []))
    .reverse();

  const holdsCredential = (pieces: string[]) => {
    const joined = pieces.map((piece) => piece.replace(/\\$/, '')).join('');
    return store.redact(joined) !== joined;
  };
  const beginnings = earlier.map((_text, at) => earlier.slice(at)).reverse();
  if (beginnings.some((begun) => holdsCredential([...begun, text]) && !holdsCredential(begun))) {
    const why = 'With what was sent before, that looks like a credential, so it was not sent.';
    throw new HeroError('invalid_input', `${why} Never send secrets.`);
  }
  for (const begun of beginnings) {
    const harm = harmIn([...begun, text].reduce(continued));
    if (!harm) continue;
    // The harm is not this text's doing, and every longer beginning holds it too.
    if (harmIn(begun.reduce(continued))) return;
    throw refusal(harm);
  }
}

/** Two inputs are two commands, unless a backslash or a space at the seam shows them to be parts of one. */
function continued(first: string, second: string): string {
  return first.endsWith(' ') || second.startsWith(' ') ? first + second : `${first}\n${second}`;
}
