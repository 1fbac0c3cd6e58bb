// A daemon that has joined a hub. Nothing of NATS is loaded until it connects.

import type { Logger } from 'pino';
import type { Engine, Threads } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import type { Finding } from '../../domain/errors.js';
import type { Services } from '../../engine/commands/command.js';
import { thisMachine } from '../../engine/commands/machines.js';
import type { Store } from '../../engine/store.js';
import { DocumentTable } from '../../store/database.js';
import type { HubUsers } from '../protocol.js';
import type { HubConnection } from './connection.js';
import { hubThreads, type Membership, underHub } from './membership.js';

/** What changes in a daemon that has joined a hub. */
export interface Member {
  settings(): Settings;
  threads: Threads;
  connect(
    engine: Engine,
    services: Services,
  ): Promise<{ stop(): Promise<void>; findings(): Promise<Finding[]> }>;
}

export function asMember(
  membership: Membership,
  store: Store,
  ownSettings: () => Settings,
  log: Logger,
): Member {
  // They are kept, so that sessions still have their owners while the hub is away.
  const state = new DocumentTable<{ users: HubUsers; joined: { at: number; seq: number } }>(
    store.db,
    'fleet_state',
  );
  const known = state.get('joined');
  const joined =
    known?.at === membership.joinedAt ? known : { at: membership.joinedAt, seq: store.journal.lastSeq() };
  if (joined !== known) state.set('joined', joined);
  let users = state.get('users');
  let last: { own: Settings; users?: HubUsers; settings: Settings } | undefined;
  let connection: HubConnection | undefined;

  function settings(): Settings {
    const own = ownSettings();
    if (last?.own !== own || last.users !== users) last = { own, users, settings: underHub(own, users) };
    return last.settings;
  }

  function setUsers(named: HubUsers): void {
    users = named;
    if (!store.disk.isFull) state.set('users', named);
  }

  return {
    settings,
    threads: hubThreads(settings, () => connection?.backlog()),
    async connect(engine, services) {
      const [{ HubConnection }, { Gate }, { NewsFeed }] = await Promise.all([
        import('./connection.js'),
        import('./gate.js'),
        import('./news.js'),
      ]);
      const gate = new Gate({
        engine,
        store,
        news: new NewsFeed(store, joined.seq),
        settings,
        setUsers,
      });
      connection = new HubConnection({
        membership,
        gate,
        facts: () => thisMachine(services),
        redact: store.redact,
        log,
      });
      connection.start();
      return connection;
    },
  };
}
