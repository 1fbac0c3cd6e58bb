// A comment on a line of a diff, which goes to the agent as a prompt that names the place.

import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { shorten } from '../../../../domain/text.js';
import type { SessionView } from '../../views.js';
import { passFocusOn } from '../elements.js';
import { outboxOf } from '../session/outbox.js';
import { useUnsent } from '../unsent.js';

const QUOTED_CHARACTERS = 300;

/** With the line's own text, so that a comment never moves to other code when the file changes. */
export interface Place {
  path: string;
  line: number;
  isRemoved: boolean;
  code: string;
  /** Set if the line is numbered as in that turn's diff. */
  turn?: number;
}

export interface Comment extends Place {
  text: string;
}

export interface Comments {
  /** Those that are not sent yet. */
  all: Comment[];
  open(place: Place): void;
  write(comment: Comment, text: string): void;
  close(comment: Comment): void;
  send(comment: Comment): void;
}

export function isAt(a: Place, b: Place): boolean {
  return (
    a.line === b.line &&
    a.path === b.path &&
    a.isRemoved === b.isRemoved &&
    a.code === b.code &&
    a.turn === b.turn
  );
}

/** Nothing for a shell, which would run a comment as a command, or once the session has ended. */
export function useComments(session: SessionView): Comments | undefined {
  const [all, setAll] = useUnsent<Comment[]>(`comments ${session.id}`, []);
  if (session.reads !== 'prose' || session.endedAt) return undefined;

  function close(comment: Comment): void {
    passFocusOn({ toComposer: false });
    setAll(all.filter((each) => each !== comment));
  }
  return {
    all,
    open(place) {
      if (all.some((each) => isAt(each, place))) return;
      setAll([...all.filter(({ text }) => text !== ''), { ...place, text: '' }]);
    },
    write: (comment, text) => setAll(all.map((each) => (each === comment ? { ...each, text } : each))),
    close,
    send(comment) {
      outboxOf(session).send(promptOf(comment));
      close(comment);
    },
  };
}

export function promptOf({ path, line, isRemoved, code, turn, text }: Comment): string {
  const name = /[\p{Cc}`]/u.test(path) ? JSON.stringify(path) : `\`${path}\``;
  const place = isRemoved ? `the removed line ${line} of ${name}` : `line ${line} of ${name}`;
  const when = turn === undefined ? '' : ' (the file may have changed since)';
  return `A review comment on ${place}${when}:\n\n> ${shorten(code, QUOTED_CHARACTERS)}\n\n${text.trim()}`;
}

export function CommentBox({ comment, comments }: { comment: Comment; comments: Comments }): VNode {
  const { path, line, text } = comment;
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => {
    if (text !== '') return;
    field.current?.focus();
    field.current?.parentElement?.scrollIntoView({ block: 'nearest' });
  }, []);
  const isEmpty = text.trim() === '';
  return (
    <div class="comment">
      <textarea
        ref={field}
        rows={2}
        aria-label={`Your comment on ${path}:${line}`}
        placeholder="Tell the agent what to change here"
        value={text}
        onInput={(event) => comments.write(comment, event.currentTarget.value)}
        onKeyDown={({ key, ctrlKey, metaKey }) => {
          if (key === 'Enter' && (ctrlKey || metaKey) && !isEmpty) comments.send(comment);
        }}
      />
      <div class="buttons">
        <button type="button" class="primary" disabled={isEmpty} onClick={() => comments.send(comment)}>
          Send comment
        </button>
        <button type="button" onClick={() => comments.close(comment)}>
          Discard comment
        </button>
      </div>
    </div>
  );
}
