// The self-DM: a thread is a session, as it is with the bot, and `!` begins a command.

import type { Caller, Reply } from '../../api/engine.js';
import { commandLineIn } from '../../api/verbs.js';
import { HeroError } from '../../domain/errors.js';
import { type Delivery, timeOf } from '../../domain/personal.js';
import { unwrapCode } from '../slack/receive/typed-text.js';
import { owner, type PersonalContext, sessionIn } from './context.js';
import { inOwnWords, note } from './notes.js';

/** Handling a message again after a crash is safe: its trace id takes effect once. */
export async function obeyOwner(context: PersonalContext): Promise<void> {
  const { db, engine, deliveries, threads } = context;
  for (const delivery of deliveries.inStatus('waiting').filter(({ scope }) => scope === 'self')) {
    const startedBy = async () => (await engine.read('sessions', { startedIn: delivery.traceId }))[0];
    const { text, block, file }: Reply = (await startedBy())
      ? { text: '' }
      : await carryOut(context, delivery).catch(refusal);
    const started = await startedBy();
    db.transaction(() => {
      if (started) threads.bind(started.id, delivery);
      const words = started
        ? `Started \`${started.id}\`: ${started.runtime} in ${started.repo}. Reply in this thread.`
        : inOwnWords(text, block);
      if (words) note(context, words, delivery);
      if (file) note(context, `\`${file.name}\` cannot be sent here. The dashboard has it.`, delivery);
      // It may have been the answer to a password prompt.
      deliveries.update(delivery.traceId, { text: '' });
      deliveries.settle(delivery.traceId, 'done');
    });
  }
}

async function carryOut(context: PersonalContext, delivery: Delivery): Promise<Reply> {
  const { engine, personal } = context;
  const { traceId, ts, text, heldCredential } = delivery;
  const session = await sessionIn(context, delivery);
  const caller: Caller = { ...owner(traceId), sessionId: session?.id, heldCredential, sentAt: timeOf(ts) };
  if (session)
    return engine.run({ caller, reply: session.inputKind === 'commands' ? unwrapCode(text) : text });
  const line = commandLineIn(text);
  return engine.run(
    line ? { caller, line } : { caller, verb: 'start', input: { repo: personal().repo, prompt: text } },
  );
}

function refusal(error: unknown): Reply {
  if (!(error instanceof HeroError) || error.code === 'storage') throw error;
  return { text: error.message };
}
