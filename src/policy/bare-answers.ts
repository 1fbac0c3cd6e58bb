const WORDS = [
  ...[
    'y',
    'yes',
    'yeah',
    'yep',
    'yup',
    'ya',
    'ok',
    'okay',
    'k',
    'sure',
    'fine',
    'lgtm',
    'approve',
    'approved',
  ],
  ...[
    'allow',
    'allowed',
    'allow it',
    'allow for session',
    'accept',
    'confirm',
    'go',
    'go ahead',
    'go for it',
  ],
  ...['do it', 'proceed', 'sounds good', 'looks good', 'n', 'no', 'nope', 'nah', 'deny', 'denied', 'reject'],
  ...['decline', 'cancel', 'dont', 'do not', 'dont do it', 'dont do that'],
];
const POLITENESS = /\b(please|pls|thanks|thank you|thx)\b/g;
const ANSWER = new RegExp(`^(${WORDS.join('|')})( (${WORDS.join('|')})){0,2}$`);
const LONGEST = 60;

/** Whether a reply says yes or no and nothing else, as in "Yes please!", "ok, go ahead" or a thumbs-up. */
export function isBareYesOrNo(text: string): boolean {
  if (text.length > LONGEST) return false;
  const words = text
    .toLowerCase()
    .replace(/[👍👌✅✔]|^\s*\+1\s*$/gu, ' yes ')
    .replace(/[👎❌🚫]/gu, ' no ')
    .replace(/['’]/g, '')
    .replace(POLITENESS, '')
    .match(/[\p{L}\p{N}?]+/gu);
  return ANSWER.test(words?.join(' ') ?? '');
}
