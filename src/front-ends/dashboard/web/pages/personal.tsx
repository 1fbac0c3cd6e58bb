import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type Delivery, RESPONSE_MODES } from '../../../../domain/personal.js';
import type { Tone } from '../../status.js';
import type { PersonalValues, PersonalView } from '../../views.js';
import { run } from '../api.js';
import {
  Ago,
  Badge,
  Empty,
  FINDING_TONES,
  options,
  Paragraph,
  Problem,
  passFocusOn,
  submitTo,
} from '../elements.js';
import { useAction, useArmed, useData, useTitle } from '../hooks.js';
import { Person, useName } from '../people.js';
import { RequestCard } from '../session/request-card.js';
import { useUnsent } from '../unsent.js';
import { refresh } from '../updates.js';

const STATUSES: Record<Delivery['status'], [label: string, tone: Tone]> = {
  waiting: ['waiting', 'busy'],
  running: ['running', 'busy'],
  answered: ['in grace period', 'busy'],
  asking: ['needs you', 'warn'],
  sending: ['sending', 'busy'],
  done: ['done', 'good'],
  observed: ['observed', 'quiet'],
  ignored: ['ignored', 'quiet'],
  drafted: ['drafted', 'good'],
  sent: ['sent', 'good'],
  yielded: ['yielded', 'quiet'],
  declined: ['discarded', 'quiet'],
  failed: ['failed', 'bad'],
};

export function Personal(): VNode {
  const { data, error } = useData<PersonalView>('personal', { restMs: 500 });
  useTitle('Personal');
  const health = data?.health;
  const armed = useArmed([
    ...(data?.requests ?? []).map(({ id }) => id),
    ...(data?.asking ?? []).map(({ traceId }) => traceId),
  ]);

  return (
    <main id="main" class="page personal" tabIndex={-1}>
      <div class="heading">
        <div>
          <h1>Personal</h1>
          <p class="muted">Hero through your own Slack account. All that it sends appears as your words.</p>
        </div>
        {data && <Badge tone={health ? FINDING_TONES[health.level] : 'quiet'}>{health ? 'on' : 'off'}</Badge>}
      </div>
      <Problem text={error} />
      {health && health.level !== 'ok' && (
        <Paragraph class={`callout ${FINDING_TONES[health.level]}`} text={`${health.detail} ${health.fix}`} />
      )}
      {data && health && <InForce values={data.values} />}
      {data?.requests.map((open) => (
        <section key={`${open.session} ${open.id}`}>
          <p class="byline">
            Someone else's message led to this, in <a href={`/sessions/${open.session}`}>{open.session}</a>
          </p>
          <RequestCard {...open} armed={armed} />
        </section>
      ))}
      {data?.asking.map((delivery) => (
        <WaitingReply key={delivery.traceId} delivery={delivery} armed={armed} isOn={!!health} />
      ))}
      {data && <SettingsForm {...data} />}
      {health && data.recent.length === 0 && (
        <Empty title="No messages yet">What people write to you from now on is listed here.</Empty>
      )}
      {data && data.recent.length > 0 && (
        <ul class="card deliveries" aria-label="Messages">
          {data.recent.map((delivery) => (
            <li key={delivery.traceId}>
              <Byline {...delivery} />
              <p class="verbatim">{delivery.text}</p>
              {delivery.answer && <p class="verbatim answer">{delivery.answer}</p>}
              <Paragraph class="muted" text={delivery.why} />
            </li>
          ))}
        </ul>
      )}
    </main>
  );
}

function Byline({ sender, scope, channel, channelName, receivedAt, sessionId, status }: Delivery): VNode {
  const [label, tone] = STATUSES[status];
  return (
    <p class="byline">
      <Badge tone={tone}>{label}</Badge>
      <strong>{scope === 'self' ? 'You' : <Person id={sender} />}</strong>
      <span>{scope === 'channel' ? `in #${channelName ?? channel}` : 'in a DM'}</span>
      <Ago at={receivedAt} />
      {sessionId && <a href={`/sessions/${sessionId}`}>{sessionId}</a>}
    </p>
  );
}

/** The mode that each kind of message gets, as the daemon has it now. */
function InForce({ values }: { values: PersonalValues }): VNode {
  const { response_mode, dm_response_mode, channel_response_mode, trigger, channels } = values;
  const watchesChannels = trigger === 'all' && `${channels}` !== '';
  return (
    <p class="callout quiet in-force">
      In force: direct messages get <strong>{dm_response_mode || response_mode}</strong>, and channels{' '}
      {watchesChannels ? (
        <>
          get <strong>{channel_response_mode || response_mode}</strong>
        </>
      ) : (
        'are not watched'
      )}
      . A message that came before a change keeps the more careful of the two modes.
    </p>
  );
}

function WaitingReply({
  delivery,
  armed,
  isOn,
}: {
  delivery: Delivery;
  armed: boolean;
  isOn: boolean;
}): VNode {
  const { busy, error, attempt } = useAction(`${isOn}`);
  const [text, setText] = useUnsent(`reply ${delivery.traceId}`, delivery.answer ?? '');
  const [isSettled, setSettled] = useState(false);
  const sender = useName(delivery.sender);
  const disabled = busy || !armed || isSettled;

  function settle(choice: object): void {
    passFocusOn();
    void attempt(async () => {
      await run('confirm-send', { code: delivery.code, ...choice });
      setSettled(true);
      refresh();
    });
  }

  return (
    <fieldset class="card start" aria-label={`Reply to ${sender}`}>
      <Byline {...delivery} />
      <p class="verbatim">{delivery.text}</p>
      <label>
        Your reply
        <textarea
          rows={4}
          value={text}
          readOnly={busy || isSettled}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <Problem text={error} />
      <div class="buttons">
        {isOn && (
          <button
            type="button"
            class="primary"
            disabled={disabled || text.trim() === ''}
            onClick={() => settle({ send: true, text })}
          >
            Send
          </button>
        )}
        <button type="button" disabled={disabled} onClick={() => settle({ send: false })}>
          Discard
        </button>
        {!isOn && <span class="muted">The channel is off. Turn it on below to send this.</span>}
      </div>
    </fieldset>
  );
}

/** Only the keys that were touched are saved, so the others keep their spelling and any edit made meanwhile. */
function SettingsForm({ values, repos, health }: PersonalView): VNode {
  const isOn = health !== undefined;
  const { busy, error, attempt } = useAction();
  const [edits, setEdits] = useUnsent<Record<string, string | boolean>>(
    'personal settings',
    {},
    { inMemory: true },
  );
  const [saved, setSaved] = useState<string>();
  const isEdited = Object.keys(edits).length > 0;

  function edit(key: string, value: string | boolean): void {
    setSaved(undefined);
    setEdits({ ...edits, [key]: value });
  }

  function save(): void {
    const typed = Object.entries(edits).map(([key, value]) => [key, asSetting(value, values[key])]);
    const changes = { ...(!isOn && { mcp_command: values.mcp_command }), ...Object.fromEntries(typed) };
    // The verb answers once the change is in force.
    void attempt(async () => {
      setSaved((await run('personal-settings', { changes })).text);
      setEdits(undefined);
      refresh();
    });
  }

  const shown = (key: string): string => [edits[key] ?? values[key]].flat().join(', ');
  const overridden = Object.entries({
    dm_response_mode: 'to direct messages',
    channel_response_mode: 'to channels',
  })
    .filter(([key]) => shown(key) !== '' && shown(key) !== shown('response_mode'))
    .map(([, where]) => where);
  const input = (key: string, label: string, type: 'text' | 'number' = 'text'): VNode => (
    <label>
      {label}
      <input
        inputMode={type === 'number' ? 'decimal' : 'text'}
        value={shown(key)}
        autocomplete="off"
        readOnly={busy}
        onInput={(event) => edit(key, event.currentTarget.value)}
      />
    </label>
  );
  const select = (key: string, label: string, choices: readonly string[], none?: string): VNode => (
    <label>
      {label}
      <select
        name={key}
        disabled={busy}
        value={shown(key)}
        onChange={(event) => edit(key, event.currentTarget.value)}
      >
        {none && <option value="">{none}</option>}
        {options(choices)}
      </select>
    </label>
  );

  return (
    <form class="card start" aria-label="Settings" onSubmit={submitTo(save)}>
      <h2>Settings</h2>
      <div class="fields">
        {select('response_mode', 'Response mode', RESPONSE_MODES)}
        {select('dm_response_mode', 'In direct messages', RESPONSE_MODES, 'The same')}
        {select('channel_response_mode', 'In channels', RESPONSE_MODES, 'The same')}
        {select('repo', 'Repo', repos, 'Not set')}
        {select('trigger', 'Trigger', ['dm', 'all'])}
        {input('channels', 'Channels, for the trigger all')}
        {input('poll_interval_secs', 'Seconds between polls', 'number')}
        {input('grace_secs', 'Seconds before a direct send', 'number')}
      </div>
      {overridden.length > 0 && (
        <p class="callout warn">
          The response mode does not apply {overridden.join(' or ')}: they have a mode of their own.
        </p>
      )}
      {input('mcp_command', 'Backend command. Hero runs it on this machine, outside any sandbox')}
      <label class="check">
        <input
          type="checkbox"
          checked={shown('disclosure') === 'true'}
          onChange={(event) => edit('disclosure', event.currentTarget.checked)}
        />
        Say in each direct send that an agent sent it
      </label>
      <Problem text={error} />
      <div class="buttons">
        <button type="submit" class="primary" disabled={busy || (isOn && !isEdited)}>
          {isOn ? 'Save' : 'Turn on'}
        </button>
        <span class="muted" role="status">
          {isEdited ? 'Not saved yet.' : saved}
        </span>
      </div>
    </form>
  );
}

/** An empty field removes its key. What is no number stays text, for the server to refuse in words. */
function asSetting(typed: string | boolean, like: unknown): unknown {
  if (typeof typed === 'boolean') return typed;
  if (Array.isArray(like)) return typed.split(/[\s,]+/).filter(Boolean);
  if (typed.trim() === '') return null;
  return typeof like === 'number' && Number.isFinite(Number(typed)) ? Number(typed) : typed.trim();
}
