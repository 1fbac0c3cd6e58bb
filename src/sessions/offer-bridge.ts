import type { Settings } from '../config/settings.js';
import { whyWithheld } from '../policy/bridge.js';
import type { BridgeOffer, McpServer } from '../runtimes/bridge-offer.js';
import { issueToken, tokenFileOf } from './bridge-token.js';
import type { SessionRecord } from './record.js';

/** The MCP server for a launch whose token is in that file. */
export type BridgeServer = (tokenFile: string) => McpServer;

/** The bridge for the launch that is about to be made, unless the session gets none. */
export async function offerBridge(
  record: SessionRecord,
  settings: Settings,
  server: BridgeServer,
): Promise<BridgeOffer | undefined> {
  const { store, id } = record;
  if (whyWithheld(record.session, settings, store.sessions)) return undefined;

  await issueToken(settings.paths.sessions, id);
  return {
    ...server(tokenFileOf(settings.paths.sessions, id)),
    decline(why) {
      const text = `This session has no Hero bridge: ${why}`;
      if (store.cursors.get(`bridge:${id}`) === text) return;
      store.transaction(() => {
        store.cursors.set(`bridge:${id}`, text);
        record.tell('info', text);
      });
    },
  };
}
