import { z } from 'zod';
import { requestInWords, stateInWords } from '../../api/describe.js';
import type { Reply } from '../../api/engine.js';
import { HeroError } from '../../domain/errors.js';
import { isLive } from '../../domain/session.js';
import { SAFE_KEYS, safeKey } from '../../domain/terminal.js';
import { type SessionContext, sessionVerb } from '../commands/command.js';
import { interrupt } from '../commands/lifecycle.js';
import { send } from '../commands/send.js';
import { key, MAX_KEYS } from '../commands/terminal.js';
import { assertNotOwn, refuseCompletion, refuseHarm, sessionField, textUpTo } from './guards.js';

const MAX_TEXT_BYTES = 12_000;
const INTERRUPTS = ['C-c', 'Escape'];

export const sendKeys = sessionVerb({
  name: 'tmux_send_keys',
  summary:
    'Send a worker text or keys. Text is submitted whole, with Enter: to a shell as a command or as input to its running program, to an agent as a prompt. An agent takes no key but C-c or Escape, which interrupt it. Nothing is sent while the worker waits for a person.',
  access: 'owner',
  via: ['bridge'],
  queuesText: true,
  input: z.strictObject({
    session: sessionField,
    text: textUpTo(MAX_TEXT_BYTES).optional().describe(`Up to ${MAX_TEXT_BYTES} bytes`),
    keys: z
      .array(z.string())
      .max(MAX_KEYS, `has more than ${MAX_KEYS} keys`)
      .default([])
      .describe(`From: ${SAFE_KEYS.join(' ')}`),
  }),
  async run(context, { text, keys }) {
    assertTakesInput(context);
    const cursor = context.store.journal.lastSeq();
    const reply = await (text === undefined ? press(context, keys) : submit(context, text, keys));
    const result = reply.text || (text === undefined ? 'Interrupted.' : 'Queued.');
    return { text: '', data: { session: context.session.id, result, cursor } };
  },
});

function assertTakesInput(context: SessionContext): void {
  const { store, session } = context;
  assertNotOwn(context, 'type into');
  if (!isLive(session.state) || session.state === 'closing') {
    throw new HeroError('wrong_state', `\`${session.id}\` is ${stateInWords(session)}. Start a new worker.`);
  }
  const [open] = store.requests.blocking(session.id);
  if (open) {
    const what = `\`${session.id}\` waits for ${requestInWords(open.request)}`;
    throw new HeroError('not_allowed', `${what}. Only a person may answer that. Wait, or tell the user.`);
  }
}

/** Text goes through the input queue, which holds it if a dialog opens meanwhile. */
function submit(context: SessionContext, text: string, keys: string[]): Reply | Promise<Reply> {
  if (keys.length > 1 || keys.some((name) => safeKey(name) !== 'Enter')) {
    throw new HeroError(
      'invalid_input',
      'Text is submitted with Enter. Send other keys in a call of their own.',
    );
  }
  refuseHarm(text);
  refuseCompletion(context.store, context.session.id, text);
  return send.run(context, { text });
}

function press(context: SessionContext, keys: string[]): Reply | Promise<Reply> {
  const { inputKind, turnId } = context.session;
  const meant = keys.map((name) => safeKey(name) ?? name);
  if (meant.length === 0) throw new HeroError('invalid_input', 'Give `text` or `keys`.');

  if (inputKind === 'prose') {
    if (meant.every((name) => INTERRUPTS.includes(name))) return interrupt.run(context, {});
    throw new HeroError(
      'not_allowed',
      'An agent may open a dialog at any moment, and a key could answer it. Send `text`, or interrupt with `C-c`.',
    );
  }
  if (!turnId && meant.includes('Up')) {
    const text = 'At the prompt, `Up` would recall a command that Hero cannot check. Send it as `text`.';
    throw new HeroError('not_allowed', text);
  }
  return key.run(context, { keys });
}
