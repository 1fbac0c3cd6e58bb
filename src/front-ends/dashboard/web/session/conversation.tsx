import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { isStarting } from '../../../../domain/session.js';
import { count } from '../../../../domain/text.js';
import type { SessionPage, SessionView } from '../../views.js';
import { apiUrl, type Reply, run, withQuery } from '../api.js';
import { Empty, nameOf, Paragraph, Problem, Time, Words } from '../elements.js';
import { useAction } from '../hooks.js';
import { Markdown } from '../markdown.js';
import { ReplyCard } from './composer.js';
import { type Item, type ItemOf, itemsOf } from './items.js';
import { RequestBody, RequestCard, titleOf } from './request-card.js';

/** A reader this near the end is following along. */
const FOLLOW_PIXELS = 80;
const SHOWN_LINES = 200;
const NOTICES = { info: 'aside', warning: 'callout warn', error: 'callout bad' };
const STEP_TONES = { running: 'busy', done: 'good', failed: 'bad', unfinished: '' };

interface Props {
  page: SessionPage;
  /** The entry that a search found. */
  at?: number;
  loadEarlier(): Promise<void>;
}

export function Conversation({ page, at, loadEarlier }: Props): VNode {
  const { session, entries, earlier, draft, requests } = page;
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(!at);
  const { busy, error, attempt } = useAction();

  const [past, waiting] = useMemo(() => {
    const { items, waiting } = itemsOf(entries);
    const draw = (item: Item): VNode => {
      const found = item.seqs.includes(at ?? 0);
      return (
        <div key={item.seqs[0]} class={found ? 'item found' : 'item'}>
          <ItemView item={item} found={found} session={session.id} />
        </div>
      );
    };
    // A request that is still open has its card at the end.
    return [
      items.filter((item) => at || item.type !== 'request' || item.outcome).map(draw),
      at ? [] : waiting.map(draw),
    ];
  }, [entries, at]);

  function keepUp(): void {
    if (following.current) scroller.current?.scrollTo(0, scroller.current.scrollHeight);
  }
  useLayoutEffect(keepUp, [page]);
  useEffect(() => {
    scroller.current?.querySelector('.found')?.scrollIntoView({ block: 'center' });
    const observer = new ResizeObserver(keepUp);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);

  return (
    <div
      class={`conversation ${session.reads}`}
      ref={scroller}
      role="log"
      aria-label="Conversation"
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        following.current = !at && scrollHeight - scrollTop - clientHeight < FOLLOW_PIXELS;
      }}
    >
      {earlier && (
        <button type="button" class="earlier" disabled={busy} onClick={() => attempt(loadEarlier)}>
          Show earlier
        </button>
      )}
      <Problem text={error} />
      {past.length + waiting.length + requests.length === 0 && !draft && <EmptyConversation {...session} />}
      {past}
      {at ? (
        <a class="button earlier" href={`/sessions/${session.id}`}>
          Go to the latest
        </a>
      ) : (
        <>
          {draft?.text && (
            <div class="item draft">
              {draft.type === 'message' ? (
                <Markdown text={draft.text} />
              ) : (
                <pre class={`output ${draft.type}`}>{draft.text}</pre>
              )}
            </div>
          )}
          {session.state === 'running' && requests.length === 0 && (
            <p class="aside working">
              <span class="dot busy" /> Working
            </p>
          )}
          {requests.map(({ id, request }) => (
            <RequestCard key={id} session={session.id} id={id} request={request} />
          ))}
          {waiting}
        </>
      )}
    </div>
  );
}

function EmptyConversation({ state, runtime, reads, reason, endedAt }: SessionView): VNode {
  if (endedAt) return <Empty title="Nothing was said in this session" />;
  const hint = `Type a ${reads === 'commands' ? 'command' : 'prompt'} below. \`!help\` lists what else you can do.`;
  return (
    <Empty title={isStarting(state) ? `Starting ${runtime}…` : 'Nothing here yet'}>
      <Paragraph text={reason ?? hint} />
    </Empty>
  );
}

/** `found`: a search led here, so nothing of it is folded. */
function ItemView({ item, found, session }: { item: Item; found: boolean; session: string }): VNode | null {
  switch (item.type) {
    case 'input':
      return <Input {...item} />;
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
    case 'image':
      return (
        <figure>
          <img src={apiUrl(`sessions/${session}/images/${item.snapshot}`)} alt={item.title} />
          <figcaption class="muted small">{item.title}</figcaption>
        </figure>
      );
    case 'notice':
      return <Notice notice={item} session={session} />;
  }
}

function Notice({ notice, session }: { notice: ItemOf<'notice'>; session: string }): VNode {
  const { level, text, block, link, buttons = [] } = notice;
  const { busy, error, attempt } = useAction();
  const [reply, setReply] = useState<Reply>();
  const click = (verb: string, input?: object) =>
    attempt(async () => setReply(await run(verb, { ...input, session })));
  return (
    <div class={NOTICES[level]}>
      <Words text={text} />{' '}
      {link && (
        <a href={link.url} target="_blank" rel="noreferrer">
          {link.text}
        </a>
      )}
      {block && <pre>{block}</pre>}
      {buttons.length > 0 && (
        <div class="buttons">
          {buttons.map(({ label, verb, input }, index) => (
            <button type="button" key={index} disabled={busy} onClick={() => click(verb, input)}>
              {label}
            </button>
          ))}
        </div>
      )}
      {reply && <ReplyCard reply={reply} dismiss={() => setReply(undefined)} />}
      <Problem text={error} />
    </div>
  );
}

function Input({ actor, at, text, traceId: trail, remark, failed }: ItemOf<'input'>): VNode {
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
      <Paragraph class={`remark ${failed ? 'bad' : 'quiet'}`} text={remark} />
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
