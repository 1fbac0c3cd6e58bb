import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { AUTONOMY, requestTitle } from '../../../../api/describe.js';
import type { Answer, Proposal, Request } from '../../../../domain/request.js';
import { dialogKeys } from '../../../../domain/terminal.js';
import { count, visible } from '../../../../domain/text.js';
import { run } from '../api.js';
import { Paragraph, Problem, passFocusOn } from '../elements.js';
import { useAction } from '../hooks.js';
import { Markdown } from '../markdown.js';
import { Diff, Marked } from '../marks.js';
import { unsent, useUnsent } from '../unsent.js';
import { type Answering, Questions } from './questions.js';

interface Props {
  session: string;
  id: string;
  request: Request;
  /** From `useArmed`, over all the cards of the page. */
  armed: boolean;
  /** See `useAction`. */
  situation?: string;
  /** How many replies wait until it is answered. */
  heldReplies?: number;
  onAnswer?(): void;
}

/** An open request. Only a button answers it: nothing is focused, and Enter in a field sends nothing. */
export function RequestCard({ session, id, request, armed, situation, heldReplies, onAnswer }: Props): VNode {
  const { busy, error, attempt } = useAction(situation);
  const card = useRef<HTMLFieldSetElement>(null);
  // Answered elsewhere while the user types in it. The rest of those words are not meant for the composer.
  useLayoutEffect(() => {
    const element = card.current;
    return () => element?.contains(document.activeElement) && passFocusOn({ toComposer: false });
  }, []);

  const draftName = `answer ${session} ${id}`;
  function send(verb: string, input: object): void {
    passFocusOn();
    void attempt(async () => {
      await run(verb, { session, request: id, ...input });
      unsent(draftName).set(undefined);
      onAnswer?.();
    });
  }
  const answering: Answering = {
    draftName,
    disabled: busy || !armed,
    answer: (answer) => send('answer', { answer }),
  };
  const takesReason =
    request.type === 'approval' || request.type === 'plan' || (request.type === 'question' && !request.form);

  return (
    <fieldset ref={card} class="card request" aria-label={titleOf(request)}>
      <h2>{titleOf(request)}</h2>
      {request.type === 'question' ? (
        <Questions request={request} {...answering} />
      ) : (
        <RequestBody request={request} />
      )}
      {(request.type === 'approval' || request.type === 'plan') && (
        <Verdict scope={request.type === 'approval' ? request.sessionScope : undefined} {...answering} />
      )}
      {takesReason && !!heldReplies && (
        <p class="muted small">
          A denial takes the {count(heldReplies, 'waiting message')} along, as its reason.
        </p>
      )}
      {request.type === 'approval' && request.offersAutonomy && (
        <div class="buttons offer">
          <button
            type="button"
            disabled={answering.disabled}
            onClick={() => send('profile', { name: 'autonomous' })}
          >
            {AUTONOMY.label}
          </button>
          <span class="muted small">{AUTONOMY.effect}</span>
        </div>
      )}
      {request.type === 'proposal' && <Decision proposal={request} {...answering} />}
      {request.type === 'dialog' && (
        <Keys
          screen={request.screen}
          free={request.freeKeys}
          disabled={answering.disabled}
          press={(key) => send('key', { keys: [key] })}
        />
      )}
      <Problem text={error} />
    </fieldset>
  );
}

export function titleOf(request: Request): string {
  return visible(requestTitle(request));
}

/** All that is asked, never cut. */
export function RequestBody({ request }: { request: Request }): VNode {
  if (request.type === 'plan') return <Markdown text={request.markdown} />;
  if (request.type === 'dialog')
    return (
      <pre class="screen" tabIndex={0}>
        {request.screen}
      </pre>
    );
  if (request.type === 'question') {
    const lines = [request.form?.message, ...request.questions.map(({ text }) => text)];
    return (
      <p class="verbatim">
        <Marked text={lines.filter(Boolean).join('\n')} />
      </p>
    );
  }
  if (request.type === 'proposal') {
    return (
      <>
        <Paragraph text={visible(request.text)} />
        {request.block && <pre>{visible(request.block)}</pre>}
        {request.warnings?.map((warning) => (
          <Paragraph key={warning} class="callout warn" text={visible(warning)} />
        ))}
      </>
    );
  }

  const detail = visible(request.detail);
  return (
    <>
      {request.reason && <p class="muted">{request.reason}</p>}
      {request.format === 'diff' ? (
        <Diff patch={detail} />
      ) : (
        <pre>
          <Marked text={detail} />
        </pre>
      )}
      <Paragraph class="callout warn" text={request.warning} />
    </>
  );
}

function Verdict({ scope, draftName, disabled, answer }: Answering & { scope?: string }): VNode {
  const [reason, setReason] = useUnsent(draftName, '');
  const button = (label: string, given: Answer, style?: string): VNode => (
    <button type="button" class={style} disabled={disabled} onClick={() => answer(given)}>
      {label}
    </button>
  );
  return (
    <>
      <div class="buttons">
        {button('Allow', { type: 'allow', scope: 'once' }, 'primary')}
        {scope && button('Allow for session', { type: 'allow', scope: 'session' })}
        {button('Deny', { type: 'deny', reason: reason.trim() || undefined }, 'danger')}
        <input
          aria-label="Reason to deny"
          placeholder="If you deny, say why (optional)"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
      </div>
      {scope && <p class="muted small">For the session, this covers: {scope}</p>}
    </>
  );
}

function Decision({ proposal, draftName, disabled, answer }: Answering & { proposal: Proposal }): VNode {
  const { choices, danger, fields = [] } = proposal;
  const [edited, setEdited] = useUnsent<Record<string, string>>(draftName, {});
  return (
    <>
      {fields.map(({ name, label, value, multiline }) => (
        <label key={name}>
          {label}
          <textarea
            rows={multiline ? Math.min(8, value.split('\n').length + 1) : 1}
            value={edited[name] ?? value}
            onInput={({ currentTarget }) => setEdited({ ...edited, [name]: currentTarget.value })}
          />
        </label>
      ))}
      <div class="buttons">
        {choices.map((choice, index) => (
          <button
            type="button"
            key={choice}
            class={index > 0 ? undefined : danger ? 'danger' : 'primary'}
            disabled={disabled}
            onClick={() => answer({ type: 'allow', scope: 'once', choice, fields: edited })}
          >
            {choice}
          </button>
        ))}
        <button type="button" disabled={disabled} onClick={() => answer({ type: 'deny' })}>
          {proposal.decline ?? 'Cancel'}
        </button>
      </div>
    </>
  );
}

/** With `free`, an option of the dialog spends money, and any other key may choose it. */
function Keys({
  screen,
  free,
  disabled,
  press,
}: {
  screen: string;
  free?: string[];
  disabled: boolean;
  press(key: string): void;
}): VNode {
  const maySpend = (key: string): boolean => free !== undefined && !free.includes(key);
  return (
    <>
      {free && <p class="callout warn">An option here spends money. The keys in red may choose it.</p>}
      <div class="buttons">
        {dialogKeys(screen).map((key) => (
          <button
            type="button"
            key={key}
            class={maySpend(key) ? 'danger' : undefined}
            disabled={disabled}
            onClick={() => press(key)}
          >
            {key}
          </button>
        ))}
      </div>
    </>
  );
}
