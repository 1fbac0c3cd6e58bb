import { count, headOf } from '../../domain/text.js';

/** Makes `text` inert where Slack reads mrkdwn: it can then hold no mention and no disguised link. */
export function escapeText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** Pieces of at most `length` that join to `text`, cut after a line if there is one, else after a word. */
export function splitText(text: string, length: number): string[] {
  const pieces: string[] = [];
  for (let at = 0; at < text.length; ) {
    const room = headOf(text.slice(at, at + length + 1), length);
    const fits = at + room.length === text.length;
    const size = fits ? room.length : room.lastIndexOf('\n') + 1 || room.lastIndexOf(' ') + 1 || room.length;
    pieces.push(room.slice(0, size));
    at += size;
  }
  return pieces;
}

export function byteSize(bytes: number): string {
  if (bytes < 1000) return count(bytes, 'byte');
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
