import type { VNode } from 'preact';
import type { PersonalView } from '../../views.js';
import { Badge, Empty, Problem, Words } from '../elements.js';
import { useData, useTitle } from '../hooks.js';
import { MessageRow, WaitingReply } from '../personal/messages.js';
import { SettingsForm } from '../personal/settings-form.js';
import { RequestCard } from '../session/request-card.js';

const TONES = { problem: 'bad', warning: 'warn', ok: 'good' } as const;

export function Personal(): VNode {
  const { data, error } = useData<PersonalView>('personal', { restMs: 500 });
  useTitle('Personal');
  const health = data?.health;

  return (
    <main id="main" class="page personal">
      <div class="heading">
        <div>
          <h1>Personal</h1>
          <p class="muted">Hero through your own Slack account. All that it sends appears as your words.</p>
        </div>
        {data && <Badge tone={health ? TONES[health.level] : 'quiet'}>{health ? 'on' : 'off'}</Badge>}
      </div>
      <Problem text={error} />
      {health && health.level !== 'ok' && (
        <p class={`callout ${TONES[health.level]}`}>
          <Words text={`${health.detail} ${health.fix}`} />
        </p>
      )}
      {data?.requests.map((open) => (
        <section key={`${open.session} ${open.id}`}>
          <p class="byline">
            Someone else's message led to this, in <a href={`/sessions/${open.session}`}>{open.session}</a>
          </p>
          <RequestCard {...open} />
        </section>
      ))}
      {data?.asking.map((delivery) => (
        <WaitingReply key={delivery.traceId} delivery={delivery} />
      ))}
      {data && <SettingsForm values={data.values} repos={data.repos} isOn={health !== undefined} />}
      {health && data.recent.length === 0 && (
        <Empty title="No messages yet">What people write to you from now on is listed here.</Empty>
      )}
      {data && data.recent.length > 0 && (
        <ul class="card deliveries" aria-label="Messages">
          {data.recent.map((delivery) => (
            <MessageRow key={delivery.traceId} delivery={delivery} />
          ))}
        </ul>
      )}
    </main>
  );
}
