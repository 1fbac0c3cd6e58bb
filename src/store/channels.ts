import { z } from 'zod';
import type { Store } from './store.js';

const bindingSchema = z.object({ name: z.string(), id: z.string() });

interface Repo {
  name: string;
  /** The channel's name in the settings. */
  channel?: string;
}

/** The id of the repo's Slack channel, once Hero is in it. */
export function channelOfRepo({ cursors }: Store, repo: Repo): string | undefined {
  const binding = bindingSchema.safeParse(cursors.get(`channel:${repo.name}`)).data;
  return binding?.name === repo.channel ? binding?.id : undefined;
}

/** With no `id`, the repo has no channel that can be used. */
export function setChannelOfRepo({ cursors }: Store, repo: Repo, id: string | undefined): void {
  if (id) cursors.set(`channel:${repo.name}`, { name: repo.channel, id });
  else cursors.remove(`channel:${repo.name}`);
}

/** The id of Hero's direct messages with a Slack member, once they are open. */
export function directChannelOf({ cursors }: Store, user: string): string | undefined {
  return z.string().safeParse(cursors.get(`direct-channel:${user}`)).data;
}

export function setDirectChannelOf({ cursors }: Store, user: string, id: string): void {
  cursors.set(`direct-channel:${user}`, id);
}
