import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { isLive } from '../../../../domain/session.js';
import type { SessionView } from '../../views.js';
import { Empty, StateBadge, Words } from '../elements.js';
import { useTitle } from '../hooks.js';
import { Composer } from '../session/composer.js';
import { Controls } from '../session/controls.js';
import { Conversation } from '../session/conversation.js';
import { Details } from '../session/details.js';
import { useTranscript } from '../session/use-transcript.js';
import type { PageProps } from './page.js';

const TABS = ['Conversation', 'Terminal', 'Details'] as const;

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
            <p>
              <Words text={error} />
            </p>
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
