import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Delivery } from '../../../../domain/personal.js';
import { run } from '../api.js';
import { Ago, Badge, Problem, type Tone, Words } from '../elements.js';
import { useAction } from '../hooks.js';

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

function Byline({ delivery }: { delivery: Delivery }): VNode {
  const { sender, scope, channel, channelName, receivedAt, sessionId, status } = delivery;
  const [label, tone] = STATUSES[status];
  return (
    <p class="byline">
      <Badge tone={tone}>{label}</Badge>
      <strong>{scope === 'self' ? 'You' : sender}</strong>
      <span>{scope === 'channel' ? `in #${channelName ?? channel}` : 'in a DM'}</span>
      <Ago at={receivedAt} />
      {sessionId && <a href={`/sessions/${sessionId}`}>{sessionId}</a>}
    </p>
  );
}

export function MessageRow({ delivery }: { delivery: Delivery }): VNode {
  const { text, answer, why } = delivery;
  return (
    <li>
      <Byline delivery={delivery} />
      <p class="verbatim">{text}</p>
      {answer && <p class="verbatim answer">{answer}</p>}
      {why && (
        <p class="muted">
          <Words text={why} />
        </p>
      )}
    </li>
  );
}

export function WaitingReply({ delivery }: { delivery: Delivery }): VNode {
  const { busy, error, attempt } = useAction();
  const [text, setText] = useState(delivery.answer);
  const settle = (choice: object): void =>
    void attempt(() => run('confirm-send', { code: delivery.code, ...choice }));

  return (
    <fieldset class="card start" disabled={busy} aria-label={`Reply to ${delivery.sender}`}>
      <Byline delivery={delivery} />
      <p class="verbatim">{delivery.text}</p>
      <label>
        Your reply
        <textarea rows={4} value={text} onInput={(event) => setText(event.currentTarget.value)} />
      </label>
      <Problem text={error} />
      <div class="buttons">
        <button type="button" class="primary" onClick={() => settle({ send: true, text })}>
          Send
        </button>
        <button type="button" onClick={() => settle({ send: false })}>
          Discard
        </button>
      </div>
    </fieldset>
  );
}
