// The CLI talks to the daemon by HTTP over a Unix socket that only its user can open:
// POST /commands/<verb>, with the verb's input as JSON.
import { z } from 'zod';
import { ERROR_CODES } from '../domain/errors.js';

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
