import { useEffect, useState } from 'preact/hooks';
import type { LinkedEntry } from '../../../../api/conversation.js';
import { messageOf } from '../../../../domain/errors.js';
import type { SessionPage } from '../../views.js';
import { api, Unreachable, withQuery } from '../api.js';
import { follow } from '../updates.js';

/** A page that has grown past either starts again from the newest entries. */
const MAX_GROWTH = { entries: 3000, characters: 2_000_000 };

/** `pageStarts` are the entries at which pages began, before earlier ones were loaded. */
export type Transcript = SessionPage & { pageStarts?: number[] };

/** A session's newest entries, kept current; or, with `at`, those around one entry. */
export function useTranscript(id: string, at: number | undefined) {
  const [page, setPage] = useState<Transcript>();
  const [error, setError] = useState<string>();
  const path = `sessions/${encodeURIComponent(id)}`;

  useEffect(() => {
    let current = true;
    let after: number | undefined;
    let grown = { entries: 0, characters: 0 };

    async function load(): Promise<void> {
      if (grown.entries > MAX_GROWTH.entries || grown.characters > MAX_GROWTH.characters) after = undefined;
      try {
        const next = await api<SessionPage>(withQuery(path, { after, at }));
        if (!current) return;
        // With `earlier`, more has happened than one page holds, and what is shown no longer joins on.
        const joins = after !== undefined && next.earlier === undefined;
        grown = {
          entries: joins ? grown.entries + next.entries.length : 0,
          characters: joins ? grown.characters + JSON.stringify(next.entries).length : 0,
        };
        after = next.seq;
        setError(undefined);
        setPage((old) =>
          old && joins
            ? {
                ...next,
                pageStarts: old.pageStarts,
                earlier: old.earlier,
                entries: joined(old.entries, next.entries),
              }
            : next,
        );
      } catch (failure) {
        if (current && !(failure instanceof Unreachable)) setError(messageOf(failure));
      }
    }

    const stop = follow(load, { session: id, restMs: 100 });
    return () => {
      current = false;
      stop();
    };
  }, [id, at]);

  async function loadEarlier(): Promise<void> {
    const before = page?.earlier;
    const { entries, earlier } = await api<SessionPage>(withQuery(path, { before }));
    setPage((old) =>
      before && old?.earlier === before
        ? {
            ...old,
            earlier,
            pageStarts: [before, ...(old.pageStarts ?? [])],
            entries: joined(entries, old.entries),
          }
        : old,
    );
  }

  return { page, error, loadEarlier };
}

/** In order, each once, and without those that were erased since. */
function joined(older: LinkedEntry[], newer: LinkedEntry[]): LinkedEntry[] {
  if (newer.length === 0) return older;
  const all = new Map([...older, ...newer].map((entry) => [entry.seq, entry]));
  for (const { event } of newer) {
    if (event.kind !== 'journal.erased') continue;
    for (const { seq, queued } of all.values()) if (event.seqs.includes(queued?.seq ?? seq)) all.delete(seq);
  }
  return [...all.values()].sort((a, b) => a.seq - b.seq);
}
