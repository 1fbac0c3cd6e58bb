import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { PROFILES } from '../../../../domain/session.js';
import { count } from '../../../../domain/text.js';
import type { OverviewView, SlackHealth, StartChoices } from '../../views.js';
import { run, withQuery } from '../api.js';
import { Ago, Empty, fieldsOf, options, Problem, StateBadge, submitTo, Words } from '../elements.js';
import { useAction, useData, useTitle } from '../hooks.js';
import { navigate } from '../navigation.js';

const PAGE_ROWS = 50;
const HOUR = new Intl.DateTimeFormat(undefined, { hour: 'numeric' });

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
      {data && <Health {...data} />}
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
                <strong>{session.repo}</strong> <span class="id">{session.id}</span>
              </a>
              <div class="detail">
                {session.needs ? (
                  <Words text={session.needs} />
                ) : (
                  (session.topic ?? session.reason ?? session.branch)
                )}
              </div>
            </td>
            <td class="state">
              <StateBadge session={session} />
            </td>
            <td>{session.runtime}</td>
            <td>{session.owner}</td>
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

function Health({ counts, waitingInputs, slack, activity }: OverviewView): VNode {
  return (
    <section class="tiles" aria-label="Health">
      <Tile name="Need you" value={counts.needy} tone={counts.needy > 0 ? 'warn' : ''}>
        {counts.needy > 0 ? 'Listed first below' : 'Nothing is waiting'}
      </Tile>
      <Tile name="Live" value={`${counts.live} of ${counts.limit}`}>
        {waitingInputs > 0 ? `${count(waitingInputs, 'input')} queued` : 'No input queued'}
      </Tile>
      <Slack slack={slack} />
      <Activity hours={activity} />
    </section>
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

function StartForm({ first }: { first: boolean }): VNode {
  const { data, error: loadError } = useData<StartChoices>('choices');
  const { busy, error, attempt } = useAction();
  const [chosen, choose] = useState<{ repo?: string; runtime?: string }>({});
  const firstField = useRef<HTMLSelectElement>(null);
  useEffect(() => firstField.current?.focus(), [data]);
  if (!data) return <Problem text={loadError} />;

  const repo = data.repos.find(({ name }) => name === chosen.repo) ?? data.repos[0];
  const runtime = data.runtimes.find(({ name }) => name === (chosen.runtime ?? repo?.runtime));
  const isAgent = runtime?.reads === 'prose';

  function start(form: HTMLFormElement): void {
    const { worktree, ...fields } = fieldsOf(form);
    const input = { ...fields, worktree: worktree !== undefined };
    void attempt(async (key) => {
      const reply = await run<{ id: string }>('start', input, key);
      navigate(`/sessions/${reply.data.id}`);
    }, JSON.stringify(input));
  }

  return (
    <form class="card start" aria-label="Start a session" onSubmit={submitTo(start)}>
      <div>
        <h2>{first ? 'Start your first session' : 'Start a session'}</h2>
        <p class="muted">
          It runs in tmux on this machine, and goes on when you close this page or restart Hero.
        </p>
      </div>
      <div class="fields">
        <label>
          Runtime
          <select
            name="runtime"
            ref={firstField}
            value={runtime?.name}
            onChange={(event) => choose({ ...chosen, runtime: event.currentTarget.value })}
          >
            {options(data.runtimes.map(({ name }) => name))}
          </select>
        </label>
        <label>
          Repo
          <select
            name="repo"
            value={repo?.name}
            onChange={(event) => choose({ ...chosen, repo: event.currentTarget.value })}
          >
            {options(data.repos.map(({ name }) => name))}
          </select>
        </label>
        <label>
          Profile
          <select name="profile">
            <option value="">Repo's default</option>
            {options(PROFILES)}
          </select>
        </label>
        <label>
          Model
          <input
            name="model"
            disabled={!isAgent}
            placeholder={isAgent ? 'Default' : 'None'}
            autocomplete="off"
          />
        </label>
        <label>
          From branch
          <input name="branch" placeholder="None" autocomplete="off" autocapitalize="off" />
        </label>
        <label>
          From pull request
          <input name="pr" placeholder="None" autocomplete="off" inputMode="numeric" />
        </label>
      </div>
      <label>
        {isAgent ? 'First prompt' : 'First command'} (optional)
        <textarea
          name="prompt"
          rows={2}
          placeholder={isAgent ? 'Explain how this repo is laid out' : 'git status'}
        />
      </label>
      <Problem text={error} />
      <div class="buttons">
        <button type="submit" class="primary" disabled={busy}>
          Start session
        </button>
        <label class="check">
          <input key={repo?.name} type="checkbox" name="worktree" defaultChecked={repo?.worktree} /> In its
          own worktree
        </label>
      </div>
    </form>
  );
}
