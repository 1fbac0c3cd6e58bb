import type { Settings } from '../config/settings.js';
import { LOCAL_USER } from '../domain/actor.js';
import { isWider, type Profile, type Session } from '../domain/session.js';

export type Role = 'admin' | 'owner' | 'guest' | 'member' | 'stranger';

/**
 * Who may use a verb. `member`: anyone on the allowlist. `reader`: they, and the session's guests.
 * `guest`: the session's guests and its owner. Admins may use every verb.
 */
export type Access = 'member' | 'reader' | 'guest' | 'owner' | 'admin';

const ROLES_WITH: Record<Access, Role[]> = {
  member: ['admin', 'owner', 'member'],
  reader: ['admin', 'owner', 'member', 'guest'],
  guest: ['admin', 'owner', 'guest'],
  owner: ['admin', 'owner'],
  admin: ['admin'],
};

type Lists = Pick<Settings, 'allowedUsers' | 'adminUsers'>;

export function roleOf(user: string, lists: Lists, session?: Pick<Session, 'owner' | 'guests'>): Role {
  if (user === LOCAL_USER || lists.adminUsers.includes(user)) return 'admin';
  const listed = lists.allowedUsers.includes(user);
  if (listed && session?.owner === user) return 'owner';
  // An empty allowlist lets nobody in, not even those who were invited earlier.
  if (lists.allowedUsers.length > 0 && session?.guests?.includes(user)) return 'guest';
  return listed ? 'member' : 'stranger';
}

export function mayUseProfile(role: Role, profile: Profile, ofRepo: Profile): boolean {
  return role === 'admin' || (profile !== 'host' && !isWider(profile, ofRepo));
}

/** On a machine that has joined a hub, every session but the local user's is the hub's to drive. */
export function refusalToHub(
  { fleet }: Pick<Settings, 'fleet'>,
  { owner, profile }: Pick<Session, 'owner' | 'profile'>,
): string | undefined {
  if (!fleet.hasJoined || owner === LOCAL_USER || !isWider(profile, fleet.widestProfile)) return undefined;
  return `This machine gives its hub no \`${profile}\` sessions. The widest profile is \`${fleet.widestProfile}\`, which its own \`HERO_FLEET_PROFILE\` sets.`;
}

/** Why `role` may not use a verb, if it may not. */
export function refusalFor(role: Role, access: Access, user: string): string | undefined {
  if (ROLES_WITH[access].includes(role)) return undefined;
  if (role === 'stranger') {
    return `You are not allowed to use Hero. Ask whoever runs it to add \`${user}\` to \`HERO_ALLOWED_USERS\`.`;
  }
  if (access === 'admin') return 'Only an admin may do that. Admins are listed in `HERO_ADMIN_USERS`.';
  if (role === 'guest') return "Guests may only send prompts. Ask the session's owner to do that.";
  return "Only this session's owner or an admin may do that. Start your own with `/hero start`, or ask the owner.";
}
