import type { Settings } from '../config/settings.js';
import { BREAK, LABELLED, TOKEN, TOKEN_BEGUN } from './credential-formats.js';
import { hidePrivateKeys } from './private-keys.js';

const HIDDEN = '[redacted]';
/** A shorter value would match ordinary words and numbers. */
const SHORTEST_SECRET = 12;
/** A text that is still being written keeps back this much, or more, of what may become a secret. */
const SHORTEST_BEGINNING = 4;
/** Longer values are matched whole and by their lines, which keeps the pattern small. */
const LONGEST_BREAKABLE = 400;

/** `unfinished`: more may follow, so a secret's mere beginning at the end is left out too. */
export type Redactor = (text: string, unfinished?: boolean) => string;

/** Hides known token formats, private keys, and the exact values given. */
export function createRedactor(values: string[] = []): Redactor {
  const secrets = [
    ...new Set(
      values.flatMap((value) => [value, JSON.stringify(value).slice(1, -1), ...value.split(/\r?\n/)]),
    ),
  ]
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  const exact = secrets.length > 0 ? new RegExp(secrets.map(breakable).join('|'), 'g') : undefined;
  // The start of an address, such as postgres://localhost, is no secret by itself.
  const opaque = secrets.filter((secret) => !/[\s:]/.test(secret));

  return (text, unfinished = false) => {
    let result = hidePrivateKeys(text);
    if (exact) result = result.replace(exact, HIDDEN);
    result = result.replace(TOKEN, HIDDEN);
    for (const pattern of LABELLED) result = result.replace(pattern, `$1${HIDDEN}`);
    result = opaque.reduce(hideCutEnds, result);
    return unfinished ? withoutBeginnings(result, secrets) : result;
  };
}

/** Hero's own secrets, and those that it hands to sessions. */
export function secretValues({
  environment,
  passEnv,
  slack,
}: Pick<Settings, 'environment' | 'passEnv' | 'slack'>): string[] {
  const isSecret = ([name, value]: [string, string]): boolean => {
    if (/(PATH|HOME|DIR|ROOT|FILE|SOCK)$/.test(name) && value.startsWith('/')) return false;
    return (
      passEnv.includes(name) ||
      (/(^|_)(KEY|TOKEN|SECRET|PASSWORD)(_|$)/.test(name) && !/^GIT_CONFIG_/.test(name))
    );
  };
  const values = Object.entries(environment)
    .filter(isSecret)
    .map(([, value]) => value);
  return slack ? [...values, slack.botToken, slack.appToken] : values;
}

function breakable(secret: string): string {
  const characters = [...secret].map((character) => character.replace(/[\\^$.*+?()[\]{}|]/, '\\$&'));
  return characters.join(secret.length > LONGEST_BREAKABLE ? '' : `${BREAK}?`);
}

/** Output comes in batches, and a secret that is wrapped over two lines may lie in two of them. */
function hideCutEnds(text: string, secret: string): string {
  const body = text.trimEnd();
  const begun = overlap(body, secret, SHORTEST_SECRET);
  const head = begun > 0 ? body.slice(0, -begun) + HIDDEN + text.slice(body.length) : text;
  const ended = overlap(secret, head, SHORTEST_SECRET);
  return ended > 0 ? HIDDEN + head.slice(ended) : head;
}

function withoutBeginnings(text: string, secrets: string[]): string {
  const token = TOKEN_BEGUN.exec(text.slice(-2100))?.[0].length ?? 0;
  const kept = Math.max(token, ...secrets.map((secret) => overlap(text, secret, SHORTEST_BEGINNING)));
  return text.slice(0, text.length - kept);
}

/** How much of the end of `first` is the start of `second`; 0 if less than `least`. */
function overlap(first: string, second: string, least: number): number {
  if (second.length < least) return 0;
  const start = second.slice(0, least);
  for (
    let at = first.indexOf(start, first.length - second.length);
    at >= 0;
    at = first.indexOf(start, at + 1)
  ) {
    if (second.startsWith(first.slice(at))) return first.length - at;
  }
  return 0;
}
