import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { SessionView } from '../../views.js';
import { api, type Reply } from '../api.js';
import { Problem, Words } from '../elements.js';
import { useAction } from '../hooks.js';
import { navigate } from '../navigation.js';
import { Diff } from './request-card.js';

const MAX_ROWS = 8;
/** A longer patch is only offered as a download. */
const SHOWN_PATCH_CHARACTERS = 200_000;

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

/** The answer to a `!verb`, unless the conversation shows the effect by itself. */
export function ReplyCard({ reply, dismiss }: { reply: Reply; dismiss(): void }): VNode | null {
  const { text, block, file, data } = reply;
  if (!text && !block && !file) return null;
  const patch = data instanceof Object && 'patch' in data && typeof data.patch === 'string' ? data.patch : '';
  return (
    <div class="card reply" role="status">
      <div>
        <Words text={text} />
        {file && (
          <p>
            <a download={file.name} href={`data:application/octet-stream;base64,${file.base64}`}>
              Download {file.name}
            </a>
          </p>
        )}
        {block && <pre class="screen">{block}</pre>}
        {patch && patch.length <= SHOWN_PATCH_CHARACTERS && <Diff patch={patch} />}
      </div>
      <button type="button" class="plain icon" aria-label="Dismiss" onClick={dismiss}>
        ×
      </button>
    </div>
  );
}
