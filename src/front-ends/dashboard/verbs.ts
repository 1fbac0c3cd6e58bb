import { z } from 'zod';
import { globalCommand } from '../../engine/commands/command.js';
import { LINK_LIFE_MS, SignIns } from './access.js';

export const dashboard = globalCommand({
  name: 'dashboard',
  summary: 'Print a link that signs a browser in to the dashboard',
  access: 'admin',
  via: ['cli'],
  flags: { revoke: { help: 'first sign every browser out' } },
  input: z.object({ revoke: z.boolean().optional() }),
  run({ store, signInLink }, { revoke }) {
    if (revoke) new SignIns(store.sql).revokeAll();
    const url = signInLink();
    return { text: url, data: { url, expiresAt: Date.now() + LINK_LIFE_MS } };
  },
});
