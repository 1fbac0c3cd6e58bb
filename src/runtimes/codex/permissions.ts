import { z } from 'zod';
import { fieldsInWords } from '../kit/plain-words.js';

const paths = z.array(z.string()).nullish();
const entrySchema = z.strictObject({
  access: z.string(),
  path: z.union([
    z.strictObject({ type: z.literal('path'), path: z.string() }).transform(({ path }) => path),
    z
      .strictObject({ type: z.literal('glob_pattern'), pattern: z.string() })
      .transform(({ pattern }) => pattern),
  ]),
});

/** Strict, so that a permission which Hero does not know is never left out. */
const permissionsSchema = z.strictObject({
  network: z.strictObject({ enabled: z.boolean().nullish() }).nullish(),
  fileSystem: z
    .strictObject({ read: paths, write: paths, entries: z.array(entrySchema).nullish() })
    .nullish(),
});

/** The permissions that Codex asks for, one a line. */
export function permissionsInWords(permissions: unknown): string {
  const known = permissionsSchema.safeParse(permissions).data;
  const { read, write, entries } = known?.fileSystem ?? {};
  const lines = [
    ...(known?.network?.enabled ? [{ network: 'on' }] : []),
    ...(read ?? []).map((path) => ({ read: path })),
    ...(write ?? []).map((path) => ({ write: path })),
    ...(entries ?? []).map(({ access, path }) => ({ [access]: path })),
  ].map(fieldsInWords);
  return [...new Set(lines)].join('\n') || fieldsInWords(permissions);
}
