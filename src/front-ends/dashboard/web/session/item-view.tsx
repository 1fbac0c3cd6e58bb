import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { count } from '../../../../domain/text.js';
import { withQuery } from '../api.js';
import { nameOf, Time, Words } from '../elements.js';
import { Markdown } from '../markdown.js';
import type { Item, ItemOf } from './items.js';
import { RequestBody, titleOf } from './request-body.js';

const SHOWN_LINES = 200;
const NOTICES = { info: 'aside', warning: 'callout warn', error: 'callout bad' };
const STEP_TONES = { running: 'busy', done: 'good', failed: 'bad', unfinished: '' };

/** `found`: a search led here, so nothing of it is folded. */
export function ItemView({ item, found }: { item: Item; found: boolean }): VNode | null {
  switch (item.type) {
    case 'input':
      return <Input item={item} />;
    case 'output':
      return <Output text={item.text} whole={found} />;
    case 'message':
      return <Markdown text={item.markdown} />;
    case 'steps':
      return <Steps steps={item.steps} open={found} />;
    case 'request':
      return (
        <details class="fold" open={found}>
          <summary>
            <span class="label">{titleOf(item.request)}</span>
            <span class="latest">
              {[item.outcome ?? 'Asked', item.actor && nameOf(item.actor)].filter(Boolean).join(' · ')}
            </span>
          </summary>
          <RequestBody request={item.request} />
        </details>
      );
    case 'notice':
      return (
        <div class={NOTICES[item.level]}>
          <Words text={item.text} />
          {item.block && <pre>{item.block}</pre>}
        </div>
      );
  }
}

function Input({
  item: { actor, at, text, traceId: trail, remark, failed },
}: {
  item: ItemOf<'input'>;
}): VNode {
  return (
    <div class="input">
      <p class="byline">
        <strong>{nameOf(actor)}</strong>
        {trail ? (
          <a href={withQuery('/audit', { trail })} aria-label="Follow this input in the audit trail">
            <Time at={at} />
          </a>
        ) : (
          <Time at={at} />
        )}
      </p>
      <p class="text">{text}</p>
      {remark && (
        <p class={`remark ${failed ? 'bad' : 'quiet'}`}>
          <Words text={remark} />
        </p>
      )}
    </div>
  );
}

function Output({ text, whole }: { text: string; whole: boolean }): VNode {
  const [unfolded, setUnfolded] = useState(whole);
  let start = text.length - 1;
  for (let line = 0; line < SHOWN_LINES && start > 0; line++) start = text.lastIndexOf('\n', start - 1);
  const cut = !unfolded && start > 0;
  return (
    <>
      {cut && (
        <button type="button" class="plain small" onClick={() => setUnfolded(true)}>
          Show the lines before these {SHOWN_LINES}
        </button>
      )}
      <pre class="output">{cut ? text.slice(start + 1) : text}</pre>
    </>
  );
}

function Steps({ steps, open }: { steps: ItemOf<'steps'>['steps']; open: boolean }): VNode {
  const failed = steps.filter(({ status }) => status === 'failed').length;
  return (
    <details class="fold" open={open}>
      <summary>
        <span class="label">
          {count(steps.length, 'step')}
          {failed > 0 && `, ${failed} failed`}
        </span>
        <span class="latest">{steps.at(-1)?.title}</span>
      </summary>
      <ol class="steps">
        {steps.map(({ stepId, title, status, output }) => (
          <li key={stepId}>
            <span class={`dot ${STEP_TONES[status]}`} role="img" aria-label={status} /> {title}
            {status === 'unfinished' && <span class="quiet"> (did not finish)</span>}
            {output && <pre>{output}</pre>}
          </li>
        ))}
      </ol>
    </details>
  );
}
