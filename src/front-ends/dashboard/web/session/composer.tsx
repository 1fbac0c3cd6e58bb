import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { SessionView } from '../../views.js';
import { api, type Reply } from '../api.js';
import { Problem } from '../elements.js';
import { useAction } from '../hooks.js';
import { navigate } from '../navigation.js';
import { ReplyCard } from './reply-card.js';

const MAX_ROWS = 8;

/** What was typed and not sent, by session. It stays in memory, since it may be a password. */
const unsent = new Map<string, string>();

export function Composer({ session }: { session: SessionView }): VNode {
  const { id, reads, state } = session;
  const field = useRef<HTMLTextAreaElement>(null);
  const sending = useRef(Promise.resolve());
  const [text, showText] = useState(unsent.get(id) ?? '');
  const [reply, setReply] = useState<Reply>();
  const { error, attempt } = useAction();
  const whenClosed = session.mirror ? 'Reply to continue under Hero' : 'Reply to revive this session';
  const hasKeyboard = matchMedia('(pointer: fine)').matches;
  useEffect(() => {
    if (hasKeyboard) field.current?.focus();
  }, []);

  function setText(value: string): void {
    unsent.set(id, value);
    showText(value);
  }

  /** The field empties at once, replies go out in order, and one that fails comes back. */
  function send(): void {
    const said = unsent.get(id) ?? '';
    if (said.trim() === '') return;
    setText('');
    if (location.search) navigate(location.pathname);
    async function deliver(key: string): Promise<void> {
      setReply(undefined);
      try {
        setReply(await api<Reply>(`sessions/${id}/say`, { text: said, key }));
      } catch (failure) {
        setText([said, unsent.get(id)].filter(Boolean).join('\n'));
        throw failure;
      }
    }
    sending.current = sending.current.then(() => attempt(deliver, said));
  }

  if (session.endedAt) return <p class="composer aside">This session has ended.</p>;
  const usual = reads === 'commands' ? 'Run a command' : `Message ${session.runtime}`;
  return (
    <div class="composer">
      {reply && <ReplyCard reply={reply} dismiss={() => setReply(undefined)} />}
      <Problem text={error} />
      <div class={`field ${reads}`}>
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={state === 'closed' ? whenClosed : `${usual}, or !help`}
          rows={Math.min(MAX_ROWS, text.split('\n').length)}
          spellcheck={reads === 'prose'}
          autocapitalize={reads === 'prose' ? 'sentences' : 'off'}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (event.key === 'Escape') setReply(undefined);
            if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
            event.preventDefault();
            send();
          }}
        />
        <button type="button" class="primary" disabled={text.trim() === ''} onClick={send}>
          Send
        </button>
      </div>
    </div>
  );
}
