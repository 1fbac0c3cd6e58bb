import { z } from 'zod';
import { setDirectChannelOf } from '../../store/channels.js';
import type { Receiving } from '../receive/receiving.js';

const opened = z.object({ channel: z.object({ id: z.string() }) });

/** Gives and stores the id of the bot's direct messages with `user`, who sees nothing of it. */
export async function openDirect(user: string, { api, store, signal }: Receiving): Promise<string> {
  const { id } = opened.parse(await api.call('conversations.open', { users: user }, signal)).channel;
  signal.throwIfAborted();
  setDirectChannelOf(store, user, id);
  return id;
}
