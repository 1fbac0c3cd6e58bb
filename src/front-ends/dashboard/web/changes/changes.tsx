// The Changes tab: what a session or one turn has changed, and the ways to ship it or take it back.

import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { ChangesView } from '../../../../domain/changes.js';
import type { HeroEvent, NoticeExtras } from '../../../../domain/events.js';
import { count } from '../../../../domain/text.js';
import { situationOf } from '../../status.js';
import type { SessionPage } from '../../views.js';
import { apiUrl, connection, withQuery } from '../api.js';
import { Empty, Paragraph } from '../elements.js';
import { useArmed, useData } from '../hooks.js';
import { navigate } from '../navigation.js';
import { itemsOf } from '../session/items.js';
import { Notice, VerbButtons } from '../session/replies.js';
import { RequestCard } from '../session/request-card.js';
import { useComments } from './comments.js';
import { FileDiff, LineCounts, MovedComment } from './file-diff.js';

const PAGE_FILES = 200;
const SHOWN_NOTICES = 3;
/** After these the files, or the pull request, may be others. In the middle of a turn, a diff holds still. */
const RELOADS_AFTER: HeroEvent['kind'][] = ['turn.ended', 'files.changed', 'notice'];
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });

export function Changes({ page, turn }: { page: SessionPage; turn?: number }): VNode {
  const { session, entries } = page;
  const [refreshes, setRefreshes] = useState(0);
  const [shown, setShown] = useState(PAGE_FILES);
  const comments = useComments(session);
  useEffect(() => connection.subscribe((now) => now === 'live' && setRefreshes((old) => old + 1)), []);
  const lastNews = entries.findLast(({ event }) => RELOADS_AFTER.includes(event.kind))?.seq;
  // The server ignores it. A new value makes a new path, which is loaded.
  const version = [lastNews, session.endedAt, refreshes].join('-');
  const urlOf = (path?: string): string =>
    withQuery(`sessions/${session.id}/changes`, { turn, path, version });
  const { data, error } = useData<ChangesView>(urlOf());
  const files = data?.files.slice(0, shown) ?? [];
  const elsewhere = comments?.all.filter(
    (each) => each.text && (each.turn !== turn || !files.some(({ path }) => path === each.path)),
  );

  return (
    <section class="changes" aria-label="Changes" tabIndex={0}>
      {data && <Shipping page={page} changes={data} />}
      <div class="scope">
        <select
          aria-label="Changes of"
          value={turn ?? ''}
          onChange={({ currentTarget }) =>
            navigate(withQuery(location.pathname, { tab: 'changes', turn: currentTarget.value }), {
              replace: true,
            })
          }
        >
          <option value="">The whole session</option>
          {!data && turn && <option value={turn}>Turn {turn}</option>}
          {data?.turns.toReversed().map(({ number, beganAt, isUndone }) => (
            <option key={number} value={number}>
              {[`Turn ${number}`, beganAt && CLOCK.format(beganAt), isUndone && 'undone']
                .filter(Boolean)
                .join(', ')}
            </option>
          ))}
        </select>
        {data && <Totals {...data} />}
        <button type="button" class="link" onClick={() => setRefreshes(refreshes + 1)}>
          Refresh
        </button>
        {files.length > 0 && (
          <a download href={apiUrl(withQuery(`sessions/${session.id}/changes.diff`, { turn }))}>
            Download the patch
          </a>
        )}
      </div>
      {error && (
        <Empty title="The changes cannot be shown">
          <Paragraph text={error} />
        </Empty>
      )}
      {!data && !error && <Empty title="Looking at the files…" />}
      {data?.late && !turn && (
        <p class="callout quiet">
          The start was not recorded, so this is since the last commit before Hero first looked.
        </p>
      )}
      {data?.isCut && (
        <p class="callout warn">
          The patch is over its size limit, so the download is cut off. Each file opens here.
        </p>
      )}
      {data?.files.length === 0 && <Empty title="Nothing has changed" />}
      {comments && files.length > 0 && <p class="muted small">Choose a line's number to comment on it.</p>}
      {comments &&
        data &&
        elsewhere?.map((comment) => (
          <MovedComment
            key={`${comment.path} ${comment.line} ${comment.turn} ${comment.code}`}
            comment={comment}
            comments={comments}
          />
        ))}
      {files.map((file) => (
        <FileDiff key={file.path} {...{ file, urlOf, turn, comments }} />
      ))}
      {data && data.files.length > shown && (
        <button type="button" onClick={() => setShown(shown + PAGE_FILES)}>
          Show more files
        </button>
      )}
    </section>
  );
}

function Totals({ files }: ChangesView): VNode {
  const sum = (side: 'added' | 'removed'): number =>
    files.reduce((total, { lines }) => total + (lines?.[side] ?? 0), 0);
  return (
    <span class="totals">
      {count(files.length, 'file')} <LineCounts added={sum('added')} removed={sum('removed')} />
    </span>
  );
}

/** The buttons, the cards that they open, and what Hero has said since the tab was opened. */
function Shipping({ page, changes }: { page: SessionPage; changes: ChangesView }): VNode {
  const { session, entries } = page;
  const { pull, turns } = changes;
  const openedAt = useRef(page.seq);
  const top = useRef<HTMLDivElement>(null);
  const cards = page.requests.filter(({ request }) => request.type === 'proposal');
  const armed = useArmed(cards.map(({ id }) => id));
  const newest = cards.at(-1)?.id;
  useEffect(() => {
    if (newest) top.current?.scrollIntoView({ block: 'start' });
  }, [newest]);

  // The pull request's status has a place of its own.
  const statusKey = pull?.status?.key;
  const news = useMemo(
    () =>
      itemsOf(entries)
        .items.filter((item) => item.type === 'notice')
        .filter(({ seqs: [seq = 0], key }) => seq > openedAt.current && (!key || key !== statusKey))
        .slice(-SHOWN_NOTICES),
    [entries, statusKey],
  );
  const buttons: NoticeExtras['buttons'] = [
    { label: 'Push', verb: 'push' },
    ...(pull?.isOpen ? [] : [{ label: 'Open pull request', verb: 'pr' }]),
    ...(pull?.isOpen && session.reads === 'prose' ? [{ label: 'Fix it', verb: 'fix' }] : []),
    ...(pull?.isOpen || session.worktree ? [{ label: 'Merge', verb: 'merge' }] : []),
    ...(turns.some(({ isUndone }) => !isUndone) ? [{ label: 'Undo', verb: 'undo' }] : []),
    ...(turns.some(({ isUndone }) => isUndone)
      ? [{ label: 'Redo', verb: 'undo', input: { redo: true } }]
      : []),
    { label: 'Discard', verb: 'discard' },
  ];

  return (
    <div class="shipping" ref={top}>
      {changes.hasWorkspace && <VerbButtons buttons={buttons} session={session} />}
      {pull?.status && (
        <div class="card pull">
          <Notice notice={{ ...pull.status, buttons: undefined }} session={session} />
        </div>
      )}
      {news.map((notice) => (
        <Notice key={notice.seqs[0]} notice={notice} session={session} />
      ))}
      {cards.map(({ id, request }) => (
        <RequestCard
          key={id}
          session={session.id}
          situation={situationOf(session)}
          {...{ id, request, armed }}
        />
      ))}
    </div>
  );
}
