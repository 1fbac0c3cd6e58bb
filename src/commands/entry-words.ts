import { oneLine, shorten, withoutControls } from '../domain/text.js';
import type { AuditEntry } from '../store/journal.js';

const MAX_CHARACTERS = 160;

/** An entry's own fields on one line, with control characters escaped, so that it is safe in a terminal. */
export function entryInWords({ event }: AuditEntry): string {
  if ('pruned' in event)
    return oneLine(withoutControls(`${event.gist ?? ''} (text removed)`), MAX_CHARACTERS);
  if (event.kind === 'session.state') return `${event.from} → ${event.to}`;
  if (event.kind === 'session.created') return `${event.session.runtime} in ${event.session.repo}`;
  const { kind, ...fields } = event;
  const line = Object.entries(fields)
    .filter(([name]) => name !== 'source' && name !== 'turnId')
    .map(([name, value]) => `${name}=${/^[\w.:-]+$/.test(`${value}`) ? value : JSON.stringify(value)}`)
    .join(' ')
    .replace(/\p{Cc}/gu, '\ufffd');
  return shorten(line, MAX_CHARACTERS);
}
