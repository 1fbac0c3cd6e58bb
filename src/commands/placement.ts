import type { RepoSettings } from '../config/settings.js';
import { LOCAL_USER } from '../domain/actor.js';
import type { Session } from '../domain/session.js';
import { channelOfRepo, directChannelOf } from '../store/channels.js';
import type { Context } from './command.js';

type Placement = Pick<Session, 'owner' | 'channel' | 'threadTs' | 'sharedThread'>;

/**
 * Whose a new session is, and where Slack shows it: where it was asked for, else in the repo's channel, else,
 * if it `needsThread`, in its owner's direct messages. The first admin stands for the local user there, so that
 * an approval has someone to mention.
 */
export function placementOf(
  { caller, store, settings }: Pick<Context, 'caller' | 'store' | 'settings'>,
  repo: RepoSettings,
  needsThread = false,
): Placement {
  const { actor, channel, threadTs, source } = caller;
  // The personal channel shows its sessions itself.
  if (actor.via === 'personal') return { owner: actor.id };
  if (channel) {
    const sharedThread = threadTs !== undefined && source !== undefined && source.ts !== threadTs;
    return { owner: actor.id, channel, threadTs, sharedThread: sharedThread || undefined };
  }

  const { slack, adminUsers } = settings();
  const owner = actor.id === LOCAL_USER ? adminUsers[0] : actor.id;
  if (!slack || !owner) return { owner: actor.id };
  const shownIn = channelOfRepo(store, repo) ?? (needsThread ? directChannelOf(store, owner) : undefined);
  return shownIn ? { owner, channel: shownIn } : { owner: actor.id };
}
