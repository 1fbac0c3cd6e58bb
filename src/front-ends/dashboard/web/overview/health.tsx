import type { ComponentChildren, VNode } from 'preact';
import { count } from '../../../../domain/text.js';
import type { OverviewView, SlackHealth } from '../../views.js';

const HOUR = new Intl.DateTimeFormat(undefined, { hour: 'numeric' });

export function Health({ overview }: { overview: OverviewView }): VNode {
  const { counts, waitingInputs, slack, activity } = overview;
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
