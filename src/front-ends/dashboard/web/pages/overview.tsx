import type { ComponentChildren, VNode } from 'preact';
import { count } from '../../../../domain/text.js';
import type { OverviewView, SlackHealth } from '../../views.js';
import { withQuery } from '../api.js';
import { Ago, Empty, Problem, StateBadge, Words } from '../elements.js';
import { useData, useTitle } from '../hooks.js';
import { navigate, type PageProps } from '../navigation.js';
import { Person } from '../people.js';
import { useUnsent } from '../unsent.js';
import { StartForm } from './start-form.js';

const PAGE_ROWS = 50;
const HOUR = new Intl.DateTimeFormat(undefined, { hour: 'numeric' });

/** The filter is in the address, so that Back returns to the same list. */
export function Overview({ query }: PageProps): VNode {
  const { filter = '' } = query;
  const archived = query.archived === 'true';
  const limit = Math.max(PAGE_ROWS, Math.floor(Number(query.limit)) || 0);
  const show = (changes: PageProps['query']): void =>
    navigate(withQuery('/', { filter, archived: query.archived, limit: query.limit, ...changes }), {
      replace: true,
    });
  const [starting, setStarting] = useUnsent('starting', false);
  const path = withQuery('overview', { filter, archived: `${archived}`, limit });
  const { data, error } = useData<OverviewView>(path, { restMs: 750 });
  useTitle('Sessions');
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
      {(first || starting) && <StartForm first={first} onStart={() => setStarting(undefined)} />}
      {data && data.waitingReplies > 0 && (
        <p class="callout warn">
          <a href="/personal">{repliesInWords(data.waitingReplies)}</a> for you to send or discard.
        </p>
      )}
      {data && <Health {...data} />}
      {data && <Elsewhere {...data} />}
      {data && !first && (
        <section class="card" aria-label="Sessions">
          <div class="toolbar">
            <input
              type="search"
              aria-label="Filter the sessions"
              placeholder="Title, repo, state, owner…"
              maxLength={200}
              value={filter}
              onInput={(event) => show({ filter: event.currentTarget.value })}
            />
            <label class="check">
              <input
                type="checkbox"
                checked={archived}
                onChange={() => show({ archived: archived ? '' : 'true' })}
              />{' '}
              Archived
            </label>
          </div>
          {data.matching > 0 ? (
            <SessionList sessions={data.sessions} />
          ) : (
            <Empty title={filter ? 'No session matches' : `No ${archived ? 'archived' : 'current'} sessions`}>
              <p>
                {filter
                  ? 'The filter looks at titles, first prompts, ids, repos, branches, runtimes, machines, owners and states.'
                  : 'A session is archived some time after it has ended.'}
              </p>
            </Empty>
          )}
          {data.matching > data.sessions.length && (
            <div class="pager">
              <span class="muted">
                {data.sessions.length} of {data.matching.toLocaleString()}
              </span>
              <button type="button" onClick={() => show({ limit: `${limit + 2 * PAGE_ROWS}` })}>
                Show more
              </button>
            </div>
          )}
        </section>
      )}
    </main>
  );
}

function SessionList({ sessions }: Pick<OverviewView, 'sessions'>): VNode {
  return (
    <table class="rows sessions">
      <thead>
        <tr>
          {['Session', 'State', 'Runtime', 'Owner', 'Last activity', 'Heartbeat'].map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {sessions.map((session) => (
          <tr key={session.id} class={session.needs ? 'needy' : ''}>
            <td class={session.depth > 0 ? 'name worker' : 'name'} style={{ '--depth': session.depth }}>
              <a href={`/sessions/${session.id}`}>
                <strong>{session.title ?? session.topic ?? session.repo}</strong>
              </a>
              <div class="detail">
                {(session.title ?? session.topic) && session.repo} <span class="id">{session.id}</span>
                <Remark text={session.needs ?? session.reason ?? session.branch} />
              </div>
            </td>
            <td class="state">
              <StateBadge session={session} />
            </td>
            <td>
              {session.runtime}
              {session.machine && ` on ${session.machine}`}
              {session.isOffline && ' (offline)'}
            </td>
            <td>
              <Person id={session.owner} />
            </td>
            <td>
              <Ago at={session.activeAt} />
            </td>
            <td class="wide-only">{session.heartbeatAt ? <Ago at={session.heartbeatAt} /> : '–'}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Remark({ text }: { text?: string }): VNode | null {
  return text ? (
    <span class="why">
      {' '}
      · <Words text={text} />
    </span>
  ) : null;
}

function repliesInWords(replies: number): string {
  return replies === 1 ? '1 personal reply waits' : `${replies} personal replies wait`;
}

function Health({ counts, waitingInputs, waitingReplies, slack, activity }: OverviewView): VNode {
  const needy = counts.needy + waitingReplies;
  const sessions = waitingReplies > 0 ? 'Below and in Personal' : 'Listed first below';
  const where = counts.needy > 0 ? sessions : 'In Personal';
  return (
    <section class="tiles" aria-label="Health">
      <Tile name="Need you" value={needy} tone={needy > 0 ? 'warn' : ''}>
        {needy > 0 ? where : 'Nothing is waiting'}
      </Tile>
      <Tile name="Live" value={`${counts.live} of ${counts.limit}`}>
        {waitingInputs > 0 ? `${count(waitingInputs, 'input')} queued` : 'No input queued'}
      </Tile>
      <Slack slack={slack} />
      <Activity hours={activity} />
    </section>
  );
}

function Elsewhere({ schedules, machines }: OverviewView): VNode {
  return (
    <nav class="elsewhere" aria-label="More pages">
      <a href="/schedules">
        {count(schedules.all, 'schedule')}
        {schedules.paused > 0 && `, ${schedules.paused} paused`}
      </a>
      <a href="/usage">Usage and cost</a>
      {machines.all > 0 && (
        <a href="/machines">{`${machines.online} of ${count(machines.all, 'machine')} online`}</a>
      )}
    </nav>
  );
}

function Tile(props: {
  name: string;
  value: string | number;
  tone?: string;
  children: ComponentChildren;
}): VNode {
  return (
    <div class="card tile">
      <h2>{props.name}</h2>
      <p class={`value ${props.tone ?? ''}`}>{props.value}</p>
      <p class="detail">{props.children}</p>
    </div>
  );
}

function Slack({ slack }: { slack?: SlackHealth }): VNode {
  if (!slack) {
    return (
      <Tile name="Slack" value="Not set up" tone="quiet">
        Run <code>hero setup</code>
      </Tile>
    );
  }
  const connected = slack.connection?.level === 'ok';
  const queue =
    slack.waiting > 0
      ? `${count(slack.waiting, 'update')} waiting, up to ${Math.ceil(slack.oldestAgeMs / 1000)} s`
      : 'Nothing to deliver';
  return (
    <Tile name="Slack" value={connected ? 'Connected' : 'Offline'} tone={connected ? '' : 'bad'}>
      {connected ? queue : <a href="/doctor">{slack.waiting > 0 ? queue : 'See why'}</a>}
    </Tile>
  );
}

function Activity({ hours }: { hours: OverviewView['activity'] }): VNode {
  const most = Math.max(1, ...hours.map(({ turns }) => turns));
  const total = hours.reduce((sum, { turns }) => sum + turns, 0);
  return (
    <div class="card tile">
      <h2>Activity</h2>
      <div class="chart" role="img" aria-label="Turns in each of the last 24 hours">
        {hours.map(({ at, turns }) => (
          <span
            key={at}
            class={turns > 0 ? 'some' : ''}
            title={`${HOUR.format(at)}: ${count(turns, 'turn')}`}
            style={{ height: `${(100 * turns) / most}%` }}
          />
        ))}
      </div>
      <p class="detail">{count(total, 'turn')} in 24 hours</p>
    </div>
  );
}
