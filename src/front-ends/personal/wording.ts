import { headOf } from '../../domain/text.js';
import { fromMrkdwn } from '../slack/receive/typed-text.js';
import { escapeText, splitText } from '../slack/render/blocks.js';

export const MARKER = "Sent by an AI agent on this person's behalf";
export const ACKNOWLEDGEMENT = 'Got your message. I will get back to you.';

/** Begins all that Hero writes in the self-DM, where its words and the user's have the same author. */
const NOTE_PREFIX = '[Hero]';

/** Slack splits a text above 4,000 characters, and the later parts would lack the marker or the prefix. */
const PIECE_CHARS = 3500;
const FENCE = '```';

/** About thirty messages. */
export const REPLY_CHARS = 100_000;

/** Mrkdwn that can mention nobody, even where a backend has Slack link bare names. */
export function inert(text: string): string {
  return escapeText(text).replace(/@(?=(?:here|channel|everyone)\b)/gi, '@\u2060');
}

/** As much of an answer as is sent. The dashboard has all of it. Redact first: a cut can hide a credential. */
export function sendable(answer: string): string {
  if (answer.length <= REPLY_CHARS) return answer;
  return `${headOf(answer, REPLY_CHARS)}\n… (the rest is too long to send)`;
}

/** The messages of a direct send. */
export function replyPieces(text: string, disclosure: boolean): string[] {
  return piecesOf(inert(sendable(text))).map((piece) => (disclosure ? `${piece}\n\n_${MARKER}_` : piece));
}

/** The messages of a note in the self-DM. `mrkdwn` is already inert. */
export function notePieces(mrkdwn: string): string[] {
  return piecesOf(mrkdwn).map((piece) => `${NOTE_PREFIX} ${piece}`);
}

/** A code block that spans two pieces is closed in one and opened again in the next. */
function piecesOf(text: string): string[] {
  let inCode = false;
  return splitText(text, PIECE_CHARS).map((piece, index, all) => {
    const opening = inCode ? `${FENCE}\n` : '';
    if (piece.split(FENCE).length % 2 === 0) inCode = !inCode;
    return opening + piece.trimEnd() + (inCode && index < all.length - 1 ? `\n${FENCE}` : '');
  });
}

export function fenced(text: string): string {
  return `${FENCE}\n${text.trimEnd().replaceAll(FENCE, '`\u2060`\u2060`')}\n${FENCE}`;
}

export function bearsMarker(text: string): boolean {
  return essence(text).includes(essence(MARKER));
}

export function isNote(text: string): boolean {
  return text.trimStart().startsWith(NOTE_PREFIX);
}

/** Slack links addresses and renames emoji, and a backend may add a footer. */
export function isCopyOf(sent: string, readBack: string): boolean {
  const [words, found] = [essence(sent), essence(readBack)];
  return words === '' ? found === '' : found.startsWith(words);
}

function essence(mrkdwn: string): string {
  return fromMrkdwn(mrkdwn).replace(/[^\p{L}\p{N}\p{Extended_Pictographic}]/gu, '');
}
