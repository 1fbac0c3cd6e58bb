// One changed file: its name, and its patch with a place for a comment on each line.

import { Fragment, type VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { ChangedFileView, ChangesView } from '../../../../domain/changes.js';
import { count, visible } from '../../../../domain/text.js';
import { Problem } from '../elements.js';
import type { hunksOf, Line } from '../highlight.js';
import { useData } from '../hooks.js';
import { Diff } from '../marks.js';
import { CommentBox, type Comments, isAt, type Place } from './comments.js';

const HIGHLIGHTER = '/assets/highlight.js';
const PAGE_LINES = 1000;
const SIGNS = { added: '+', removed: '-', context: ' ', remark: '' };
/** The lines of a patch's heading that say something which its hunks do not. */
const FACTS = /^(new file|deleted file|old mode \d+|new mode \d+)/gm;

interface Props {
  file: ChangedFileView;
  /** Where the API has a file's patch. */
  urlOf(path: string): string;
  turn?: number;
  comments?: Comments;
}

export function FileDiff(props: Props): VNode {
  const { file, comments } = props;
  const { path, from, lines, patch } = file;
  const [toggled, setOpen] = useState<boolean>();
  const isOpen = toggled ?? (patch !== undefined || !!comments?.all.some((each) => each.path === path));
  return (
    <details class="file" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <span class="path">{visible(from ? `${from} → ${path}` : path)}</span>
        <span class="muted small">{patch?.match(FACTS)?.join(', ')}</span>
        {lines && <LineCounts {...lines} />}
      </summary>
      {isOpen && !lines && <p class="muted">It is binary, large or linked, so its content is not shown.</p>}
      {isOpen &&
        lines &&
        (patch === undefined ? <FetchedPatch {...props} /> : <Patch {...props} patch={patch} />)}
    </details>
  );
}

export function LineCounts({ added, removed }: { added: number; removed: number }): VNode {
  return (
    <span class="counts">
      <span class="added">+{added}</span> <span class="removed">−{removed}</span>
    </span>
  );
}

function FetchedPatch(props: Props): VNode {
  const { data, error } = useData<ChangesView>(props.urlOf(props.file.path));
  const patch = data?.files[0]?.patch;
  if (error) return <Problem text={error} />;
  return patch === undefined ? <p class="muted">Loading…</p> : <Patch {...props} patch={patch} />;
}

function Patch({ file: { path }, patch, turn, comments }: Props & { patch: string }): VNode | null {
  const [highlighter, setHighlighter] = useState<{ hunksOf?: typeof hunksOf }>();
  const [shown, setShown] = useState(PAGE_LINES);
  useEffect(() => void import(HIGHLIGHTER).then(setHighlighter, () => setHighlighter({})), []);
  const hunks = useMemo(() => highlighter?.hunksOf?.(patch, path), [highlighter, patch, path]);
  if (!highlighter) return null;
  if (!hunks) return <Diff patch={visible(patch)} />;

  const starts = new Set(hunks.slice(1).map(([first]) => first));
  const lines = hunks.flat();
  const placeOf = ({ number, kind, text }: Line): Place => ({
    path,
    turn,
    line: number,
    isRemoved: kind === 'removed',
    code: text,
  });
  const drafts = comments?.all.filter((each) => each.path === path && each.turn === turn) ?? [];
  const page = lines.slice(0, shown);
  const moved = drafts.filter((each) => !page.some((line) => isAt(each, placeOf(line))));
  return (
    <>
      {comments &&
        moved.map((comment) => (
          <MovedComment key={`${comment.line} ${comment.code}`} comment={comment} comments={comments} />
        ))}
      {lines.length === 0 && <p class="muted">No line has changed.</p>}
      {page.map((line, index) => {
        const comment = drafts.find((each) => isAt(each, placeOf(line)));
        return (
          <Fragment key={index}>
            {starts.has(line) && <hr />}
            <Row line={line} onComment={comments && (() => comments.open(placeOf(line)))} />
            {comments && comment && <CommentBox comment={comment} comments={comments} />}
          </Fragment>
        );
      })}
      {lines.length > shown && (
        <button type="button" class="plain" onClick={() => setShown(shown + PAGE_LINES)}>
          Show more of {count(lines.length, 'line')}
        </button>
      )}
    </>
  );
}

/** One whose line is not on show, because the file has changed or another turn is chosen. */
export function MovedComment({ comment, comments }: Parameters<typeof CommentBox>[0]): VNode {
  return (
    <div class="moved">
      <p class="muted small">
        Not sent yet: your comment on {visible(comment.path)}:{comment.line}, <code>{comment.code}</code>
      </p>
      <CommentBox comment={comment} comments={comments} />
    </div>
  );
}

function Row({
  line: { kind, number, text, tokens },
  onComment,
}: {
  line: Line;
  onComment?: () => void;
}): VNode {
  if (kind === 'remark') return <p class="muted small">{text}</p>;
  const label = `Comment on ${kind === 'removed' ? 'removed ' : ''}line ${number}`;
  return (
    <div class="line" data-kind={kind}>
      {onComment ? (
        <button type="button" class="number" aria-label={label} title={label} onClick={onComment}>
          {number}
        </button>
      ) : (
        <span class="number">{number}</span>
      )}
      <span class="code">
        <span class="sign">{SIGNS[kind]}</span>
        {tokens.map(({ text, style }, index) =>
          style ? (
            <span key={index} class={style}>
              {text}
            </span>
          ) : (
            text
          ),
        )}
      </span>
    </div>
  );
}
