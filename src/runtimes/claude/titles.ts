import { z } from 'zod';

const titleSchema = z.union([
  z
    .object({ type: z.literal('ai-title'), aiTitle: z.string().trim().min(1) })
    .transform(({ aiTitle }) => ({ title: aiTitle, isChosen: false })),
  z
    .object({ type: z.literal('custom-title'), customTitle: z.string().trim().min(1) })
    .transform(({ customTitle }) => ({ title: customTitle, isChosen: true })),
]);

/** The title in a record of a transcript. Claude Code goes on writing its own after a `/rename` has chosen one. */
export function titleIn(record: unknown, onlyChosen = false): z.output<typeof titleSchema> | undefined {
  const found = titleSchema.safeParse(record).data;
  return found?.isChosen || !onlyChosen ? found : undefined;
}
