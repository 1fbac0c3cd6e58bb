import pLimit from 'p-limit';
import { MAY_HAVE_RUN } from '../../api/engine.js';
import { afterRollback } from '../../api/journal-reader.js';
import type { FrontEndVerb } from '../../api/verbs.js';
import type { Finding } from '../../domain/errors.js';
import type { PersonalOverview } from '../../domain/personal.js';
import type { PersonalChannel } from './channel.js';
import type { PersonalOptions } from './context.js';
import { OUTSTANDING, personalTables } from './tables.js';
import { personalVerbs } from './verbs.js';

const RECENT_MESSAGES = 100;

interface PersonalFrontEnd {
  verbs: FrontEndVerb[];
  overview(): Promise<PersonalOverview>;
  /** Whether it saw the message with this trace id first, and answers it. */
  hasTaken(traceId: string): boolean;
  findings(): Promise<Finding[]>;
  settingsChanged(): void;
  stop(): Promise<void>;
}

/** Runs the channel for as long as hero.toml has `[personal]`. Until then, none of its code is loaded. */
export async function startPersonal(options: PersonalOptions): Promise<PersonalFrontEnd> {
  const { engine, db } = options;
  const tables = personalTables(options);
  const { deliveries, threads, outbox } = tables;
  afterRollback(db, 'personal-rollback', await engine.read('about'), () => {
    for (const { traceId } of deliveries.inStatus(...OUTSTANDING))
      deliveries.settle(traceId, 'failed', MAY_HAVE_RUN);
    for (const { id } of outbox.all()) outbox.remove(id);
  });

  let channel: PersonalChannel | undefined;
  let stopped = false;
  const inTurn = pLimit(1);

  async function applySettings(): Promise<void> {
    const personal = stopped ? undefined : options.settings().personal;
    if (!personal) {
      await channel?.stop();
      channel = undefined;
    } else if (channel) await channel.reconfigure(personal);
    else {
      // Before the import, which takes long enough for a message to come.
      const startedAt = Date.now();
      const { PersonalChannel } = await import('./channel.js');
      channel = new PersonalChannel(options, personal, startedAt);
    }
  }

  function settingsChanged(): Promise<void> {
    return inTurn(applySettings).catch((err: unknown) =>
      options.log.error({ err }, 'The personal channel failed'),
    );
  }

  void settingsChanged();
  return {
    verbs: personalVerbs({ ...options, ...tables }),
    overview: async () => ({
      health: channel?.health(),
      asking: deliveries.inStatus('asking'),
      requests: threads
        .forOthers(await engine.read('sessions', {}))
        .flatMap(({ id: session, requests }) => requests.map((request) => ({ session, ...request }))),
      recent: deliveries.recent(RECENT_MESSAGES),
    }),
    hasTaken(traceId) {
      const delivery = deliveries.get(traceId);
      return delivery !== undefined && delivery.mode !== 'observe';
    },
    findings: async () => (channel ? [channel.health()] : []),
    settingsChanged,
    stop() {
      stopped = true;
      return settingsChanged();
    },
  };
}
