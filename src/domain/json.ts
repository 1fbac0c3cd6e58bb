import type { z } from 'zod';

/** Nothing if the text is not JSON of that shape. */
export function parseJson<Value>(schema: z.ZodType<Value>, text: string | undefined): Value | undefined {
  try {
    return schema.safeParse(JSON.parse(text ?? '')).data;
  } catch {
    return undefined;
  }
}
