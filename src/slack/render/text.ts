/** Makes `text` inert where Slack reads mrkdwn: it can then hold no mention and no disguised link. */
export function escapeText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

/** At most `length` UTF-16 units from the start, never half of a surrogate pair. */
export function headOf(text: string, length: number): string {
  return text.length <= length ? text : text.slice(0, length).replace(/[\ud800-\udbff]$/, '');
}

/** The same from the end. */
export function tailOf(text: string, length: number): string {
  return text.length <= length ? text : text.slice(text.length - length).replace(/^[\udc00-\udfff]/, '');
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${headOf(text, length - 1)}…`;
}

export function oneLine(text: string, length: number): string {
  return shorten(text.replace(/\s+/g, ' ').trim(), length);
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

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}

export function byteSize(bytes: number): string {
  if (bytes < 1000) return count(bytes, 'byte');
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
