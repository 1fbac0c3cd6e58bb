import type { VNode } from 'preact';
import type { OverviewView } from '../../views.js';
import { Ago, StateBadge, Words } from '../elements.js';

export function SessionList({ sessions }: Pick<OverviewView, 'sessions'>): VNode {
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
