// The self-DM: a thread is a session, as it is with the bot, and `!` begins a command.

import type { Caller, Reply } from '../../api/engine.js';
import { commandLineIn } from '../../api/words.js';
import { HeroError } from '../../domain/errors.js';
import { type Delivery, timeOf } from '../../domain/personal.js';
import { unwrapCode } from '../slack/receive/typed-text.js';
import { owner, type PersonalContext } from './context.js';
import { inOwnWords, note } from './notes.js';

/** Handling a message again after a crash is safe: its trail takes effect once. */
export async function obeyOwner(context: PersonalContext): Promise<void> {
  const { store, deliveries, threads } = context;
  for (const delivery of deliveries.inStatus('waiting').filter(({ scope }) => scope === 'self')) {
    const { text, block, file } = await carryOut(context, delivery).catch(refusal);
    store.transaction(() => {
      const started = store.sessions.byTrail(delivery.trail);
      if (started) threads.bind(started.id, delivery);
      const words = started
        ? `Started \`${started.id}\`: ${started.runtime} in ${started.repo}. Reply in this thread.`
        : inOwnWords(text, block);
      if (words) note(context, words, delivery);
      if (file) note(context, `\`${file.name}\` cannot be sent here. The dashboard has it.`, delivery);
      // It may have been the answer to a password prompt.
      deliveries.update(delivery.trail, { text: '' });
      deliveries.settle(delivery.trail, 'done');
    });
  }
}

async function carryOut(
  { store, gateway, threads, personal }: PersonalContext,
  delivery: Delivery,
): Promise<Reply> {
  const { trail, ts, text, heldCredential } = delivery;
  if (store.sessions.byTrail(trail)) return { text: '' };
  const caller: Caller = { ...owner(trail), heldCredential, sentAt: timeOf(ts) };

  const session = threads.sessionOf(delivery);
  if (session) {
    return gateway.say(session.reads === 'commands' ? unwrapCode(text) : text, {
      ...caller,
      sessionId: session.id,
    });
  }
  const line = commandLineIn(text);
  return line
    ? gateway.runLine(line, caller)
    : gateway.run('start', { repo: personal().repo, prompt: text }, caller);
}

function refusal(error: unknown): Reply {
  if (!(error instanceof HeroError) || error.code === 'storage') throw error;
  return { text: error.message };
}
