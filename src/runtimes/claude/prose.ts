import { createHash } from 'node:crypto';
import stripAnsi from 'strip-ansi';
import { withoutControls } from '../../domain/text.js';

export const MAX_PROMPT_LENGTH = 100_000;
/** The composer slows as it fills: this many lines take it several seconds. */
export const MAX_PROMPT_LINES = 5000;

/** Put before text that the composer would run. A leading space does not disarm `/clear`. */
const PROSE_PREFIX = 'Message: ';
const WOULD_RUN = /^[!/]|^(exit|quit|:q!?|:wq!?)$/i;

/** A longer paste, or one with more newlines, reaches the model as quoted material, not as the user's words. */
const PASTE_LENGTH = 700;
const PASTE_NEWLINES = 2;

/** A paste that ends a word like this is taken for a dropped image, and swallows the Enter. */
const INSIDE_IMAGE_SUFFIX = /(?<=\.)(?=(?:png|jpe?g|gif|webp)\b)/i;

/**
 * Given invisible characters such as a direction override, the composer drops them and swallows the Enter. The
 * group holds those that it keeps: the joiners of emoji, and of scripts such as Persian.
 */
const INVISIBLE =
  /((?<=\p{Emoji})\ufe0f|(?<=\p{Emoji}\ufe0f?)\u200d|(?<=[\p{L}\p{M}])(?<!\p{ASCII})[\u200c-\u200f])|\p{Default_Ignorable_Code_Point}/gu;

/** A reply as the composer can take it, with nothing that it would act on. Empty if nothing is left. */
export function asProse(reply: string): string {
  const text = withoutControls(stripAnsi(reply).replace(/\r\n?|[\u2028\u2029]/g, '\n'))
    .replace(INVISIBLE, '$1')
    .replace(/^\s*\n/, '')
    .trimEnd();
  return WOULD_RUN.test(text.trimStart()) ? PROSE_PREFIX + text : text;
}

/** Pieces that each pass for typing. The last space keeps a backslash, `:smi` or `@fi` from taking the Enter. */
export function pastesOf(prose: string): string[] {
  const pastes: string[] = [];
  for (const part of `${prose} `.split(INSIDE_IMAGE_SUFFIX)) {
    let [paste, newlines] = ['', 0];
    for (const character of part) {
      if (paste.length >= PASTE_LENGTH || (character === '\n' && newlines === PASTE_NEWLINES)) {
        pastes.push(paste);
        [paste, newlines] = ['', 0];
      }
      // The composer does this too, and then measures the paste.
      paste += character === '\t' ? '    ' : character;
      if (character === '\n') newlines += 1;
    }
    pastes.push(paste);
  }
  return pastes;
}

/** Recognises a prompt again after the composer has changed white space, dropped blanks and escaped tags. */
export function promptDigest(text: string): string {
  const core = text.normalize('NFC').replace(/[\s\\\u2800\ufffc\p{C}\p{Default_Ignorable_Code_Point}]/gu, '');
  return createHash('sha256').update(core).digest('base64url');
}

export function unwrapPastes(prompt: string): string {
  return prompt.replace(/<\/?pasted_content(?: id="[^"]{0,40}")?>\n?/g, '').trim();
}
