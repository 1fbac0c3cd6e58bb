// A session proves itself to the bridge with a token in its private folder, which every sandbox hides.

import { randomBytes, timingSafeEqual } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import writeFileAtomic from 'write-file-atomic';
import type { BridgeProof, Caller } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import { sha256 } from '../../domain/digest.js';
import type { SessionId } from '../../domain/session.js';
import type { TmuxServer } from '../../host/tmux/server.js';
import { OUTSIDER_PREFIX, UNIDENTIFIED, whyWithheld } from '../../policy/bridge.js';
import type { BridgeOffer, McpServer } from '../../runtimes/kit/bridge-offer.js';
import type { SessionRecord } from '../sessions/record.js';

const TOKEN = /^herobridge_[0-9a-f]{64}_([a-z0-9]+)$/;

export function tokenFileOf(sessionsDir: string, id: SessionId): string {
  return join(sessionsDir, id, 'bridge.token');
}

/** The bridge for the launch that is about to be made, unless the session gets none. */
export async function offerBridge(
  record: SessionRecord,
  settings: Settings,
  server: (tokenFile: string) => McpServer,
): Promise<BridgeOffer | undefined> {
  const { store, id } = record;
  if (whyWithheld(record.session, settings, store.sessions)) return undefined;

  // It replaces the token of the last launch.
  const token = `herobridge_${randomBytes(32).toString('hex')}_${id}`;
  const tokenFile = tokenFileOf(settings.paths.sessions, id);
  await writeFileAtomic(tokenFile, token, { mode: 0o600, fsync: false });
  return {
    ...server(tokenFile),
    decline(why) {
      const text = `This session has no Hero bridge: ${why}`;
      if (record.bookkeeping.bridgeNotice === text) return;
      store.transaction(() => {
        record.updateBookkeeping({ bridgeNotice: text });
        record.notify('info', text);
      });
    },
  };
}

interface Machine {
  sessionsDir: string;
  tmux: Pick<TmuxServer, 'sessionAround'>;
  log: Logger;
}

/** Who a bridge is, in the daemon's eyes. Whatever is in doubt is `UNIDENTIFIED`, which may do nothing. */
export async function identifyBridge(proof: BridgeProof, machine: Machine): Promise<Omit<Caller, 'traceId'>> {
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

async function holderOf(sessionsDir: string, token: string): Promise<SessionId | undefined> {
  const id = TOKEN.exec(token)?.[1];
  if (!id) return undefined;
  const issued = await readFile(tokenFileOf(sessionsDir, id)).catch(() => undefined);
  return issued?.length === token.length && timingSafeEqual(issued, Buffer.from(token)) ? id : undefined;
}
