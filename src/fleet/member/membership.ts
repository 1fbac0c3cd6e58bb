// What a machine keeps of the hub that it has joined, and what that changes in its settings. It loads nothing of NATS.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import type { Threads } from '../../api/engine.js';
import type { Paths, Settings } from '../../config/settings.js';
import { codeOf, HeroError } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { isWider } from '../../domain/session.js';
import { HUB_USER, type HubUsers } from '../protocol.js';

const membershipSchema = z.object({
  /** What the hub calls this machine. */
  name: z.string(),
  servers: z.array(z.string()),
  certificate: z.string(),
  /** Of the machine's key, which never leaves it. */
  seed: z.string(),
  joinedAt: z.number(),
});

export type Membership = z.output<typeof membershipSchema>;

export const membershipFile = ({ home }: Paths): string => join(home, 'hub.json');

export async function readMembership(paths: Paths): Promise<Membership | undefined> {
  const file = membershipFile(paths);
  const text = await readFile(file, 'utf8').catch((error: unknown) =>
    codeOf(error) === 'ENOENT' ? undefined : Promise.reject(error),
  );
  const membership = parseJson(membershipSchema, text);
  if (membership || text === undefined) return membership;
  throw new HeroError(
    'invalid_settings',
    `${file} is damaged. Run \`hero leave\`, and join again with a new ticket.`,
  );
}

/** Slack gives each event to only one of an app's connections, so a second would take the hub's. */
export function assertMayJoin({ slack, fleet }: Settings): void {
  const own = slack ? 'SLACK_BOT_TOKEN and SLACK_APP_TOKEN' : fleet.listen && 'HERO_FLEET_LISTEN';
  if (own)
    throw new HeroError(
      'invalid_settings',
      `A machine that joins a hub leaves Slack and other machines to that hub. Unset ${own} here, or run \`hero leave\`.`,
    );
}

/** The hub's users, as far as this machine's own lists allow them. With no list of its own, it takes the hub's. */
export function underHub(own: Settings, hub: HubUsers = { allowedUsers: [], adminUsers: [] }): Settings {
  const hasList = own.allowedUsers.length > 0;
  const narrowed = (users: string[], list: string[]): string[] => {
    const kept = [...new Set(users)].filter((user) => !hasList || list.includes(user));
    // Whoever is at the hub's own terminal counts as its first admin.
    return !hasList || kept.includes(hub.adminUsers[0] ?? '') ? [...kept, HUB_USER] : kept;
  };
  return {
    ...own,
    allowedUsers: narrowed(hub.allowedUsers, own.allowedUsers),
    adminUsers: narrowed([...(hub.owner ? [hub.owner] : []), ...hub.adminUsers], own.adminUsers),
    fleet: { ...own.fleet, hasJoined: true, ownUsers: hasList ? own.allowedUsers : undefined },
  };
}

/** The hub gives the threads, and turns these places into its own. */
export function hubThreads(settings: () => Settings, backlog: () => string | undefined): Threads {
  const wantsPlace: Threads['wantsPlace'] = ({ channel, profile }) =>
    channel !== undefined && !isWider(profile, settings().fleet.widestProfile);
  return {
    name: 'Slack',
    wantsPlace,
    placeOf: ({ channel }) => (channel ? { ofRepo: true } : undefined),
    privatePlaceOf: () => ({}),
    backlog,
    linksTo: async (sessions) => sessions.map(() => undefined),
    mayRead: async () => false,
    nameOf: () => undefined,
    timeZoneOf: async () => undefined,
    tell: async () => {},
    tryLive: async () => [],
    isSending: () => backlog() !== undefined,
    forget() {},
  };
}
