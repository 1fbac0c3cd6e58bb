import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { SearchPage } from '../../views.js';
import { withQuery } from '../api.js';
import { Ago, Empty, Problem } from '../elements.js';
import { useData, useTitle } from '../hooks.js';
import { navigate, type PageProps } from '../navigation.js';

/** The index is always a second behind. Only a longer lag is worth a remark. */
const NOTABLE_LAG_ENTRIES = 500;
const KINDS: Record<string, string> = {
  'input.queued': 'input',
  'prompt.typed': 'input',
  'request.opened': 'request',
  message: 'answer',
  step: 'tool step',
};

/** The words as the text has them, which may differ from the query in accents and endings. One a line. */
function matchedIn(parts: string[]): string {
  return [...new Set(parts.filter((_part, index) => index % 2))].join('\n');
}

export function Search({ query: { q = '', before } }: PageProps): VNode {
  const { data, error } = useData<SearchPage>(withQuery('search', { q, before }), { restMs: 2000 });
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);
  useTitle('Search');

  return (
    <main id="main" class="page">
      <h1>Search</h1>
      <input
        ref={field}
        class="large"
        type="search"
        aria-label="Search the transcripts"
        placeholder="Search every transcript"
        maxLength={500}
        value={q}
        onInput={(event) =>
          navigate(withQuery('/search', { q: event.currentTarget.value }), { replace: true })
        }
      />
      <Problem text={error} />
      {data && data.unread > NOTABLE_LAG_ENTRIES && (
        <p class="callout busy">
          The newest {data.unread.toLocaleString()} journal entries are not searchable yet.
        </p>
      )}
      {data?.matches.length === 0 && (
        <Empty title={q.trim() ? 'Nothing matches' : 'Find what was said in any session'}>
          <p>
            Prompts, answers, tool steps and terminal output are searched for all of your words. Put a phrase
            in quotes.
          </p>
        </Empty>
      )}
      {data && data.matches.length > 0 && (
        <ul class="card matches">
          {data.matches.map(({ position, seq, at, kind, parts, session }) => (
            <li key={position}>
              <a href={withQuery(`/sessions/${session?.id}`, { at: seq, words: matchedIn(parts) })}>
                <span class="byline">
                  <strong>{session?.title ?? session?.repo}</strong> <span class="id">{session?.id}</span>
                  <span>
                    {session?.runtime} · {KINDS[kind] ?? kind} · <Ago at={at} />
                  </span>
                </span>
                <span class="excerpt">
                  {parts.map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}
                </span>
              </a>
            </li>
          ))}
        </ul>
      )}
      {data?.older && (
        <div class="buttons">
          <a class="button" href={withQuery('/search', { q, before: data.older })}>
            Older matches
          </a>
        </div>
      )}
    </main>
  );
}
