import type { Caller, FrontEndContext, SessionInfo } from '../../api/engine.js';
import type { PersonalSettings } from '../../config/personal.js';
import { LOCAL_USER } from '../../domain/actor.js';
import type { Delivery, ThreadAddress } from '../../domain/personal.js';
import type { BackendClient } from './client.js';
import type { PersonalTables } from './tables.js';

export interface PersonalOptions extends FrontEndContext {
  /** The names of the variables that hold the models' keys, which a backend does not get. */
  modelVariables: RegExp[];
  /** Whether the Slack app answers this message, so that the channel must not. */
  isForBot(message: Pick<Delivery, 'channel' | 'ts' | 'threadTs'>): boolean;
}

/** What the steps of the channel share. */
export interface PersonalContext extends PersonalOptions, PersonalTables {
  personal(): PersonalSettings;
  backend(): BackendClient;
}

/** The account is that of whoever runs the daemon, and Hero acts for nobody else here. */
export function owner(traceId: string): Caller {
  return { actor: { via: 'personal', id: LOCAL_USER }, traceId };
}

/** The thread's newest session, unless it has ended. */
export async function sessionIn(
  { engine, threads }: PersonalContext,
  thread: ThreadAddress,
): Promise<SessionInfo | undefined> {
  const id = threads.sessionIdOf(thread);
  const [session] = id ? await engine.read('sessions', { id }) : [];
  return session?.endedAt ? undefined : session;
}
