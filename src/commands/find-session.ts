import { HeroError } from '../domain/errors.js';
import { isLive } from '../domain/lifecycle.js';
import type { Session } from '../domain/session.js';
import { reaches } from '../policy/bridge.js';
import type { Store } from '../store/store.js';
import { AmbiguousSession, type Caller } from './gateway.js';
import { unquote } from './words.js';

export function sessionNamed(store: Store, name: string): Session | undefined {
  return store.sessions.get(unquote(name.trim()).toLowerCase());
}

/** The named session; else the one whose thread the caller is in; else their only one in that channel. */
export function findSession(store: Store, name: string | undefined, caller: Caller): Session {
  const id = name ?? caller.sessionId;
  if (caller.actor.via === 'bridge') return reachedSession(store, id, caller);
  if (id !== undefined) {
    const session = sessionNamed(store, id);
    if (session) return session;
    const lister = caller.actor.via === 'cli' ? 'hero sessions' : '/hero sessions';
    throw new HeroError('not_found', `There is no session \`${id}\`. \`${lister}\` lists them.`);
  }

  const own = store.sessions.current().filter(({ owner, endedAt }) => owner === caller.actor.id && !endedAt);
  const here = own.filter(({ channel, mirror }) => channel === caller.channel && !mirror);
  if (here.length === 1 && here[0]) return here[0];

  const choices = (here.length > 0 ? here : own).sort(
    (a, b) => Number(isLive(b.state)) - Number(isLive(a.state)) || b.activeAt - a.activeAt,
  );
  if (choices.length > 0) throw new AmbiguousSession(choices);
  throw new HeroError('not_found', 'You have no session. Start one with `/hero start <runtime> <repo>`.');
}

/** To a bridge, a session that is out of its reach does not exist. */
function reachedSession(store: Store, name: string | undefined, { actor }: Caller): Session {
  const session = name === undefined ? undefined : sessionNamed(store, name);
  if (session && reaches(actor.id, session, store.sessions)) return session;
  throw new HeroError(
    'not_found',
    '`session` must name your own session or one of your workers. `tmux_list_sessions` lists them.',
  );
}
