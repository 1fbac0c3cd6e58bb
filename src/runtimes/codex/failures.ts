import stripAnsi from 'strip-ansi';
import { z } from 'zod';
import type { TurnError } from './protocol.js';

const RATE_LIMIT = 'Codex is being rate limited. Wait a minute, then reply to go on.';
const USAGE_LIMIT =
  'Codex has reached its usage limit. Reply once it resets, raise the limit, or switch with `!model`.';
const OVERLOAD = 'The model is overloaded. Reply in a few minutes to try again, or switch with `!model`.';
const LOGIN =
  "Codex's login has expired, or its API key is wrong. Run `codex login` on Hero's machine or fix the key, " +
  'then `!stop` and reply to go on.';
const UNREACHABLE =
  "Codex cannot reach its model. Check the network on Hero's machine, then reply to try again.";

/** By Codex's name for the error, or by the HTTP status that it passes on. */
const EXPLANATIONS = new Map<string | number, string>([
  ['rateLimitExceeded', RATE_LIMIT],
  [429, RATE_LIMIT],
  ['usageLimitExceeded', USAGE_LIMIT],
  ['apiKeySpendLimitExceeded', USAGE_LIMIT],
  ['projectSpendLimitExceeded', USAGE_LIMIT],
  ['organizationSpendLimitExceeded', USAGE_LIMIT],
  ['serverOverloaded', OVERLOAD],
  ['internalServerError', OVERLOAD],
  [503, OVERLOAD],
  [529, OVERLOAD],
  ['unauthorized', LOGIN],
  [401, LOGIN],
  ['contextWindowExceeded', 'The conversation no longer fits the model. Use `!compact` or `!clear`.'],
  ['modelNotFound', 'Codex cannot use this model. Choose another with `!model`.'],
  ['httpConnectionFailed', UNREACHABLE],
  ['responseStreamConnectionFailed', UNREACHABLE],
  ['responseStreamDisconnected', UNREACHABLE],
]);

const causeSchema = z.union([
  z.string(),
  z
    .record(z.string(), z.object({ httpStatusCode: z.number().nullish() }))
    .transform((info) => Object.values(info)[0]?.httpStatusCode ?? Object.keys(info)[0]),
]);

/** What happened and the way out, then Codex's own words, which may say when a limit resets. */
export function explainFailure(error: TurnError | null | undefined): string {
  const cause = causeSchema.safeParse(error?.codexErrorInfo).data;
  const explanation = EXPLANATIONS.get(cause ?? '') ?? 'Codex could not finish. Reply to try again.';
  return error ? `${explanation}\nCodex said: ${stripAnsi(error.message)}` : explanation;
}
