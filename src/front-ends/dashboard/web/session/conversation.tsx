import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { isStarting } from '../../../../domain/session.js';
import type { SessionPage, SessionView } from '../../views.js';
import { Empty, Problem, Words } from '../elements.js';
import { useAction } from '../hooks.js';
import { Markdown } from '../markdown.js';
import { ItemView } from './item-view.js';
import { type Item, itemsOf } from './items.js';
import { RequestCard } from './request-card.js';

/** A reader this near the end is following along. */
const FOLLOW_PIXELS = 80;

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
          <ItemView item={item} found={found} />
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
      {past.length + waiting.length + requests.length === 0 && !draft && <Unused session={session} />}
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

function Unused({ session: { state, runtime, reads, reason, endedAt } }: { session: SessionView }): VNode {
  if (endedAt) return <Empty title="Nothing was said in this session" />;
  const hint = `Type a ${reads === 'commands' ? 'command' : 'prompt'} below. \`!help\` lists what else you can do.`;
  return (
    <Empty title={isStarting(state) ? `Starting ${runtime}…` : 'Nothing here yet'}>
      <p>
        <Words text={reason ?? hint} />
      </p>
    </Empty>
  );
}
