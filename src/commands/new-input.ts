import { z } from 'zod';
import type { Session } from '../domain/session.js';
import { MODEL_NAME } from '../domain/session.js';
import { harmOf } from '../policy/destructive.js';
import { straighten } from '../policy/straighten.js';
import type { Action, NewInput } from '../store/input-table.js';
import { type Context, confirmation } from './command.js';
import type { Caller, Reply } from './gateway.js';
import { staleCaution } from './stale.js';

/** More than twice the 40,000 characters that one Slack message can hold. */
const MAX_INPUT_CHARACTERS = 100_000;

export const inputText = z
  .string()
  .max(
    MAX_INPUT_CHARACTERS,
    `is longer than ${MAX_INPUT_CHARACTERS} characters. Put it in a file, and name the file`,
  )
  .refine((text) => text.trim() !== '', 'is empty');

export const modelName = z.string().regex(MODEL_NAME, 'is not the name of a model');

/** Text on its way to a runtime. `typed` text may have been through a phone's keyboard. */
export function newInput(caller: Caller, reads: Session['reads'], text: string, typed: boolean): NewInput {
  const meant = typed && reads === 'commands' ? straighten(text) : text;
  const harm = reads === 'commands' && harmOf(meant);
  return {
    text: meant,
    cause: { actor: caller.actor, trail: caller.trail },
    source: caller.source,
    caution:
      [harm && `This would ${harm}.`, caller.doubt ?? staleCaution(caller)].filter(Boolean).join(' ') ||
      undefined,
  };
}

/**
 * Queues an action behind the session's waiting input, and `prompt` right behind the action. `text` is how the
 * thread names it.
 */
export function queueAction(
  context: Context & { session: Session },
  action: Action,
  text: string,
  prompt?: string,
): Reply {
  const { store, sessions, session, caller } = context;
  const queued = newInput(caller, 'prose', text, false);
  const input = store.transaction(() => {
    const id = sessions.send(session.id, { ...queued, action });
    if (prompt === undefined) return id;
    // A trail names one input, so that a command that is run again queues nothing twice.
    const cause = { ...queued.cause, trail: `${caller.trail}:prompt` };
    return sessions.send(session.id, { ...queued, text: prompt, cause, needs: id });
  });
  return confirmation(context, `Queued \`${text}\` for \`${session.id}\`.`, { session: session.id, input });
}
