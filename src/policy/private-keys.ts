const LABEL = '[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----';
const BEGIN = `-----BEGIN ${LABEL}`;
const END = `-----END ${LABEL}`;
/** Between lines of a key: line ends as they are or as JSON escapes them, and a diff's or a listing's margin. */
const GAP = String.raw`(?:\\[rn]|[\s│]|(?<=\n)[+-]|\d{1,6}(?=[\t→])→?)`;
const HEADER = String.raw`(?:Proc-Type|DEK-Info|Version): [\w,. -]{1,80}`;
/** Only base64 is hidden, so that nothing else can be smuggled past a reader between two such markers. */
const LINES = `(?:${GAP}{0,60}(?:${HEADER}|[A-Za-z0-9+/=]{16,}))+`;
const CLOSE = `(?:(?:${GAP}{1,60}[A-Za-z0-9+/=]{1,15}){0,2}${GAP}{0,60}${END})`;

const KEY = new RegExp(`${BEGIN}${LINES}${CLOSE}?`, 'g');
const REST_OF_KEY = new RegExp(`^(?:${LINES}${CLOSE}?|${CLOSE})`);
const HAS_END = new RegExp(END);
const MARKER = new RegExp(`${BEGIN}|${END}`, 'g');
const ONLY_LINES = new RegExp(`^(?:${LINES})?`);

const HIDDEN_KEY = '[redacted private key]';

export function hidePrivateKeys(text: string): string {
  if (!text.includes('PRIVATE KEY')) return text;
  return hideHeadless(text.replace(KEY, HIDDEN_KEY));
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
  const lines = text.split('\n');
  for (const [end, line] of lines.entries()) {
    if (!HAS_END.test(line)) continue;
    for (let at = end - 1; /^[\s│]*[A-Za-z0-9+/=]+\s*$/.test(lines[at] ?? ''); at--) {
      if (at < end - 1 && (lines[at] ?? '').length < 40) break;
      lines[at] = HIDDEN_KEY;
    }
  }
  return lines.join('\n');
}
