import type { ComponentChild, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { isLive, takesInput } from '../../../../domain/session.js';
import type { SessionDetails, SessionView } from '../../views.js';
import { apiUrl, run } from '../api.js';
import { Ago, Empty, Paragraph, Problem, StateBadge, Time, TONES } from '../elements.js';
import { useAction, useData, useTitle } from '../hooks.js';
import type { PageProps } from '../navigation.js';
import { Composer } from '../session/composer.js';
import { Conversation } from '../session/conversation.js';
import { useTranscript } from '../session/use-transcript.js';

const TABS = ['Conversation', 'Terminal', 'Details'] as const;

const CONTROLS = [
  { verb: 'interrupt', label: 'Interrupt', help: 'Interrupt what it is doing' },
  { verb: 'pause', label: 'Pause', help: 'Suspend it and hold its input' },
  { verb: 'resume', label: 'Resume', help: 'Let it go on' },
  { verb: 'stop', label: 'Stop', help: 'End its processes. A reply revives it' },
  { verb: 'end', label: 'End', help: 'Close it for good' },
] as const;

export function Session({ id, query }: PageProps): VNode {
  const at = Number(query.at) || undefined;
  const { page, error, loadEarlier } = useTranscript(id.toLowerCase(), at);
  const [tab, setTab] = useState<(typeof TABS)[number]>('Conversation');
  useTitle(page ? `${page.session.needs ? '(1) ' : ''}${page.session.repo} ${id}` : id);

  if (!page) {
    return (
      <main id="main" class="page">
        {error && (
          <Empty title="This session cannot be shown">
            <Paragraph text={error} />
            <a href="/">Back to the sessions</a>
          </Empty>
        )}
      </main>
    );
  }

  const { session } = page;
  return (
    <main id="main" class="session" data-tab={tab}>
      <div class="heading">
        <div class="title">
          <h1>
            {session.repo} <span class="id">{session.id}</span>
          </h1>
          <StateBadge session={session} />
        </div>
        <Controls session={session} />
      </div>
      <nav class="tabs" aria-label="Views">
        {TABS.map((name) => (
          <button type="button" key={name} aria-pressed={name === tab} onClick={() => setTab(name)}>
            {name}
          </button>
        ))}
      </nav>
      <div class="stage">
        {tab === 'Terminal' ? (
          <Terminal session={session} />
        ) : (
          <>
            <Conversation key={at} page={page} at={at} loadEarlier={loadEarlier} />
            <Composer session={session} />
          </>
        )}
      </div>
      <Details session={session} />
    </main>
  );
}

function Terminal({ session }: { session: SessionView }): VNode {
  if (isLive(session.state))
    return <iframe key={session.launchedAt} title="Live terminal" src={`/terminal/${session.id}`} />;
  const why = session.mirror
    ? 'It runs at your own terminal.'
    : 'Resume the session to get its terminal back.';
  return (
    <Empty title="No terminal">
      <p>{session.endedAt ? 'This session has ended.' : why}</p>
    </Empty>
  );
}

function Controls({ session }: { session: SessionView }): VNode | null {
  const { busy, error, attempt } = useAction();
  if (session.endedAt) return null;

  const { state, mirror } = session;
  const offered = {
    interrupt: state === 'running',
    pause: takesInput(state),
    resume: state === 'paused' || (!isLive(state) && !mirror),
    stop: isLive(state),
    end: true,
  };

  function use(verb: string): void {
    if (verb === 'end' && !confirm(`End ${session.id} for good? It cannot be resumed.`)) return;
    void attempt(() => run(verb, { session: session.id }));
  }

  return (
    <>
      <div class="buttons">
        {CONTROLS.filter(({ verb }) => offered[verb]).map(({ verb, label, help }) => (
          <button
            type="button"
            key={verb}
            class={verb === 'end' ? 'danger' : ''}
            title={help}
            disabled={busy}
            onClick={() => use(verb)}
          >
            {label}
          </button>
        ))}
      </div>
      <Problem text={error} />
    </>
  );
}

function Details({ session }: { session: SessionView }): VNode {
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
      <section>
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
              <Paragraph class="muted" text={reason} />
            </li>
          ))}
        </ol>
      </section>
    </aside>
  );
}
