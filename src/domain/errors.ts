// The dashboard's browser code imports this file, so it imports nothing.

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
  // It has not taken effect yet, and still may.
  'pending',
  'storage',
  'internal',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** A `HeroError` as plain data. */
export interface ErrorData {
  code: ErrorCode;
  message: string;
  /** For `ambiguous`: the sessions that could be meant, the most recently used first. */
  choices?: { id: string; label: string }[];
}

/** A failure whose message is written for the user, and says what to do next. */
export class HeroError extends Error {
  override readonly name = 'HeroError';
  readonly choices: ErrorData['choices'];

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions & Pick<ErrorData, 'choices'>,
  ) {
    super(message, options);
    this.choices = options?.choices;
  }

  static from({ code, message, choices }: ErrorData): HeroError {
    return new HeroError(code, message, { choices });
  }

  get data(): ErrorData {
    return { code: this.code, message: this.message, choices: this.choices };
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** `fetch` says only that it failed. The reason, such as a proxy's refusal, is in its innermost cause. */
export function messageWithCause(error: unknown): string {
  let inner = error;
  for (let depth = 0; depth < 5 && inner instanceof Error && inner.cause instanceof Error; depth++)
    inner = inner.cause;
  const [outer, cause] = [messageOf(error), messageOf(inner)];
  return outer.includes(cause) ? outer : `${outer} (${cause})`;
}

/** The `code` of a system or library error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** One result of a health check. Whatever is not `ok` comes with its fix. */
export type Finding = { subject: string; detail: string } & (
  | { level: 'ok' }
  | { level: 'warning' | 'problem'; fix: string }
);
