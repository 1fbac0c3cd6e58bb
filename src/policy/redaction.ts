import type { Settings } from '../config/settings.js';
import { escapeRegExp } from '../domain/text.js';
import { isDummyLogin, isPlaceholder, isSecretVariable } from './non-secrets.js';

/** Where a program or a terminal broke a line: the line end, and the next line's indent or frame. */
const BREAK = String.raw`(?: {0,3}│?\r?\n[ │]{0,12})`;

/** All or the start of a break, or nothing. */
const BREAK_BEGUN = String.raw` {0,3}│?\r?(?:\n[ │]{0,12})?`;

/** A token starts no later than its word does, so `task-...` holds no `sk-...`. */
const START = '(?<![A-Za-z0-9])';

interface Format {
  prefix: string;
  alphabet: string;
  body: string;
}

const PLAIN = 'A-Za-z0-9';
const URL_SAFE = 'A-Za-z0-9_\\-';

const TOKENS: Record<string, Format> = {
  Slack: atLeast('(?:xox[abeoprs]|xapp)-(?=\\d)', URL_SAFE, 10),
  'Slack webhook': atLeast('hooks\\.slack\\.com/services/', `${PLAIN}/`, 30),
  Anthropic: atLeast('sk-ant-', URL_SAFE, 20),
  'OpenAI project': atLeast('sk-(?:proj|svcacct|admin)-', URL_SAFE, 20),
  OpenAI: atLeast('sk-', PLAIN, 32),
  GitHub: atLeast('gh[pousr]_', PLAIN, 30),
  'GitHub, without digits': fixed('gh[pousr]_', PLAIN, 36),
  'GitHub fine-grained': atLeast('github_pat_', `${PLAIN}_`, 40),
  GitLab: atLeast('glpat-', URL_SAFE, 20),
  AWS: fixed('(?:AKIA|ASIA)', 'A-Z0-9', 16),
  Google: fixed('AIza', URL_SAFE, 35),
  Stripe: atLeast('[sr]k_(?:live|test)_', PLAIN, 16),
  'Hero bridge': fixed('herobridge_', '0-9a-f', 64),
  'Hero ticket': atLeast('heroticket_', URL_SAFE, 100),
  npm: fixed('npm_', PLAIN, 36),
  PyPI: atLeast('pypi-AgE', URL_SAFE, 40),
  'Hugging Face': fixed('hf_', PLAIN, 34),
  SendGrid: atLeast('SG\\.(?=[\\w-]{22}\\.)', `${URL_SAFE}.`, 60),
  JWT: atLeast('(?<![_-])eyJ(?=[\\w-]{10,2000}\\.eyJ)', `${URL_SAFE}.`, 40),
};

const formats = Object.values(TOKENS);

const TOKEN = new RegExp(`${START}(?:${formats.map(({ prefix, body }) => prefix + body).join('|')})`, 'g');

const begun = formats.map(({ prefix, alphabet }) => `${prefix}(?:${BREAK}?[${alphabet}]){1,200}`);

/** The beginning of a token, at the very end of a text, or before a line break that may be inside it. */
const TOKEN_BEGUN = new RegExp(
  `${START}(?:${begun.join('|')}|eyJ[\\w.-]{1,2000}|SG\\.[\\w-]{1,22})${BREAK_BEGUN}$`,
);

/**
 * Secrets known by what stands before them, which group 1 keeps. None of them can hold a shell's punctuation,
 * so hiding one never hides a part of a command that awaits approval.
 */
const LABELLED = [
  /(aws_secret_access_key["']? {0,3}[=:] {0,3}["']?)[A-Za-z0-9/+]{40}/gi,
  /(authorization["']?: {0,3}["']?(?:bearer|basic|token) )(?=[\w.+/=-]{0,200}\d)[\w.+/=-]{20,}/gi,
];

/** The same for a password in an address. The groups are the user, the password and the host. */
const LOGIN =
  /:\/\/([\w.%+-]{0,64}):(?=[\w.%+~=-]{0,200}\d)(?=[\w.%+~=-]{0,200}[A-Za-z])([\w.%+~=-]{8,200})(?=@(\[::1\]|[\w.-]{0,253}))/g;

/** The beginning of each of those, at the very end of a text. Digits alone after a host are its port. */
const LABELLED_BEGUN = [
  /(:\/\/[\w.%+-]{0,64}:)(?=[\w.%+~=-]{0,200}[A-Za-z])[\w.%+~=-]{1,200}$/,
  /(aws_secret_access_key["']? {0,3}[=:] {0,3}["']?)[A-Za-z0-9/+]{1,40}$/i,
  /(authorization["']?: {0,3}["']?(?:bearer|basic|token) )[\w.+/=-]{1,200}$/i,
];

const LABEL = '[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----';
const BEGIN = `-----BEGIN ${LABEL}`;
const END = `-----END ${LABEL}`;
/** Between lines of a key: line ends as they are or as JSON escapes them, and a diff's or a listing's margin. */
const GAP = String.raw`(?:\\[rn]|[\s│]|(?<=\n)[+-]|\d{1,6}(?=[\t→])→?)`;
const HEADER = String.raw`(?:Proc-Type|DEK-Info|Version): [\w,. -]{1,80}`;
/** Only base64 is hidden, so that nothing else can be smuggled past a reader between two such markers. */
const LINES = `(?:${GAP}{0,60}(?:${HEADER}|[A-Za-z0-9+/=]{16,}))+`;
/** A margin is never taken for a short line, or there would be thousands of ways to read the same text. */
const SHORT_LINE = `${GAP}{1,60}(?!${GAP})[A-Za-z0-9+/=]{1,15}`;
const CLOSE = `(?:(?:${SHORT_LINE}){0,2}${GAP}{0,60}${END})`;
/** Where a text that is still being written stops: in a line of the key, or in its last marker. */
const CUT_OFF = String.raw`(?:(?:${SHORT_LINE}){1,2}${GAP}{0,60}(?:\\|-[A-Z0-9 -]{0,60})?$)`;

const UNFINISHED_KEY = new RegExp(`${BEGIN}(?:${LINES}(?:${CLOSE}|${CUT_OFF})?|${CUT_OFF})`, 'g');
const KEY = new RegExp(`${BEGIN}${LINES}${CLOSE}?`, 'g');
const REST_OF_KEY = new RegExp(`^(?:${LINES}${CLOSE}?|${CLOSE})`);
const ENDS = new RegExp(END, 'g');
const MARKER = new RegExp(`${BEGIN}|${END}`, 'g');
const ONLY_LINES = new RegExp(`^(?:${LINES})?`);

const HIDDEN_KEY = '[redacted private key]';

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

/** Hides private keys, the exact values given, and tokens of a known format that are not just examples. */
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
    opaque.map((secret) => escapeRegExp(secret.slice(0, SHORTEST_SECRET))).join('|'),
  );
  // Two searches, whatever the number of secrets, spare nearly every text the search for each.
  const mayHoldCutEnd = (text: string): boolean =>
    opaqueStarts.test(text) || allOpaque.includes(text.slice(0, SHORTEST_SECRET));

  return (text, unfinished = false) => {
    if (text.length < SHORTEST_SECRET && !unfinished) return text;
    let result = hidePrivateKeys(text, unfinished);
    if (exact) result = result.replace(exact, HIDDEN);
    result = hideKnownFormats(result);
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
  const values = Object.entries(environment).flatMap(([name, value]) => [
    ...(isSecretVariable(name, value, passEnv.includes(name)) ? [value] : []),
    ...(/^(https?|all)_proxy$/i.test(name) ? proxyLogin(value) : []),
  ]);
  return slack ? [...values, slack.botToken, slack.appToken] : values;
}

/** The password goes with its user too, which makes most short ones long enough to be hidden. */
function proxyLogin(address: string): string[] {
  const [, user, password] = /^(?:\w+:\/\/)?([^:@/]*):(?!\/\/)(.+)@/.exec(address) ?? [];
  return password ? [`${user}:${password}@`, password] : [];
}

/** `value` as JSON, with every string in it redacted. */
export function redactedJson(value: unknown, redact: Redactor): string {
  return JSON.stringify(value, (_key, item: unknown) => (typeof item === 'string' ? redact(item) : item));
}

function hideKnownFormats(text: string): string {
  const hide = (token: string): string => (isPlaceholder(token) ? token : HIDDEN);
  let result = text.replace(TOKEN, hide);
  result = result.replace(LOGIN, (login, user: string, password: string, host: string) =>
    isDummyLogin(user, password, host) ? login : `://${user}:${HIDDEN}`,
  );
  for (const pattern of LABELLED)
    result = result.replace(pattern, (found, label: string) => label + hide(found.slice(label.length)));
  return result;
}

function hidePrivateKeys(text: string, unfinished: boolean): string {
  if (!text.includes('PRIVATE KEY')) return text;
  return hideHeadless(text.replace(unfinished ? UNFINISHED_KEY : KEY, HIDDEN_KEY));
}

/** For a text that goes on with a key which an earlier text began. */
export function hideRestOfKey(text: string): string {
  return `\n${text}`.replace(REST_OF_KEY, `\n${HIDDEN_KEY}`).slice(1);
}

/** Whether a key is unfinished at the end of `text`, given whether one was at its start. */
export function endsInsideKey(text: string, startsInside: boolean): boolean {
  const marker = [...text.matchAll(MARKER)].at(-1);
  if (marker ? marker[0].includes('END') : !startsInside) return false;
  const rest = marker ? text.slice(marker.index + marker[0].length) : text;
  return rest.replace(ONLY_LINES, '').trim().length < 16;
}

/** A screen, or `tail`, can show a key's end without its beginning. */
function hideHeadless(text: string): string {
  let result = '';
  let from = 0;
  let lineEnd = 0;
  for (const { index } of text.matchAll(ENDS)) {
    if (index < lineEnd) continue;
    lineEnd = text.indexOf('\n', index) + 1 || text.length;
    const end = text.lastIndexOf('\n', index) + 1;
    const { start, lines } = keyLinesBefore(text, end);
    if (lines === 0) continue;
    result += text.slice(from, start) + `${HIDDEN_KEY}\n`.repeat(lines);
    from = end;
  }
  return result + text.slice(from);
}

/** The lines of base64 above the line that starts at `end`. Only the last of them may be short. */
function keyLinesBefore(text: string, end: number): { start: number; lines: number } {
  let start = end;
  let lines = 0;
  while (start > 1) {
    const above = text.lastIndexOf('\n', start - 2) + 1;
    const line = text.slice(above, start - 1);
    if (!/^[\s│]*[A-Za-z0-9+/=]+\s*$/.test(line) || (lines > 0 && line.length < 40)) break;
    start = above;
    lines += 1;
  }
  return { start, lines };
}

function breakable(secret: string): string {
  return [...secret].map(escapeRegExp).join(secret.length > LONGEST_BREAKABLE ? '' : `${BREAK}?`);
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

/** A token of a known length. It may be broken anywhere. */
function fixed(prefix: string, alphabet: string, length: number): Format {
  return { prefix, alphabet, body: `(?:${BREAK}?[${alphabet}]){${length}}(?![${alphabet}])` };
}

/**
 * A token of at least some length, with a digit in it, which names and placeholders seldom have. After a line
 * break it goes on only if the whole next word looks random too.
 */
function atLeast(prefix: string, alphabet: string, length: number): Format {
  const run = `[${alphabet}]`;
  const random = `(?=${run}{0,200}\\d)(?=${run}{0,200}[A-Za-z])${run}{8,}(?![^\\s"',;)])`;
  // A second prefix counts as a digit. Searching past it would read a text of nothing but prefixes 30 times over.
  const hasDigit = `(?=(?:${BREAK}?${run}){0,200}?(?:\\d|${BREAK}?${START}${prefix}))`;
  return { prefix, alphabet, body: `${hasDigit}(?:${BREAK}?${run}){${length}}${run}*(?:${BREAK}${random})*` };
}
