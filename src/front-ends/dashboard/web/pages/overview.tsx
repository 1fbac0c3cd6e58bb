import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { OverviewView } from '../../views.js';
import { withQuery } from '../api.js';
import { Empty, Problem } from '../elements.js';
import { useData, useTitle } from '../hooks.js';
import { Health } from '../overview/health.js';
import { SessionList } from '../overview/session-list.js';
import { StartForm } from '../overview/start-form.js';

const PAGE_ROWS = 50;

export function Overview(): VNode {
  const [filter, setFilter] = useState('');
  const [archived, setArchived] = useState(false);
  const [limit, setLimit] = useState(PAGE_ROWS);
  const [starting, setStarting] = useState(false);
  const path = withQuery('overview', { filter, archived: `${archived}`, limit });
  const { data, error } = useData<OverviewView>(path, { restMs: 750 });
  useTitle(data?.counts.needy ? `(${data.counts.needy}) Sessions` : 'Sessions');
  const first = data?.counts.all === 0;

  return (
    <main id="main" class="page">
      <div class="heading">
        <h1>Sessions</h1>
        {data && !first && (
          <button
            type="button"
            class={starting ? '' : 'primary'}
            aria-expanded={starting}
            onClick={() => setStarting(!starting)}
          >
            {starting ? 'Cancel' : 'New session'}
          </button>
        )}
      </div>
      <Problem text={error} />
      {(first || starting) && <StartForm first={first} />}
      {data && <Health overview={data} />}
      {data && !first && (
        <section class="card" aria-label="Sessions">
          <div class="toolbar">
            <input
              type="search"
              aria-label="Filter the sessions"
              placeholder="Repo, state, owner…"
              maxLength={200}
              value={filter}
              onInput={(event) => setFilter(event.currentTarget.value)}
            />
            <label class="check">
              <input type="checkbox" checked={archived} onChange={() => setArchived(!archived)} /> Archived
            </label>
          </div>
          {data.matching > 0 ? (
            <SessionList sessions={data.sessions} />
          ) : (
            <Empty title={filter ? 'No session matches' : `No ${archived ? 'archived' : 'current'} sessions`}>
              <p>
                {filter
                  ? 'The filter looks at ids, repos, branches, runtimes, owners and states.'
                  : 'A session is archived some time after it has ended.'}
              </p>
            </Empty>
          )}
          {data.matching > data.sessions.length && (
            <div class="pager">
              <span class="muted">
                {data.sessions.length} of {data.matching.toLocaleString()}
              </span>
              <button type="button" onClick={() => setLimit(limit + 2 * PAGE_ROWS)}>
                Show more
              </button>
            </div>
          )}
        </section>
      )}
    </main>
  );
}
