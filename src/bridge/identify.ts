import type { Logger } from 'pino';
import type { Caller } from '../commands/gateway.js';
import type { BridgeProof } from '../control/protocol.js';
import { sha256 } from '../domain/digest.js';
import type { SessionId } from '../domain/session.js';
import { OUTSIDER_PREFIX, UNIDENTIFIED } from '../policy/bridge.js';
import { holderOf } from '../sessions/bridge-token.js';
import type { TmuxServer } from '../tmux/server.js';

interface Machine {
  sessionsDir: string;
  tmux: Pick<TmuxServer, 'sessionAround'>;
  log: Logger;
}

/** Who a bridge is, in the daemon's eyes. Whatever is in doubt is `UNIDENTIFIED`, which may do nothing. */
export async function identifyBridge(proof: BridgeProof, machine: Machine): Promise<Omit<Caller, 'trail'>> {
  const callerOf = (id: string, sessionId?: SessionId) => ({
    actor: { via: 'bridge', id } as const,
    sessionId,
  });
  const place = await machine.tmux.sessionAround(proof.pid, proof.parentPid).catch((err: unknown) => {
    machine.log.warn({ err }, 'Could not tell where a bridge runs');
    return undefined;
  });
  if (!place) return callerOf(UNIDENTIFIED);

  if (proof.token !== undefined) {
    const holder = await holderOf(machine.sessionsDir, proof.token);
    const isOwn = holder !== undefined && (place.sessionId ?? holder) === holder;
    return isOwn ? callerOf(holder, holder) : callerOf(UNIDENTIFIED);
  }
  if (place.sessionId) return callerOf(place.sessionId, place.sessionId);
  // It has left its session's panes, or belongs to another Hero.
  if (proof.hasSessionVariable) return callerOf(UNIDENTIFIED);
  return callerOf(OUTSIDER_PREFIX + sha256(proof.key).slice(0, 20));
}
