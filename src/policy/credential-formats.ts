/** Where a program or a terminal broke a line: the line end, and the next line's indent or frame. */
export const BREAK = String.raw`(?: {0,3}│?\r?\n[ │]{0,12})`;

/** All or the start of a break, or nothing. */
export const BREAK_BEGUN = String.raw` {0,3}│?\r?(?:\n[ │]{0,12})?`;

/** A token starts no later than its word does, so `task-...` holds no `sk-...`. */
const START = '(?<![A-Za-z0-9])';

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
  npm: fixed('npm_', PLAIN, 36),
  PyPI: atLeast('pypi-AgE', URL_SAFE, 40),
  'Hugging Face': fixed('hf_', PLAIN, 34),
  SendGrid: atLeast('SG\\.(?=[\\w-]{22}\\.)', `${URL_SAFE}.`, 60),
  JWT: atLeast('(?<![_-])eyJ(?=[\\w-]{10,2000}\\.eyJ)', `${URL_SAFE}.`, 40),
};

const formats = Object.values(TOKENS);

export const TOKEN = new RegExp(
  `${START}(?:${formats.map(({ prefix, body }) => prefix + body).join('|')})`,
  'g',
);

const begun = formats.map(({ prefix, alphabet }) => `${prefix}(?:${BREAK}?[${alphabet}]){1,200}`);

/** The beginning of a token, at the very end of a text, or before a line break that may be inside it. */
export const TOKEN_BEGUN = new RegExp(
  `${START}(?:${begun.join('|')}|eyJ[\\w.-]{1,2000}|SG\\.[\\w-]{1,22})${BREAK_BEGUN}$`,
);

/**
 * Secrets known by what stands before them, which group 1 keeps. None of them can hold a shell's punctuation,
 * so hiding one never hides a part of a command that awaits approval.
 */
export const LABELLED = [
  /(:\/\/[\w.%+-]{0,64}:)(?=[\w.%+~=-]{0,200}\d)(?=[\w.%+~=-]{0,200}[A-Za-z])[\w.%+~=-]{8,200}(?=@)/g,
  /(aws_secret_access_key["']? {0,3}[=:] {0,3}["']?)[A-Za-z0-9/+]{40}/gi,
  /(authorization["']?: {0,3}["']?(?:bearer|basic|token) )(?=[\w.+/=-]{0,200}\d)[\w.+/=-]{20,}/gi,
];

/** The beginning of each of those, at the very end of a text. Digits alone after a host are its port. */
export const LABELLED_BEGUN = [
  /(:\/\/[\w.%+-]{0,64}:)(?=[\w.%+~=-]{0,200}[A-Za-z])[\w.%+~=-]{1,200}$/,
  /(aws_secret_access_key["']? {0,3}[=:] {0,3}["']?)[A-Za-z0-9/+]{1,40}$/i,
  /(authorization["']?: {0,3}["']?(?:bearer|basic|token) )[\w.+/=-]{1,200}$/i,
];
