import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { EVENT_KINDS } from '../../../../domain/events.js';
import type { AuditPage, AuditRow, ChainStatus } from '../../views.js';
import { api, apiUrl, withQuery } from '../api.js';
import { Ago, Empty, fieldsOf, Problem, submitTo, Time } from '../elements.js';
import { useAction, useData, useTitle } from '../hooks.js';
import { navigate, type PageProps } from '../navigation.js';

const KINDS = [...new Set(EVENT_KINDS.flatMap((kind) => [kind.replace(/\..*/, ''), kind]))].sort();

export function Audit({ query: { before, after, ...filters } }: PageProps): VNode {
  const { since, until, trail } = filters;
  // The fields hold local times to the minute, which only the browser can place.
  const asked = { ...filters, since: since && Date.parse(since), until: until && Date.parse(until) + 59_999 };
  const range = trail ? { order: 'oldest', after } : { before };
  const { data, error } = useData<AuditPage>(withQuery('audit', { ...asked, ...range }), { restMs: 2000 });
  const filtered = Object.keys(filters).length > 0;
  const rows = data?.rows ?? [];
  useTitle('Audit');

  return (
    <main id="main" class="page">
      <div class="heading">
        <h1>{trail ? 'Trail' : 'Audit'}</h1>
        <a class="button" download href={apiUrl(withQuery('audit.csv', asked))}>
          Export CSV
        </a>
      </div>
      {trail ? (
        <p class="muted">
          All that followed from <code>{trail}</code>, in order. <a href="/audit">Show the whole journal</a>
        </p>
      ) : (
        <Chain />
      )}
      <Problem text={error} />
      <section class="card" aria-label="Journal">
        {!trail && <Filters key={JSON.stringify(filters)} given={filters} />}
        {data?.rows.length === 0 && (
          <Empty title="No entry matches">{filtered && <a href="/audit">Clear the filters</a>}</Empty>
        )}
        {rows.length > 0 && (
          <table class="rows audit">
            <thead>
              <tr>
                {['Time', 'Kind', 'Session', 'Actor', 'What', 'Trail'].map((name) => (
                  <th key={name}>{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.map((row) => (
                <Row key={row.seq} row={row} start={data?.startedAt} />
              ))}
            </tbody>
          </table>
        )}
        {(before || after || data?.older || data?.newer) && (
          <div class="pager">
            {(before || after) && (
              <a class="button" href={withQuery('/audit', filters)}>
                {trail ? 'Start' : 'Newest'}
              </a>
            )}
            {data?.newer && (
              <a class="button" href={withQuery('/audit', { ...filters, after: data.newer })}>
                Later
              </a>
            )}
            {data?.older && (
              <a class="button" href={withQuery('/audit', { ...filters, before: data.older })}>
                Older
              </a>
            )}
          </div>
        )}
      </section>
    </main>
  );
}

function Filters({ given }: { given: PageProps['query'] }): VNode {
  return (
    <form
      class="toolbar filters"
      onSubmit={submitTo((form) => navigate(withQuery('/audit', fieldsOf(form))))}
    >
      <label>
        Session <input name="session" defaultValue={given.session} placeholder="Any" />
      </label>
      <label>
        User <input name="user" defaultValue={given.user} placeholder="Any name or id" autocapitalize="off" />
      </label>
      <label>
        Since <input name="since" type="datetime-local" defaultValue={given.since} />
      </label>
      <label>
        Until <input name="until" type="datetime-local" defaultValue={given.until} />
      </label>
      <label>
        Kind
        <select name="kind">
          <option value="">Any</option>
          {KINDS.map((kind) => (
            <option key={kind} selected={kind === given.kind}>
              {kind}
            </option>
          ))}
        </select>
      </label>
      <button type="submit">Filter</button>
    </form>
  );
}

/** When one trail is shown, `start` is the time of its first entry. */
function Row({ row, start }: { row: AuditRow; start?: number }): VNode {
  const { seq, at, kind, sessionId, actor, actorName, words, detail, trail } = row;
  return (
    <tr>
      <td>
        <Time at={at} />
      </td>
      <td class={kind.endsWith('.refused') ? 'kind bad' : 'kind'}>{kind}</td>
      <td>
        {sessionId && (
          <a class="id" href={`/sessions/${sessionId}`}>
            {sessionId}
          </a>
        )}
      </td>
      <td title={`${actor.via}:${actor.id}`}>
        {actor.via}:{actorName ?? actor.id}
      </td>
      <td class="what">
        <details>
          <summary>{words || '…'}</summary>
          <pre>{`Entry ${seq}\n${detail}`}</pre>
        </details>
      </td>
      <td class="trail">
        {start !== undefined && `+${(at - start).toLocaleString()} ms`}
        {start === undefined && trail && <a href={withQuery('/audit', { trail })}>Follow</a>}
      </td>
    </tr>
  );
}

function Chain(): VNode {
  const [status, setStatus] = useState<ChainStatus>();
  const { busy, error, attempt } = useAction();
  const ask = (body?: object): void => void attempt(async () => setStatus(await api('audit/chain', body)));
  useEffect(() => ask(), []);
  if (error) return <Problem text={error} />;
  if (busy || !status) return <p class="callout chain quiet">Checking the hash chain…</p>;
  return (
    <p class={`callout chain ${status.intact ? 'good' : 'bad'}`}>
      <span>
        {status.words} Checked <Ago at={status.checkedAt} />.
      </span>
      <button type="button" onClick={() => ask({})}>
        Verify again
      </button>
    </p>
  );
}
