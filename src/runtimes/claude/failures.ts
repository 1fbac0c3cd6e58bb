import stripAnsi from 'strip-ansi';

const SAID_LENGTH = 500;

const LOGIN =
  "Claude Code's login has expired, or its API key was refused. On Hero's machine, run `claude` and `/login`, or fix the key. Then `!stop` this session and send your message again.";
const USAGE_LIMIT =
  "The account's usage limit is reached. Send your message again when it resets, or try another model with `!model`.";
const BILLING = 'The account is out of credit. Add some, then send your message again.';
const RATE_LIMIT = "The model's rate limit was hit. Wait a minute, then send your message again.";
const OVERLOAD =
  'The model is overloaded, or cannot be reached. Send your message again in a moment, or try another model with `!model`.';
const TOO_LONG =
  'The conversation is too long for the model. Use `!compact` or `!clear`, then send your message again.';
const NO_MODEL = 'That model does not exist, or this account cannot use it. Choose another with `!model`.';
const OTHER =
  'The request to the model failed. Send your message again; if it keeps failing, `!clear` starts afresh.';

/** What went wrong and the way out, then Claude Code's own words, which may say when a limit resets. */
export function explainFailure(code: string | undefined, said: string): string {
  const words = stripAnsi(said).trim().slice(0, SAID_LENGTH);
  return words ? `${adviceFor(code, words)}\nClaude Code said: ${words}` : adviceFor(code, words);
}

function adviceFor(code: string | undefined, words: string): string {
  if (code === 'authentication_failed' || code === 'oauth_org_not_allowed') return LOGIN;
  if (code === 'billing_error') return BILLING;
  // A subscription's limit has the same code as a passing one.
  if (/(?<!not your )usage limit|(hit|reached) your .{0,30}limit|out of .{0,20}usage/i.test(words))
    return USAGE_LIMIT;
  if (code === 'rate_limit') return RATE_LIMIT;
  if (code === 'server_error' || code === 'overloaded') return OVERLOAD;
  if (code === 'model_not_found') return NO_MODEL;
  return /prompt is too long/i.test(words) ? TOO_LONG : OTHER;
}
