import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { SAFE_KEYS, safeKey } from '../../domain/keys.js';
import { straighten } from '../../policy/straighten.js';
import { runtimeRequests } from '../../sessions/requests.js';
import { assertNotPaused, sessionCommand } from '../command.js';
import { unquote } from '../words.js';

export const MAX_KEYS = 20;

export const key = sessionCommand({
  name: 'key',
  summary: 'Press keys, such as Enter, Escape, Up, C-c, y or 1',
  access: 'owner',
  once: true,
  words: ['<keys...>'],
  needsProgram: true,
  worksOnFullDisk: true,
  input: z.object({
    keys: z.preprocess(
      (keys) => (typeof keys === 'string' ? keys.split(/[\s,]+/).filter(Boolean) : keys),
      z.array(z.string()).min(1, 'is empty').max(MAX_KEYS, `has more than ${MAX_KEYS} keys`),
    ),
    /** The dialog that a button belongs to. Its keys are never pressed in a later one. */
    request: z.string().optional(),
  }),
  async run({ store, sessions, session, caller }, input) {
    const keys = input.keys.map((name) => safeKey(unquote(straighten(name))) ?? refuse(name));
    assertNotPaused(session);

    const pending = runtimeRequests({ store, id: session.id });
    if (input.request && !pending.some(({ id }) => id === input.request)) {
      throw new HeroError('wrong_state', 'That dialog has changed or closed, so no key was pressed.');
    }
    // Typed text never approves, and that holds for a typed `!key Enter` too.
    if (pending.some(({ request }) => request.type !== 'dialog') && keys.some((name) => name !== 'Escape')) {
      throw new HeroError(
        'wrong_state',
        'A request is open, and a key could approve it. Answer it with its buttons.',
      );
    }

    await sessions.press(session.id, keys, caller);
    const quiet = input.request !== undefined && caller.actor.via === 'slack';
    return { text: quiet ? '' : `Pressed ${keys.map((name) => `\`${name}\``).join(' ')}.` };
  },
});

function refuse(name: string): never {
  throw new HeroError(
    'invalid_input',
    `\`${name}\` is not a key that Hero presses. Choose from: ${SAFE_KEYS.join(' ')}`,
  );
}
