// Hero's own words on a session's page: notices with their buttons, and the answers to verbs.

import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { offers } from '../../../../api/describe.js';
import type { EventOf, NoticeExtras } from '../../../../domain/events.js';
import { situationOf } from '../../status.js';
import type { SessionView } from '../../views.js';
import { type Reply, run, withQuery } from '../api.js';
import { Problem, passFocusOn, Words } from '../elements.js';
import { useAction } from '../hooks.js';
import { Diff } from '../marks.js';
import { navigate } from '../navigation.js';
import { outboxOf } from './outbox.js';

/** A longer patch is only offered as a download. */
const SHOWN_PATCH_CHARACTERS = 200_000;
const NOTICES = { info: 'aside', warning: 'callout warn', error: 'callout bad' };

type Buttons = NonNullable<NoticeExtras['buttons']>;

/** The page has a tab for these verbs. */
const TABS: Partial<Record<string, string>> = { diff: 'changes', terminal: 'terminal' };

/** Only those that can still do something are drawn. */
export function VerbButtons({ buttons = [], session }: { buttons?: Buttons; session: SessionView }): VNode {
  const { busy, error, attempt } = useAction(situationOf(session));
  const [reply, setReply] = useState<Reply>();
  const offered = buttons.filter(({ verb }) => offers(session, verb));

  function click({ verb, input }: Buttons[number]): void {
    const tab = TABS[verb];
    if (tab) {
      navigate(withQuery(location.pathname, { tab, turn: Number(input?.turn) || undefined }));
      return;
    }
    passFocusOn();
    setReply(undefined);
    const { sendCount } = outboxOf(session);
    void attempt(async () => {
      const answer = await run(verb, { ...input, session: session.id });
      // An answer with no words has its effect at the end of the conversation.
      if (answer.text || answer.block || answer.file) setReply(answer);
      else sendCount.set(sendCount.value + 1);
    });
  }

  return (
    <>
      {offered.length > 0 && (
        <div class="buttons">
          {offered.map((button, index) => (
            <button type="button" key={index} disabled={busy} onClick={() => click(button)}>
              {button.label}
            </button>
          ))}
        </div>
      )}
      {reply && <ReplyCard reply={reply} dismiss={() => setReply(undefined)} />}
      <Problem text={error} />
    </>
  );
}

export function Notice({
  notice,
  session,
}: {
  notice: Omit<EventOf<'notice'>, 'kind'>;
  session: SessionView;
}): VNode {
  const { level, text, people, block, link, buttons } = notice;
  return (
    <div class={`notice ${NOTICES[level]}`}>
      <div>
        <Words text={text} people={people} /> {link && <OutsideLink {...link} />}
        {block && <pre>{block}</pre>}
      </div>
      {buttons && <VerbButtons buttons={buttons} session={session} />}
    </div>
  );
}

function OutsideLink({ text, url = '' }: { text: string; url?: string }): VNode {
  if (!/^https?:/.test(url)) return <strong>{text}</strong>;
  return (
    <a href={url} target="_blank" rel="noreferrer">
      {text}
    </a>
  );
}

/** The answer to a `!verb`, unless the conversation shows the effect by itself. */
export function ReplyCard({ reply, dismiss }: { reply: Reply; dismiss(): void }): VNode {
  const { text, people, block, list, file, data } = reply;
  const patch = data instanceof Object && 'patch' in data && typeof data.patch === 'string' ? data.patch : '';
  return (
    <div class="card reply" role="status">
      <div tabIndex={0}>
        <Words text={text} people={people} />
        {file && <Download {...file} />}
        {list ? (
          <SessionLinks list={list} data={data} />
        ) : (
          block && (
            <pre class="screen" tabIndex={0}>
              {block}
            </pre>
          )
        )}
        {patch && patch.length <= SHOWN_PATCH_CHARACTERS && <Diff patch={patch} />}
      </div>
      <button
        type="button"
        class="plain icon"
        aria-label="Dismiss"
        onClick={() => {
          passFocusOn();
          dismiss();
        }}
      >
        ×
      </button>
    </div>
  );
}

/** Browsers limit the length of a `data:` address, and a file may have megabytes. */
function Download({ name, base64 }: { name: string; base64: string }): VNode | null {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length).map((_zero, at) => text.charCodeAt(at));
    // With any other type, a page from the workspace could be opened as one of the dashboard's own.
    const made = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
    setUrl(made);
    return () => URL.revokeObjectURL(made);
  }, [base64]);
  if (!url) return null;
  return (
    <p>
      <a download={name} href={url}>
        Download {name}
      </a>
    </p>
  );
}

/** A row's own link leads to its thread. One that names a session of `data` leads to that session's page instead. */
function SessionLinks({ list = [], data }: Pick<Reply, 'list' | 'data'>): VNode {
  const ids = Array.isArray(data) ? data.map(({ id }) => `${id}`) : [];
  return (
    <ul class="links">
      {list.map(({ title, url, detail }, index) => {
        const id = ids.find((each) => detail.split('\n')[0]?.includes(each));
        return (
          <li key={index}>
            {id ? <a href={`/sessions/${id}`}>{title}</a> : <OutsideLink text={title} url={url} />}
            <p class="muted small">
              <Words text={detail} />
            </p>
          </li>
        );
      })}
    </ul>
  );
}
