import { z } from 'zod';
import type { Store } from '../../engine/store.js';

const bindingSchema = z.object({ name: z.string(), id: z.string(), since: z.number().default(0) });

interface Repo {
  name: string;
  /** The channel's name in the settings. */
  channel?: string;
}

/** The id of the repo's Slack channel, once Hero is in it. */
export function channelOfRepo(store: Store, repo: Repo): string | undefined {
  return bindingOf(store, repo)?.id;
}

export function repoOfChannel<Found extends Repo>(
  store: Store,
  repos: Found[],
  id?: string,
): Found | undefined {
  return id ? repos.find((repo) => channelOfRepo(store, repo) === id) : undefined;
}

/** When the repo got its channel. What was written there earlier was not meant for Hero. */
export function boundSince(store: Store, repo: Repo): number {
  return bindingOf(store, repo)?.since ?? 0;
}

/** With no `id`, the repo has no channel that can be used. */
export function setChannelOfRepo(store: Store, repo: Repo, id: string | undefined): void {
  if (!id) store.cursors.remove(`channel:${repo.name}`);
  else if (id !== channelOfRepo(store, repo)) {
    store.cursors.set(`channel:${repo.name}`, { name: repo.channel, id, since: Date.now() });
  }
}

/** The id of Hero's direct messages with a Slack member, once they are open. */
export function directChannelOf({ cursors }: Store, user: string): string | undefined {
  return z.string().safeParse(cursors.get(`direct-channel:${user}`)).data;
}

export function setDirectChannelOf({ cursors }: Store, user: string, id: string): void {
  cursors.set(`direct-channel:${user}`, id);
}

function bindingOf({ cursors }: Store, repo: Repo): z.output<typeof bindingSchema> | undefined {
  if (!repo.channel) return undefined;
  const binding = bindingSchema.safeParse(cursors.get(`channel:${repo.name}`)).data;
  return binding?.name === repo.channel ? binding : undefined;
}
