import { setTimeout as delay } from 'node:timers/promises';
import { z } from 'zod';
import { HERO } from '../../../domain/actor.js';
import { sha256 } from '../../../domain/digest.js';
import { DAY_MS } from '../../../domain/time.js';
import { failureOf, mayHaveWorked, slackErrorOf } from '../api.js';
import { callAudited, type SlackContext } from '../context.js';
import { renderNotice } from '../render/notice.js';

const REPEAT_AFTER_MS = DAY_MS;
const RETRY_MS = 10_000;

const opened = z.object({ channel: z.object({ id: z.string() }) });

/** Gives and stores the id of the bot's direct messages with `user`, who sees nothing of it. */
export async function openDirect(user: string, { api, tables, signal }: SlackContext): Promise<string> {
  const { id } = opened.parse(await api.call('conversations.open', { users: user }, signal)).channel;
  signal.throwIfAborted();
  tables.directChannels.set(user, id);
  return id;
}

/** Says one thing to one member at most once a day. It keeps trying, and never rejects. */
export async function tellDirectly(user: string, text: string, context: SlackContext): Promise<void> {
  const { tables, log, signal } = context;
  const name = `${user} ${sha256(text)}`;
  while (!signal.aborted) {
    try {
      if (Math.abs(Date.now() - (tables.alerts.get(name) ?? 0)) < REPEAT_AFTER_MS) return;
      const channel = await openDirect(user, context);
      // Noted first, since a post whose answer is lost may have arrived.
      tables.alerts.set(name, Date.now());
      await callAudited(
        'chat.postMessage',
        { channel, ...renderNotice({ text }) },
        { actor: HERO },
        context,
      ).catch((error: unknown) => {
        if (!mayHaveWorked(failureOf(error))) tables.alerts.delete(name);
        throw error;
      });
    } catch (error) {
      if (slackErrorOf(error) && !mayHaveWorked(failureOf(error)))
        return log.warn(`Could not write to ${user}: ${slackErrorOf(error)}`);
      await delay(RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }
}
