import { isUtf8 } from 'node:buffer';
import { setImmediate } from 'node:timers/promises';
import type { Redactor } from '../policy/redaction.js';

/** This much is redacted between two turns of the event loop. */
const PIECE_CHARS = 256 * 1024;
/** Longer than any secret. */
const MARGIN_CHARS = 16 * 1024;

/**
 * A file's content with its secrets hidden. Undefined if it holds one that cannot be taken out, as in a binary
 * file. What is compressed or encrypted is not looked into.
 */
export async function redactFile(content: Buffer, redact: Redactor): Promise<Buffer | undefined> {
  const isUtf16 = content[0] === 0xff && content[1] === 0xfe && content.length % 2 === 0;
  // Latin-1 keeps every byte, and secrets are ASCII, so it serves for all the older encodings.
  const encoding = isUtf16 ? 'utf16le' : isUtf8(content) ? 'utf8' : 'latin1';
  const text = content.toString(encoding);
  const isText = !text.includes('\0');
  const result = isText ? Buffer.from(await redactLongText(text, redact), encoding) : content;
  if (isText && !isUtf16) return result;

  // With its zero bytes gone, ASCII in any form of UTF-16 or UTF-32 is plain to see.
  const raw = result.toString('latin1');
  for (const view of [raw, raw.replaceAll('\0', '')]) {
    if ((await redactLongText(view, redact)) !== view) return undefined;
  }
  return result;
}

/** Redacts in pieces, which never part in the middle of a secret. */
export async function redactLongText(text: string, redact: Redactor): Promise<string> {
  const splitsSecret = (at: number): boolean => {
    const [before, after] = [text.slice(at - MARGIN_CHARS, at), text.slice(at, at + MARGIN_CHARS)];
    return redact(before) + redact(after) !== redact(before + after);
  };

  let result = '';
  let start = 0;
  for (let end = PIECE_CHARS; end < text.length; end += PIECE_CHARS) {
    const cut = end + text.slice(end, end + MARGIN_CHARS).indexOf('\n') + 1;
    if (splitsSecret(cut)) continue;
    result += redact(text.slice(start, cut));
    start = cut;
    await setImmediate();
  }
  return result + redact(text.slice(start));
}
