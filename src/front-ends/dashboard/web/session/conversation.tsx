import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { isStarting } from '../../../../domain/session.js';
import { count } from '../../../../domain/text.js';
import { situationOf } from '../../status.js';
import type { SessionView } from '../../views.js';
import { apiUrl, withQuery } from '../api.js';
import { Empty, Paragraph, Problem, passFocusOn, Time } from '../elements.js';
import { useAction, useArmed } from '../hooks.js';
import { Markdown } from '../markdown.js';
import { Marked, patternOf, SearchedWords } from '../marks.js';
import { ActorName } from '../people.js';
import { type Item, type ItemOf, itemsOf } from './items.js';
import { outboxOf } from './outbox.js';
import { Notice } from './replies.js';
import { RequestBody, RequestCard, titleOf } from './request-card.js';
import { useKeptPlace, useScrolling } from './use-scrolling.js';
import type { Transcript } from './use-transcript.js';

const FOLLOW = 'Follow this input in the audit trail';
const SHOWN_LINES = 200;
const STEP_TONES = { running: 'busy', done: 'good', failed: 'bad', unfinished: '' };

interface Props {
  page: Transcript;
  /** The entry that a search found, and the words that matched, one a line. */
  at?: number;
  words?: string;
  loadEarlier(): Promise<void>;
}

export function Conversation({ page, at, words = '', loadEarlier }: Props): VNode {
  const { session, entries, pageStarts, earlier, draft, requests } = page;
  const { sendCount } = outboxOf(session);
  const situation = situationOf(session);
  const scroller = useRef<HTMLDivElement>(null);
  const keepPlace = useKeptPlace(earlier);
  const { isBehind, catchUp, onScroll } = useScrolling(scroller, {
    content: page,
    request: requests.at(-1)?.id,
    showsMatch: !!at,
    sendCount,
  });
  const armed = useArmed(requests.map(({ id }) => id));
  const { busy, error, attempt } = useAction();

  const { past, waiting, heldReplies } = useMemo(() => {
    const { items, waiting } = itemsOf(entries, { pageStarts, found: at, hasEnded: !!session.endedAt });
    const draw = (item: Item): VNode => {
      const found = item.seqs.includes(at ?? 0);
      const view = <ItemView item={item} found={found} session={session} />;
      return (
        <div key={item.seqs[0]} class={found ? 'item found' : 'item'}>
          {found ? (
            <SearchedWords.Provider value={patternOf(words.split('\n'))}>{view}</SearchedWords.Provider>
          ) : (
            view
          )}
        </div>
      );
    };
    return {
      // A request that is still open has its card at the end.
      past: items.filter((item) => at || item.type !== 'request' || item.outcome).map(draw),
      waiting: at ? [] : waiting.map(draw),
      heldReplies: waiting.filter((item) => item.type === 'input' && item.isReason).length,
    };
  }, [entries, at, words, situation]);

  function showEarlier({ currentTarget }: { currentTarget: Element }): void {
    keepPlace(currentTarget);
    passFocusOn({ toComposer: false });
    void attempt(loadEarlier);
  }

  return (
    <>
      <div
        class={`conversation ${session.reads}`}
        ref={scroller}
        role="log"
        aria-label="Conversation"
        tabIndex={0}
        onScroll={onScroll}
      >
        {earlier && (
          <button type="button" class="earlier" disabled={busy} onClick={showEarlier}>
            Show earlier
          </button>
        )}
        <Problem text={error} />
        {past.length + waiting.length + requests.length === 0 && !draft && <EmptyConversation {...session} />}
        {past}
        {!at && (
          <>
            {draft?.text && (
              <div class="item draft">
                {draft.type === 'message' ? (
                  <Markdown text={draft.text} />
                ) : (
                  <pre class={`output ${draft.type}`} tabIndex={draft.type === 'screen' ? 0 : undefined}>
                    {draft.text}
                  </pre>
                )}
              </div>
            )}
            {requests.length === 0 && <Activity {...session} />}
            {requests.map(({ id, request }) => (
              <RequestCard
                key={id}
                session={session.id}
                {...{ id, request, armed, situation, heldReplies }}
                onAnswer={() => sendCount.set(sendCount.value + 1)}
              />
            ))}
            {waiting}
          </>
        )}
      </div>
      {(at || isBehind) && (
        <div class="latest-link">
          {at ? (
            <a class="button" href={`/sessions/${session.id}`}>
              Go to the latest
            </a>
          ) : (
            <button
              type="button"
              class={session.needs ? 'primary' : undefined}
              onClick={() => {
                passFocusOn();
                catchUp();
              }}
            >
              {session.needs ? 'Go to what needs you' : 'Go to the latest'}
            </button>
          )}
        </div>
      )}
    </>
  );
}

function Activity({ state, awaitsReply }: SessionView): VNode | null {
  if (!awaitsReply && state !== 'running') return null;
  return (
    <p class="aside working">
      <span class={awaitsReply ? 'dot warn' : 'dot busy'} />{' '}
      {awaitsReply ? 'Waiting for your answer' : 'Working'}
    </p>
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
function ItemView({
  item,
  found,
  session,
}: {
  item: Item;
  found: boolean;
  session: SessionView;
}): VNode | null {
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
              {item.outcome ?? 'Asked'}
              {item.actor && (
                <>
                  {' '}
                  · <ActorName actor={item.actor} />
                </>
              )}
            </span>
          </summary>
          <RequestBody request={item.request} />
        </details>
      );
    case 'image':
      return <Picture title={item.title} url={apiUrl(`sessions/${session.id}/images/${item.snapshot}`)} />;
    case 'notice':
      return <Notice notice={item} session={session} />;
  }
}

function Picture({ title, url }: { title: string; url: string }): VNode {
  const [isGone, setGone] = useState(false);
  return (
    <figure>
      {!isGone && (
        <a href={url} target="_blank" rel="noopener" title="Open at full size">
          <img src={url} alt={title} onError={() => setGone(true)} />
        </a>
      )}
      <figcaption class="muted small">{isGone ? `The image ${title} is no longer kept.` : title}</figcaption>
    </figure>
  );
}

function Input({
  actor,
  at,
  text,
  summary,
  traceId: trail,
  remark,
  failed,
  scheduled,
}: ItemOf<'input'>): VNode {
  const words = (
    <p class="text">
      <Marked text={text} />
    </p>
  );
  return (
    <div class="input">
      <p class="byline">
        <strong>{scheduled ? 'Scheduled by the agent' : <ActorName actor={actor} />}</strong>
        <Time at={at} />
        {trail && (
          <a class="icon" href={withQuery('/audit', { trail })} title={FOLLOW}>
            <svg viewBox="0 0 16 16" role="img" aria-label={FOLLOW}>
              <path d="M3 4h10M3 8h10M3 12h6" />
            </svg>
          </a>
        )}
      </p>
      {summary ? (
        <details class="fold">
          <summary>{summary}</summary>
          {words}
        </details>
      ) : (
        words
      )}
      <Paragraph class={`remark ${failed ? 'bad' : 'quiet'}`} text={remark} />
    </div>
  );
}

function Output({ text, whole }: { text: string; whole: boolean }): VNode {
  const [unfolded, setUnfolded] = useState(whole);
  const keepPlace = useKeptPlace(unfolded);
  let start = text.length - 1;
  for (let line = 0; line < SHOWN_LINES && start > 0; line++) start = text.lastIndexOf('\n', start - 1);
  const cut = !unfolded && start > 0;
  return (
    <>
      {cut && (
        <button
          type="button"
          class="plain small"
          onClick={({ currentTarget }) => {
            keepPlace(currentTarget);
            passFocusOn({ toComposer: false });
            setUnfolded(true);
          }}
        >
          Show the lines before these {SHOWN_LINES}
        </button>
      )}
      <pre class="output">
        <Marked text={cut ? text.slice(start + 1) : text} />
      </pre>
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
            <span class={`dot ${STEP_TONES[status]}`} role="img" aria-label={status} />{' '}
            <Marked text={title} />
            {status === 'unfinished' && <span class="muted"> (did not finish)</span>}
            {output && (
              <pre tabIndex={0}>
                <Marked text={output} />
              </pre>
            )}
          </li>
        ))}
      </ol>
    </details>
  );
}
