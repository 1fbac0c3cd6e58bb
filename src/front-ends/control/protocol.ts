// The CLI talks to the daemon by HTTP over a Unix socket that only its user can open:
// POST /commands/<verb>, with the verb's input as JSON. The MCP bridge posts a `bridgeCall` to /bridge/<verb>.
import { z } from 'zod';
import { ERROR_CODES } from '../../domain/errors.js';

/** What the daemon tells a bridge's identity from. */
const bridgeProof = z.object({
  token: z.string().optional(),
  /** Random, and known to that one process. Outside a session, its identity comes from this. */
  key: z.string().min(32),
  pid: z.int(),
  parentPid: z.int(),
  /** Whether its environment has `HERO_SESSION`. That can take rights away, and never gives any. */
  hasSessionVariable: z.boolean(),
});

export const bridgeCall = z.object({ proof: bridgeProof, input: z.unknown().optional() });

export type BridgeProof = z.output<typeof bridgeProof>;
export type BridgeCall = z.output<typeof bridgeCall>;

export const response = z.union([
  z.object({
    reply: z.object({
      text: z.string(),
      block: z.string().optional(),
      data: z.unknown().optional(),
      file: z.object({ name: z.string(), base64: z.string() }).optional(),
    }),
  }),
  z.object({ error: z.object({ code: z.enum(ERROR_CODES), message: z.string() }) }),
]);
