import { z } from 'zod';
import { inputText, unquote } from '../../api/verbs.js';
import { HeroError } from '../../domain/errors.js';
import { isStarting } from '../../domain/session.js';
import { NO_PROGRAM, SAFE_KEYS, safeKey } from '../../domain/terminal.js';
import { listed, straighten } from '../../domain/text.js';
import { dialogRequest } from '../../runtimes/kit/dialogs.js';
import { runtimeRequests } from '../sessions/requests.js';
import { assertNotPaused, type SessionContext, sessionVerb } from './command.js';
import { newInput, queueInput } from './send.js';

export const MAX_KEYS = 20;

export const screen = sessionVerb({
  name: 'screen',
  summary: 'Show the pane',
  access: 'guest',
  readOnly: true,
  needsProgram: true,
  async run(context) {
    const block = await redactedScreen(context);
    return block.trim() ? { text: '', block, data: { screen: block } } : { text: 'The screen is empty.' };
  },
});

/** The pane, after up to `history` lines of its scrollback. */
export async function redactedScreen(
  { sessions, session, store }: SessionContext,
  history?: number,
): Promise<string> {
  const pane = await sessions.worker(session.id).program.mainPane();
  // Unwrapped, so that a token at the edge of the screen is seen whole.
  const text = await pane.screen({ history, joined: true });
  return store.redact(text.replace(/ +$/gm, ''));
}

export const key = sessionVerb({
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
    /** The same for the turn of a full-screen program. */
    turn: z.string().optional(),
  }),
  async run({ store, sessions, runtimes, session, caller, role }, input) {
    const keys = input.keys.map((name) => safeKey(unquote(straighten(name))) ?? refuseKey(name));
    assertNotPaused(session);

    const pending = runtimeRequests({ store, id: session.id });
    if (input.request && !pending.some(({ id }) => id === input.request)) {
      throw new HeroError('wrong_state', 'That dialog has changed or closed, so no key was pressed.');
    }
    if (input.turn && input.turn !== session.turnId) {
      throw new HeroError('wrong_state', 'That program has ended, so no key was pressed.');
    }
    // Typed text never approves, and that holds for a typed `!key Enter` too.
    if (pending.some(({ request }) => request.type !== 'dialog') && keys.some((name) => name !== 'Escape')) {
      throw new HeroError(
        'wrong_state',
        'A request is open, and a key could approve it. Answer it with its buttons.',
      );
    }
    const asking = pending.map(({ request }) => request);
    // A dialog shows for a moment before it is a request.
    const { dialogOn } = runtimes.get(session.runtime) ?? {};
    if (role !== 'admin' && asking.length === 0 && dialogOn) {
      const pane = await sessions.worker(session.id).program.mainPane();
      asking.push(dialogRequest(dialogOn(await pane.screen({ escapes: true })) ?? ''));
    }
    for (const request of role === 'admin' ? [] : asking) {
      const free = request.type === 'dialog' && request.freeKeys;
      // After one key the screen is another, on which the same key may mean something else.
      if (free && (keys.length > 1 || keys.some((name) => !free.includes(name))))
        throw new HeroError(
          'not_allowed',
          `An option here spends money, which only an admin may choose. You may press one of ${listed(free)}.`,
        );
    }

    await sessions.worker(session.id).press(keys, caller);
    const quiet = (input.request ?? input.turn) !== undefined && caller.origin !== undefined;
    return { text: quiet ? '' : `Pressed ${keys.map((name) => `\`${name}\``).join(' ')}.` };
  },
});

export const type = sessionVerb({
  name: 'type',
  summary: "Type into a shell's running program, with no Enter",
  access: 'owner',
  shellOnly: true,
  queuesText: true,
  words: ['<text...>'],
  input: z.object({ text: inputText }),
  run(context, { text }) {
    const { session, caller } = context;
    if (session.state === 'closed' || session.state === 'error')
      throw new HeroError('wrong_state', NO_PROGRAM);
    return queueInput(context, {
      ...newInput(caller, 'commands', text, caller.actor.via !== 'cli'),
      asKeys: true,
    });
  },
});

function refuseKey(name: string): never {
  throw new HeroError(
    'invalid_input',
    `\`${name}\` is not a key that Hero presses. Choose from: ${SAFE_KEYS.join(' ')}. In a shell, \`!type\` types any text.`,
  );
}

// The two unredacted views. The engine opens the stream only after its verb has passed, and so has been audited.

export const terminal = sessionVerb({
  name: 'terminal',
  summary: "Watch a session's terminal, or type in it",
  access: 'admin',
  via: ['dashboard', 'cli'],
  hidden: true,
  runsOnHub: true,
  input: z.object({ mode: z.enum(['view', 'control']) }),
  async run({ sessions, session }) {
    if (session.endedAt) throw new HeroError('wrong_state', 'This session has ended, so it has no terminal.');
    if (session.machine || (await sessions.worker(session.id).program.findPane())) return { text: '' };
    if (isStarting(session.state)) throw new HeroError('unavailable', 'The session is still starting.');
    throw new HeroError('wrong_state', 'This session has no terminal now. Resume it to get one.');
  },
});

export const download = sessionVerb({
  name: 'download',
  summary: "Download a session's raw transcript",
  access: 'admin',
  via: ['dashboard', 'cli'],
  hidden: true,
  runsOnHub: true,
  input: z.object({ transcript: z.literal('raw') }),
  run: () => ({ text: '' }),
});
