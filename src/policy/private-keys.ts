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

export function hidePrivateKeys(text: string, unfinished: boolean): string {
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
