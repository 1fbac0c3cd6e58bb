import type { Cause } from '../../domain/actor.js';
import { oneLine, withoutControls } from '../../domain/text.js';
import type { SessionRecord } from './record.js';

/** Two lines on a phone. */
export const TITLE_CHARACTERS = 80;

/** A prompt names a session that has no title. The agent's own replaces that, and a person's replaces any. */
export function setTitle(
  record: SessionRecord,
  text: string,
  from: 'prompt' | 'agent' | 'user',
  cause?: Cause,
): void {
  const old = record.session.title;
  if (from === 'prompt' ? old !== undefined : from === 'agent' && record.bookkeeping.titledBy === 'user')
    return;
  // Redacted first: a cut can hide a credential from the redactor.
  const lines = withoutControls(record.store.redact(text)).split('\n');
  const first = lines.find((line) => line.trim() !== '' && !line.startsWith('```'));
  const title = oneLine(first ?? '', TITLE_CHARACTERS);
  if (title === '') return;
  record.store.transaction(() => {
    if (from !== 'prompt') record.updateBookkeeping({ titledBy: from });
    if (title === old) return;
    record.update({ title });
    record.append({ kind: 'session.titled', title }, cause);
  });
}
