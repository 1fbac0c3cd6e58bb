import type { ComponentChild, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { offers } from '../../../../api/describe.js';
import { isLive } from '../../../../domain/session.js';
import { dollars } from '../../../../domain/text.js';
import { situationOf, TONES } from '../../status.js';
import type { SessionDetails, SessionPage, SessionView } from '../../views.js';
import { apiUrl, run, withQuery } from '../api.js';
import { Changes } from '../changes/changes.js';
import { Ago, Empty, Paragraph, Problem, passFocusOn, StateBadge, Time } from '../elements.js';
import { useAction, useData, useTitle } from '../hooks.js';
import { navigate, type PageProps } from '../navigation.js';
import { Person } from '../people.js';
import { Composer } from '../session/composer.js';
import { Conversation } from '../session/conversation.js';
import { outboxOf } from '../session/outbox.js';
import { useTranscript } from '../session/use-transcript.js';
import { useShared } from '../shared-value.js';

const TABS = ['Conversation', 'Changes', 'Terminal', 'Details'] as const;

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
  useTitle(page ? `${page.session.title ?? page.session.repo} ${id}` : id);

  if (!page) {
    return (
      <main id="main" class="page">
        {error && (
          <>
            <h1>Session</h1>
            <Empty title="This session cannot be shown">
              <Paragraph text={error} />
              <a href="/">Back to the sessions</a>
            </Empty>
          </>
        )}
      </main>
    );
  }

  const { session } = page;
  const tab = TABS.find((name) => name.toLowerCase() === query.tab) ?? 'Conversation';
  function show(name: string): void {
    navigate(withQuery(location.pathname, { tab: name === 'Conversation' ? '' : name.toLowerCase() }), {
      replace: true,
    });
  }

  return (
    <main id="main" class="session" data-tab={tab} tabIndex={-1}>
      <OutboxUpkeep {...page} />
      <div class="heading">
        <div class="title">
          <h1 title={session.title}>{session.title ?? session.repo}</h1>
          <p>
            <StateBadge session={session} /> {session.title && session.repo}{' '}
            <span class="id">{session.id}</span>
          </p>
        </div>
        <Controls session={session} />
        <Problem text={error} />
      </div>
      <nav class="tabs" aria-label="Views">
        {TABS.map((name) => (
          <button
            type="button"
            key={name}
            class={name === 'Conversation' && name !== tab && session.needs ? 'waits' : undefined}
            aria-pressed={name === tab}
            onClick={() => show(name)}
          >
            {name}
          </button>
        ))}
      </nav>
      <div class="stage">
        {tab === 'Terminal' && <Terminal session={session} />}
        {tab === 'Changes' && <Changes page={page} turn={Number(query.turn) || undefined} />}
        {(tab === 'Conversation' || tab === 'Details') && (
          <Conversation
            key={`${tab} ${at}`}
            page={page}
            at={at}
            words={query.words}
            loadEarlier={loadEarlier}
          />
        )}
        {tab !== 'Terminal' && <Composer session={session} />}
      </div>
      <Details session={session} />
    </main>
  );
}

/** Tells the outbox what the page learns, whichever tab is open. */
function OutboxUpkeep({ session, entries }: SessionPage): null {
  const outbox = outboxOf(session);
  const { messages } = useShared(outbox.state);
  useEffect(() => outbox.sessionChanged(session), [situationOf(session)]);
  useEffect(() => {
    if (messages.length === 0) return;
    const queued = entries.filter(({ event }) => event.kind === 'input.queued');
    outbox.confirm(new Set(queued.map(({ traceId = '' }) => traceId.replace('dashboard:', ''))));
  }, [entries, messages]);
  return null;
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
  const { busy, error, attempt } = useAction(situationOf(session));
  if (session.endedAt) return null;

  function use(verb: string): void {
    if (verb === 'end' && !confirm(`End ${session.id} for good? It cannot be resumed.`)) return;
    passFocusOn();
    // With its turn named, an interrupt that arrives late leaves the next turn alone.
    const turn = verb === 'interrupt' ? session.turnId : undefined;
    void attempt(() => run(verb, { session: session.id, turn }));
  }

  return (
    <>
      <div class="buttons">
        {CONTROLS.filter(({ verb }) => offers(session, verb)).map(({ verb, label, help }) => (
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
  const { id, usage, parentId, endedAt = Infinity, guests = [] } = session;
  const { data } = useData<SessionDetails>(`sessions/${id}/details`, { restMs: 1000 });
  const facts: [string, ComponentChild][] = [
    ['Runtime', session.runtime],
    ['Model', session.model],
    ['Machine', session.machine && `${session.machine}${session.isOffline ? ' (offline)' : ''}`],
    ['Branch', session.branch],
    ['Profile', session.confined ? session.profile : `${session.profile}, unconfined`],
    [
      'Checkout',
      session.worktree ? 'Its own worktree' : session.sharesCheckout && 'Shared with another session',
    ],
    ['Owner', <Person key="owner" id={session.owner} />],
    [
      'Guests',
      guests.length > 0 &&
        guests.map((guest) => (
          <p key={guest}>
            <Person id={guest} />
          </p>
        )),
    ],
    ['Parent', parentId && <a href={`/sessions/${parentId}`}>{parentId}</a>],
    ['Started', <Ago key="started" at={session.createdAt} />],
    ['Context', usage?.contextPercent !== undefined && `${Math.round(usage.contextPercent)}% used`],
    ['Cost', usage?.costUsd !== undefined && dollars(usage.costUsd)],
  ];

  return (
    <section class="details" aria-label="Details">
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
        {!session.endedAt && <Rename session={session} />}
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
                <span class={`dot ${TONES[state]}`} />{' '}
                {state !== 'closed' ? state : at >= endedAt ? 'ended' : 'stopped'}
              </span>
              <Time at={at} />
              <Paragraph class="muted" text={reason} />
            </li>
          ))}
        </ol>
      </section>
    </section>
  );
}

function Rename({ session: { id, title } }: { session: SessionView }): VNode {
  const { error, attempt } = useAction();
  function rename(): void {
    const text = prompt('The title of this session', title)?.trim();
    if (text) void attempt(() => run('title', { session: id, text }));
  }
  return (
    <>
      <button type="button" class="link" onClick={rename}>
        Change the title
      </button>
      <Problem text={error} />
    </>
  );
}
