import { isUtf8 } from 'node:buffer';
import { StringDecoder } from 'node:string_decoder';
import { setImmediate } from 'node:timers/promises';
import { HeroError } from '../../domain/errors.js';
import { headOf } from '../../domain/text.js';
import type { Redactor } from '../../policy/redaction.js';

/** This much is redacted between two turns of the event loop, and more while no place to part is found. */
const PIECE_CHARS = 128 * 1024;
const LONGEST_PIECE_CHARS = 4 * PIECE_CHARS;
/** Longer than any secret. */
const MARGIN_CHARS = 16 * 1024;
/** From a place that lies inside a secret to the next one that is tried. A prime keeps out of step with lines. */
const STEP_CHARS = 2039;

/**
 * A file's content with its secrets hidden. Undefined if it holds one that cannot be taken out, as in a binary
 * file. What is compressed or encrypted is not looked into.
 */
export async function redactFile(content: Buffer, redact: Redactor): Promise<Buffer | undefined> {
  const isUtf16 = content[0] === 0xff && content[1] === 0xfe && content.length % 2 === 0;
  // Latin-1 keeps every byte, and secrets are ASCII, so it serves for all the older encodings.
  const encoding = isUtf16 ? 'utf16le' : isUtf8(content) ? 'utf8' : 'latin1';
  let result = content;
  if (isUtf16 || !content.includes(0)) {
    const pieces: Buffer[] = [];
    let isText = true;
    for await (const piece of piecesOf(decoded(content, encoding), redact)) {
      isText &&= !piece.includes('\0');
      pieces.push(Buffer.from(redact(piece), encoding));
    }
    if (isText) result = Buffer.concat(pieces);
    if (!isUtf16) return result;
  }

  // With its zero bytes gone, ASCII in any form of UTF-16 or UTF-32 is plain to see.
  for (const view of [decoded(result, 'latin1'), withoutZeros(result)]) {
    for await (const piece of piecesOf(view, redact)) if (redact(piece) !== piece) return undefined;
  }
  return result;
}

/** Redacts in pieces, and gives way to the event loop between them. */
export async function redactLongText(text: string, redact: Redactor): Promise<string> {
  let result = '';
  for await (const piece of piecesOf([text], redact)) result += redact(piece);
  return result;
}

function* decoded(content: Buffer, encoding: BufferEncoding): Iterable<string> {
  const decoder = new StringDecoder(encoding);
  for (let at = 0; at < content.length; at += PIECE_CHARS)
    yield decoder.write(content.subarray(at, at + PIECE_CHARS));
  yield decoder.end();
}

function* withoutZeros(content: Buffer): Iterable<string> {
  for (const chunk of decoded(content, 'latin1')) yield chunk.replace(/\0+/g, '');
}

/** The text of `chunks` in pieces that never part inside a secret or a character. */
async function* piecesOf(chunks: Iterable<string>, redact: Redactor): AsyncIterable<string> {
  let text = '';
  let end = PIECE_CHARS;
  for (const chunk of chunks) {
    text += chunk;
    await setImmediate();
    while (text.length >= end + 2 * MARGIN_CHARS) {
      const piece = headOf(text, end + text.slice(end, end + MARGIN_CHARS).indexOf('\n') + 1);
      const before = piece.slice(-MARGIN_CHARS);
      const after = text.slice(piece.length, piece.length + MARGIN_CHARS);
      if (redact(before) + redact(after) === redact(before + after)) {
        yield piece;
        text = text.slice(piece.length);
        end = PIECE_CHARS;
      } else if (end < LONGEST_PIECE_CHARS) {
        end += STEP_CHARS;
      } else {
        const why = 'That holds one credential after another for hundreds of kilobytes, so it was not sent.';
        throw new HeroError('invalid_input', `${why} Copy out the part that you need.`);
      }
      await setImmediate();
    }
  }
  yield text;
}
