import type { LinkedEntry } from '../../api/conversation.js';
import type { Engine } from '../../api/engine.js';
import type { HeroEvent } from '../../domain/events.js';
import type { SessionId } from '../../domain/session.js';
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
export async function transcriptPage(
  engine: Engine,
  sessionId: SessionId,
  { after, before }: { after?: number; before?: number },
): Promise<TranscriptPage> {
  const entries: TranscriptPage['entries'] = [];
  let characters = 0;
  let earlier: number | undefined;

  for await (const entry of newestFirst(engine, sessionId, after, before)) {
    if (entries.length >= PAGE_ENTRIES || characters >= PAGE_CHARACTERS) {
      earlier = entries.at(-1)?.seq;
      break;
    }
    entries.push({ ...entry, trail: entry.traceId });
    characters += JSON.stringify(entry).length;
  }
  return { entries: entries.reverse(), earlier };
}

/** The `before` of a page that shows entry `seq` and a little of what followed it. */
export async function justPast(engine: Engine, sessionId: SessionId, seq: number): Promise<number> {
  let characters = 0;
  let last = seq;
  for (const entry of await engine.read('entries', {
    sessionId,
    kinds: SHOWN,
    after: seq,
    limit: 2 * READ_ENTRIES,
  })) {
    characters += JSON.stringify(entry).length;
    if (characters > PAGE_CHARACTERS / 2) break;
    last = entry.seq;
  }
  return last + 1;
}

async function* newestFirst(
  engine: Engine,
  sessionId: SessionId,
  after?: number,
  start?: number,
): AsyncGenerator<LinkedEntry> {
  for (let before = start; ; ) {
    const some = await engine.read('entries', {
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
