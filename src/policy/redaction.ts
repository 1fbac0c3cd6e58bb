import type { Settings } from '../config/settings.js';
import { BREAK, BREAK_BEGUN, LABELLED, LABELLED_BEGUN, TOKEN, TOKEN_BEGUN } from './credential-formats.js';
import { hidePrivateKeys } from './private-keys.js';

const HIDDEN = '[redacted]';
/** A shorter value would match ordinary words and numbers. No known format is shorter either. */
const SHORTEST_SECRET = 12;
/** A text that is still being written keeps back this much, or more, of what may become a secret. */
const SHORTEST_BEGINNING = 4;
/** Longer values are matched whole and by their lines, which keeps the pattern small. */
const LONGEST_BREAKABLE = 400;
/** How far from the end of an unfinished text a token can have begun. */
const BEGINNING_CHARS = 2100;

const BREAKS = new RegExp(`${BREAK}|${BREAK_BEGUN}$`, 'g');
/** A word on the line after a token, which may yet turn out to be the rest of it. */
const AFTER_HIDDEN = new RegExp(String.raw`(?<=\[redacted\])${BREAK}[\w./-]{1,200}$`);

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
  const allOpaque = opaque.join('\n');
  const opaqueStarts = new RegExp(
    opaque.map((secret) => literal(secret.slice(0, SHORTEST_SECRET))).join('|'),
  );
  // Two searches, whatever the number of secrets, spare nearly every text the search for each.
  const mayHoldCutEnd = (text: string): boolean =>
    opaqueStarts.test(text) || allOpaque.includes(text.slice(0, SHORTEST_SECRET));

  return (text, unfinished = false) => {
    if (text.length < SHORTEST_SECRET && !unfinished) return text;
    let result = hidePrivateKeys(text, unfinished);
    if (exact) result = result.replace(exact, HIDDEN);
    result = result.replace(TOKEN, HIDDEN);
    for (const pattern of LABELLED) result = result.replace(pattern, `$1${HIDDEN}`);
    if (mayHoldCutEnd(result)) result = opaque.reduce(hideCutEnds, result);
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

function literal(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

function breakable(secret: string): string {
  return [...secret].map(literal).join(secret.length > LONGEST_BREAKABLE ? '' : `${BREAK}?`);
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
  const end = text.slice(-BEGINNING_CHARS);
  const lengths = [TOKEN_BEGUN, AFTER_HIDDEN, ...LABELLED_BEGUN].map((pattern) => {
    const [found = '', label = ''] = pattern.exec(end) ?? [];
    return found.length - label.length;
  });
  for (const secret of secrets) lengths.push(overlap(text, secret, SHORTEST_BEGINNING));
  return text.slice(0, text.length - Math.max(...lengths, wrappedBeginning(end, secrets)));
}

/** How much of the end of `text` is the start of a secret, if line breaks are left out. */
function wrappedBeginning(text: string, secrets: string[]): number {
  const unbroken = text.replace(BREAKS, '');
  let left = Math.max(0, ...secrets.map((secret) => overlap(unbroken, secret, SHORTEST_BEGINNING)));
  let at = text.length;
  // The same characters, counted back through the text that still has its breaks.
  for (let next = unbroken.length - 1; left > 0; at--) {
    if (text[at - 1] !== unbroken[next]) continue;
    next -= 1;
    left -= 1;
  }
  return text.length - at;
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
/** `value` as JSON, with every string in it redacted. */
export function redactedJson(value: unknown, redact: Redactor): string {
  return JSON.stringify(value, (_key, item: unknown) => (typeof item === 'string' ? redact(item) : item));
}
