import type { Entry, HeroEvent } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
import type { Journal } from '../../engine/journal/journal.js';
import type { TranscriptPage } from './views.js';

const SHOWN: HeroEvent['kind'][] = [
  ...(['input.queued', 'input.held', 'input.dispatched', 'input.accepted'] as const),
  ...(['input.refused', 'input.uncertain', 'prompt.typed', 'output', 'output.skipped'] as const),
  ...(['message', 'step', 'notice', 'turn.ended', 'journal.erased', 'journal.pruned'] as const),
  ...(['request.opened', 'request.answered', 'request.closed', 'files.changed', 'file'] as const),
];

const PAGE_ENTRIES = 300;
const PAGE_CHARACTERS = 300_000;
/** One entry can hold 256 KB, so a page is read a few at a time. */
const READ_ENTRIES = 8;

/** The newest entries between `after` and `before` that fit in a page. */
export function transcriptPage(
  journal: Journal,
  sessionId: SessionId,
  { after, before }: { after?: number; before?: number },
): TranscriptPage {
  const entries: Entry[] = [];
  let characters = 0;
  let earlier: number | undefined;

  for (const entry of newestFirst(journal, sessionId, after, before)) {
    if (entries.length >= PAGE_ENTRIES || characters >= PAGE_CHARACTERS) {
      earlier = entries.at(-1)?.seq;
      break;
    }
    entries.push(entry);
    characters += JSON.stringify(entry.event).length;
  }
  return { entries: [...queuedEarlier(journal, entries), ...entries.reverse()], earlier };
}

/** The `before` of a page that shows entry `seq` and a little of what followed it. */
export function justPast(journal: Journal, sessionId: SessionId, seq: number): number {
  let characters = 0;
  let last = seq;
  for (const entry of journal.read({ sessionId, kinds: SHOWN, after: seq, limit: 2 * READ_ENTRIES })) {
    characters += JSON.stringify(entry.event).length;
    if (characters > PAGE_CHARACTERS / 2) break;
    last = entry.seq;
  }
  return last + 1;
}

function* newestFirst(
  journal: Journal,
  sessionId: SessionId,
  after?: number,
  start?: number,
): Generator<Entry> {
  for (let before = start; ; ) {
    const some = journal.read({
      sessionId,
      kinds: SHOWN,
      after,
      before,
      newestFirst: true,
      limit: READ_ENTRIES,
    });
    yield* some;
    if (some.length < READ_ENTRIES) return;
    before = some.at(-1)?.seq;
  }
}

/** An input is shown where it took effect, and its text may have been queued before the page begins. */
function queuedEarlier(journal: Journal, newest: Entry[]): Entry[] {
  const before = newest.at(-1)?.seq;
  return newest
    .flatMap(({ event, trail }) =>
      event.kind === 'input.dispatched' && trail
        ? journal.read({ trail, kinds: ['input.queued'], before })
        : [],
    )
    .reverse();
}
