import type { VNode } from 'preact';
import { type ScheduleInfo, scheduleInWords, targetInWords } from '../../../../domain/schedule.js';
import type { Tone } from '../../status.js';
import { run } from '../api.js';
import { Badge, Empty, Problem, Words } from '../elements.js';
import { useAction, useArmed, useData, useTitle } from '../hooks.js';
import { Person } from '../people.js';

const TONES: Record<ScheduleInfo['state'], Tone> = {
  waiting: 'good',
  due: 'warn',
  running: 'good',
  paused: 'bad',
  done: 'quiet',
};

export function Schedules(): VNode {
  const { data, error } = useData<ScheduleInfo[]>('schedules', { restMs: 500 });
  const { busy, error: failure, attempt } = useAction();
  const isArmed = useArmed(data?.map(({ id }) => id) ?? []);
  useTitle('Schedules');
  const button = (label: string, verb: string, id: string): VNode => (
    <button type="button" disabled={busy || !isArmed} onClick={() => attempt(() => run(verb, { id }))}>
      {label}
    </button>
  );
  return (
    <main id="main" class="page">
      <div class="heading">
        <h1>Schedules</h1>
      </div>
      <Problem text={error ?? failure} />
      {data?.length === 0 && (
        <Empty title="No schedules">
          <p>
            <Words text='Send `!schedule "every weekday at 8:30" <prompt>` to a session.' />
          </p>
        </Empty>
      )}
      {data && data.length > 0 && (
        <ul class="card entries">
          {data.map((schedule) => {
            const { id, state, prompt, when, timeZone, target, creator, last } = schedule;
            const session = last?.session ?? ('session' in target ? target.session : undefined);
            const hasFailed = state === 'done' && last?.outcome === 'failed';
            return (
              <li key={id}>
                <div>
                  <p>
                    <Badge tone={hasFailed ? 'bad' : TONES[state]}>{hasFailed ? 'failed' : state}</Badge>{' '}
                    <strong>{prompt}</strong>
                  </p>
                  <p class="muted">
                    <span class="id">{id}</span> · {when} ({timeZone}) · {targetInWords(target)} · by{' '}
                    <Person id={creator.id} />
                  </p>
                  <p>
                    <Words text={scheduleInWords(schedule)} />{' '}
                    {session && <a href={`/sessions/${session}`}>Open its session</a>}
                  </p>
                </div>
                <div class="buttons">
                  {state === 'paused' && button('Resume', 'reschedule', id)}
                  {button('Remove', 'unschedule', id)}
                </div>
              </li>
            );
          })}
        </ul>
      )}
    </main>
  );
}
