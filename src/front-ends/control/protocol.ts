// HTTP over a Unix socket that only the daemon's user can open. Whoever reaches it is an admin.
//
//   POST /commands/<verb>    the verb's input, run as the local user
//   POST /bridge/<verb>      a `BridgeCall`, run with the rights of that bridge
//   POST /engine/<method>    the arguments of an `Engine` method, as an array
//   GET  /engine/open?<Stream as JSON>, with `Upgrade`: the connection becomes the stream
//
// Bodies are JSON. A failure has status 400 and the body `{ error }`.

import { z } from 'zod';

/** Room for a message's files, in base64. */
export const MAX_ENGINE_BODY_BYTES = 48 * 1024 * 1024;

export const bridgeCall = z.object({
  proof: z.object({
    token: z.string().optional(),
    key: z.string().min(32),
    pid: z.int(),
    parentPid: z.int(),
    hasSessionVariable: z.boolean(),
  }),
  input: z.unknown().optional(),
});

export type BridgeCall = z.output<typeof bridgeCall>;
