import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { AUTONOMY } from '../../../../api/describe.js';
import type { Answer, Proposal, Question, Request } from '../../../../domain/request.js';
import { visible } from '../../../../domain/text.js';
import { run } from '../api.js';
import { Paragraph, Problem, submitTo } from '../elements.js';
import { useAction } from '../hooks.js';
import { Markdown } from '../markdown.js';

const TITLES = { question: 'A question', plan: 'A plan', dialog: 'A dialog in the terminal' };
const DIFF_TONES: Record<string, string> = { '+': 'added', '-': 'removed' };
const DIALOG_KEYS = ['Up', 'Down', 'Enter', 'Escape', 'y', 'n', '1', '2', '3'];
/** A card may appear where the last one stood. The second half of a double click must not answer it. */
const ARMING_MS = 600;

/** An open request. Only a button answers it: nothing is focused, and Enter in a field approves nothing. */
export function RequestCard({
  session,
  id,
  request,
}: {
  session: string;
  id: string;
  request: Request;
}): VNode {
  const { busy, error, attempt } = useAction();
  const [armed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  const send = (verb: string, input: object): void =>
    void attempt(() => run(verb, { session, request: id, ...input }));
  const answer = (answer: Answer): void => send('answer', { answer });

  return (
    <fieldset class="card request" disabled={busy || !armed} aria-label={titleOf(request)}>
      <h2>{titleOf(request)}</h2>
      {request.type === 'question' ? (
        <Questions questions={request.questions} answer={answer} />
      ) : (
        <RequestBody request={request} />
      )}
      {(request.type === 'approval' || request.type === 'plan') && (
        <Verdict scope={request.type === 'approval' ? request.sessionScope : undefined} answer={answer} />
      )}
      {request.type === 'approval' && request.offersAutonomy && (
        <p class="aside">
          <button type="button" onClick={() => send('profile', { name: 'autonomous' })}>
            {AUTONOMY.label}
          </button>{' '}
          {AUTONOMY.effect}
        </p>
      )}
      {request.type === 'proposal' && <Decision proposal={request} answer={answer} />}
      {request.type === 'dialog' && (
        <div class="buttons">
          {DIALOG_KEYS.map((key) => (
            <button type="button" key={key} onClick={() => send('key', { keys: [key] })}>
              {key}
            </button>
          ))}
        </div>
      )}
      <Problem text={error} />
    </fieldset>
  );
}

export function titleOf(request: Request): string {
  return 'title' in request ? visible(request.title) : TITLES[request.type];
}

/** All that is asked, never cut. */
export function RequestBody({ request }: { request: Request }): VNode {
  if (request.type === 'plan') return <Markdown text={request.markdown} />;
  if (request.type === 'dialog') return <pre class="screen">{request.screen}</pre>;
  if (request.type === 'question')
    return <p class="verbatim">{request.questions.map(({ text }) => text).join('\n')}</p>;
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
      {request.format === 'diff' ? <Diff patch={detail} /> : <pre>{detail}</pre>}
      <Paragraph class="callout warn" text={request.warning} />
    </>
  );
}

export function Diff({ patch }: { patch: string }): VNode {
  return (
    <pre>
      {patch.split(/^/m).map((line, index) => (
        <span key={index} class={DIFF_TONES[line.charAt(0)]}>
          {line}
        </span>
      ))}
    </pre>
  );
}

function Verdict({ scope, answer }: { scope?: string; answer(answer: Answer): void }): VNode {
  const [reason, setReason] = useState('');
  return (
    <>
      <div class="buttons">
        <button type="button" class="primary" onClick={() => answer({ type: 'allow', scope: 'once' })}>
          Allow
        </button>
        {scope && (
          <button type="button" onClick={() => answer({ type: 'allow', scope: 'session' })}>
            Allow for session
          </button>
        )}
        <button
          type="button"
          class="danger"
          onClick={() => answer({ type: 'deny', reason: reason.trim() || undefined })}
        >
          Deny
        </button>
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

function Decision({ proposal, answer }: { proposal: Proposal; answer(answer: Answer): void }): VNode {
  const { choices, danger, fields = [] } = proposal;
  const [edited, setEdited] = useState<Record<string, string>>({});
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
            onClick={() => answer({ type: 'allow', scope: 'once', choice, fields: edited })}
          >
            {choice}
          </button>
        ))}
        <button type="button" onClick={() => answer({ type: 'deny' })}>
          {proposal.decline ?? 'Cancel'}
        </button>
      </div>
    </>
  );
}

function Questions({ questions, answer }: { questions: Question[]; answer(answer: Answer): void }): VNode {
  const [missing, setMissing] = useState(false);

  function submit(form: FormData): void {
    const answers = questions.map(({ multiple }, index) => {
      const given = form
        .getAll(`${index}`)
        .map((value) => `${value}`.trim())
        .filter(Boolean);
      // The free text comes last, and replaces a single choice.
      return multiple ? given : given.slice(-1);
    });
    const complete = answers.every((given) => given.length > 0);
    setMissing(!complete);
    if (complete) answer({ type: 'answers', answers });
  }

  return (
    <form onSubmit={submitTo((form) => submit(new FormData(form)))}>
      {questions.map(({ text, options, multiple }, index) => (
        <fieldset key={index}>
          <legend>{text}</legend>
          {options.map(({ label, description }) => (
            <label key={label} class="check">
              <input type={multiple ? 'checkbox' : 'radio'} name={`${index}`} value={label} />
              <span>
                {label} {description && description !== label && <span class="muted">{description}</span>}
              </span>
            </label>
          ))}
          <input
            name={`${index}`}
            aria-label="Another answer"
            placeholder="Another answer"
            autocomplete="off"
          />
        </fieldset>
      ))}
      {missing && <Problem text="Give an answer to each question." />}
      <div class="buttons">
        <button type="submit" class="primary">
          Answer
        </button>
        <button type="button" onClick={() => answer({ type: 'deny' })}>
          Decline
        </button>
      </div>
    </form>
  );
}
