// People by name. The journal and the sessions hold only member ids.

import { type Actor, actorIdOf } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { JournalQuery } from '../../domain/events.js';
import { listed } from '../../domain/text.js';
import type { DashboardContext } from './context.js';
import type { Names } from './views.js';

/** Typed so that a new front end cannot be left out. */
const VIAS: { [Via in Actor['via']]: Via } = {
  slack: 'slack',
  cli: 'cli',
  dashboard: 'dashboard',
  bridge: 'bridge',
  personal: 'personal',
  schedule: 'schedule',
  watch: 'watch',
  terminal: 'terminal',
  runtime: 'runtime',
  hero: 'hero',
};

/** Of those who have a role: by the settings, or in a current session. */
export async function namesOfUsers({ engine, settings }: DashboardContext): Promise<Names> {
  const { adminUsers, allowedUsers } = settings();
  const ofSessions = (await engine.read('sessions', {})).flatMap(({ owner, guests = [] }) => [
    owner,
    ...guests,
  ]);
  return engine.read('names', { ids: [...new Set([...adminUsers, ...allowedUsers, ...ofSessions])] });
}

/** Reads an actor as the audit table shows one: an id or a name, alone or after its front end, as in `cli:local`. */
export function actorFilter(typed: string, names: Names): Pick<JournalQuery, 'actor' | 'via'> {
  const via = Object.values(VIAS).find((each) => typed.toLowerCase().startsWith(`${each}:`));
  const who = typed.slice(via ? via.length + 1 : 0).trim();
  const name = who.replace(/^@/, '').toLowerCase();
  const named = Object.keys(names).filter((id) => names[id]?.toLowerCase() === name);
  // Anyone can take another's id for a name, so an id wins.
  const isId = Object.hasOwn(names, actorIdOf(who));
  if (!isId && named.length > 1)
    throw new HeroError(
      'ambiguous',
      `Several people have that name. Give one of their ids: ${listed(named)}.`,
    );
  return { via, actor: (!isId && named[0]) || actorIdOf(who) || undefined };
}
