import { z } from 'zod';

const about = { subject: z.string(), detail: z.string() };

export const findingSchema = z.union([
  z.object({ level: z.literal('ok'), ...about }),
  z.object({ level: z.enum(['warning', 'problem']), ...about, fix: z.string() }),
]);

/** One result of a health check. Whatever is not `ok` comes with its fix. */
export type Finding = z.output<typeof findingSchema>;
