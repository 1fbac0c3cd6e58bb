import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { filesProblem } from '../../../../domain/attachments.js';
import { messageOf } from '../../../../domain/errors.js';
import type { SessionView } from '../../views.js';
import { Unreachable } from '../api.js';
import { isTouchScreen, Paragraph, Problem, passFocusOn } from '../elements.js';
import { navigate } from '../navigation.js';
import { useShared } from '../shared-value.js';
import { type Message, type Outbox, outboxOf } from './outbox.js';
import { ReplyCard } from './replies.js';

const MAX_ROWS = 8;
/** Safari ends a composition before the Enter that ended it, which then has this code. */
const COMPOSING_KEY_CODE = 229;

const REMARKS: Record<Message['status'], string> = {
  sending: 'Sending…',
  waiting: 'Waits for the one above',
  unanswered: 'No answer came. Sent again, it takes effect once.',
  refused: 'Not sent.',
  held: 'Held, since the one before it was taken out.',
};

export function Composer({ session }: { session: SessionView }): VNode {
  const { reads } = session;
  const outbox = outboxOf(session);
  const { messages, reply, refusal } = useShared(outbox.state);
  const text = useShared(outbox.text) ?? '';
  const files = useShared(outbox.files) ?? [];
  const [tooMuch, setTooMuch] = useState<string>();
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (!isTouchScreen()) field.current?.focus();
  }, []);

  function setFiles(wanted: File[]): void {
    const problem = filesProblem(wanted.map(({ size }) => size));
    setTooMuch(problem);
    if (!problem) outbox.files.set(wanted);
  }

  /** For a paste or a drop. */
  function takeFiles(event: Event, transfer: DataTransfer | null): void {
    if (!transfer?.files.length) return;
    event.preventDefault();
    setFiles([...files, ...transfer.files]);
  }

  function send(): void {
    const [said = '', attached = []] = [outbox.text.value, outbox.files.value];
    if (said.trim() === '' && attached.length === 0) return;
    outbox.text.set(undefined);
    setFiles([]);
    if (new URLSearchParams(location.search).has('at')) navigate(location.pathname);
    outbox.send(said, attached);
    field.current?.focus();
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === 'Escape') outbox.dismiss();
    const isComposing = event.isComposing || event.keyCode === COMPOSING_KEY_CODE;
    if (event.key !== 'Enter' || event.shiftKey || isComposing) return;
    // A phone's Enter starts a new line, and its Send button sends.
    if (isTouchScreen() && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    send();
  }

  const showsPending =
    messages.length > 1 || messages.some(({ status, isSlow }) => isSlow || status !== 'sending');
  return (
    <div class="composer">
      {reply && <ReplyCard reply={reply} dismiss={() => outbox.dismiss()} />}
      {showsPending && (
        <ol class="pending" aria-label="Not sent yet" tabIndex={0}>
          {messages.map((message, index) => (
            <Pending key={message.key} message={message} isFirst={index === 0} outbox={outbox} />
          ))}
        </ol>
      )}
      <Problem text={tooMuch ?? (refusal === undefined ? undefined : messageOf(refusal))} />
      {files.length > 0 && (
        <ul class="attached" aria-label="Attached files">
          {files.map((file, index) => (
            <li key={index}>
              <span>{file.name}</span>
              <button
                type="button"
                class="plain icon"
                aria-label={`Remove ${file.name}`}
                onClick={() => {
                  passFocusOn();
                  setFiles(files.toSpliced(index, 1));
                }}
              >
                ×
              </button>
            </li>
          ))}
        </ul>
      )}
      <div class={`field ${reads}`}>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            setFiles([...files, ...(currentTarget.files ?? [])]);
            currentTarget.value = '';
          }}
        />
        {!session.endedAt && (
          <button
            type="button"
            class="plain icon"
            aria-label="Attach files"
            title="Attach files"
            onClick={() => picker.current?.click()}
          >
            <svg viewBox="0 0 16 16" aria-hidden="true">
              <path d="M11.5 4.5v6.5a3.5 3.5 0 0 1-7 0v-7a2.3 2.3 0 0 1 4.6 0v6.8a1.1 1.1 0 0 1-2.2 0v-6" />
            </svg>
          </button>
        )}
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={placeholderOf(session)}
          rows={Math.min(MAX_ROWS, text.split('\n').length)}
          spellcheck={reads === 'prose'}
          autocapitalize={reads === 'prose' ? 'sentences' : 'off'}
          value={text}
          onInput={(event) => outbox.text.set(event.currentTarget.value || undefined)}
          onKeyDown={onKeyDown}
          onPaste={(event) => {
            // A spreadsheet offers its cells both as text and as a picture.
            if (!event.clipboardData?.types.includes('text/plain')) takeFiles(event, event.clipboardData);
          }}
          onDrop={(event) => takeFiles(event, event.dataTransfer)}
        />
        <button
          type="button"
          class="primary"
          disabled={text.trim() === '' && files.length === 0}
          onClick={send}
        >
          Send
        </button>
      </div>
    </div>
  );
}

function placeholderOf({ endedAt, state, mirror, reads, runtime }: SessionView): string {
  if (endedAt) return 'Ended. Only !commands work';
  if (state === 'closed') return mirror ? 'Reply to continue under Hero' : 'Reply to revive this session';
  return `${reads === 'commands' ? 'Run a command' : `Message ${runtime}`}, or !help`;
}

function Pending({
  message,
  isFirst,
  outbox,
}: {
  message: Message;
  isFirst: boolean;
  outbox: Outbox;
}): VNode {
  const { text, files, status, failure } = message;
  const isStuck = status !== 'sending' && status !== 'waiting';
  const why = failure === undefined || failure instanceof Unreachable ? '' : `${messageOf(failure)} `;
  const button = (label: string, act: () => void): VNode => (
    <button
      type="button"
      onClick={() => {
        passFocusOn();
        act();
      }}
    >
      {label}
    </button>
  );
  return (
    <li class={isStuck ? 'bad' : 'quiet'}>
      <div>
        <p class="text">{[text, ...files.map(({ name }) => `📎 ${name}`)].filter(Boolean).join('\n')}</p>
        <Paragraph class="remark" role={isStuck ? 'alert' : undefined} text={why + REMARKS[status]} />
      </div>
      <div class="buttons">
        {isFirst && isStuck && button(status === 'held' ? 'Send now' : 'Send again', () => outbox.retry())}
        {(status === 'refused' || status === 'held') && button('Edit', () => outbox.edit(message))}
        {status !== 'sending' && button('Discard', () => outbox.discard(message))}
      </div>
    </li>
  );
}
