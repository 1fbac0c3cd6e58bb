import type { ComponentChild, VNode } from 'preact';
import type { SessionDetails, SessionView } from '../../views.js';
import { apiUrl } from '../api.js';
import { Ago, StateBadge, Time, TONES, Words } from '../elements.js';
import { useData } from '../hooks.js';

export function Details({ session }: { session: SessionView }): VNode {
  const { id, usage, parentId } = session;
  const { data } = useData<SessionDetails>(`sessions/${id}/details`, { restMs: 1000 });
  const facts: [string, ComponentChild][] = [
    ['Runtime', session.runtime],
    ['Model', session.model],
    ['Branch', session.branch],
    ['Profile', session.confined ? session.profile : `${session.profile}, unconfined`],
    ['Owner', session.owner],
    ['Guests', session.guests?.join(', ')],
    ['Parent', parentId && <a href={`/sessions/${parentId}`}>{parentId}</a>],
    ['Started', <Ago key="started" at={session.createdAt} />],
    ['Context', usage?.contextPercent !== undefined && `${Math.round(usage.contextPercent)}% used`],
    ['Cost', usage?.costUsd !== undefined && `$${usage.costUsd.toFixed(2)}`],
  ];

  return (
    <aside class="details" aria-label="Details">
      <dl>
        {facts
          .filter(([, value]) => value)
          .map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
      <section class="links">
        {data?.threadUrl && (
          <a href={data.threadUrl} target="_blank" rel="noopener noreferrer">
            Open the Slack thread
          </a>
        )}
        <a href={`/audit?session=${id}`}>Audit trail</a>
        <a download href={apiUrl(`sessions/${id}/transcript`)}>
          Download the transcript
        </a>
        <a
          download
          href={apiUrl(`sessions/${id}/raw`)}
          title="The terminal's own bytes. The download is audited."
        >
          Download raw output (unredacted)
        </a>
      </section>
      {data && data.workers.length > 0 && (
        <section>
          <h2>Workers</h2>
          <ul>
            {data.workers.map((worker) => (
              <li key={worker.id}>
                <a href={`/sessions/${worker.id}`}>
                  {worker.runtime} <span class="id">{worker.id}</span>
                </a>
                <StateBadge session={worker} />
              </li>
            ))}
          </ul>
        </section>
      )}
      <section>
        <h2>Timeline</h2>
        <ol class="timeline">
          {data?.timeline.map(({ seq, at, state, reason }) => (
            <li key={seq}>
              <span>
                <span class={`dot ${TONES[state]}`} /> {state}
              </span>
              <Time at={at} />
              {reason && (
                <p class="muted">
                  <Words text={reason} />
                </p>
              )}
            </li>
          ))}
        </ol>
      </section>
    </aside>
  );
}
