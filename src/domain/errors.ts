/** Stable codes. Scripts see them in JSON output, so add to them and never rename one. */
export const ERROR_CODES = [
  'invalid_input',
  'invalid_settings',
  'not_allowed',
  'not_found',
  'ambiguous',
  'wrong_state',
  'limit_reached',
  'unsupported',
  'missing_program',
  'unavailable',
  'storage',
  'internal',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** A failure whose message is written for the user, and says what to do next. */
export class HeroError extends Error {
  override readonly name = 'HeroError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system or library error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
