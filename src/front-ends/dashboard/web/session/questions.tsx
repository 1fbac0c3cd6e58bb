// An agent's questions, and an MCP server's form. What is sent is made from the same values that are drawn.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Answer, FormField, Question, Request } from '../../../../domain/request.js';
import { visible } from '../../../../domain/text.js';
import { Problem } from '../elements.js';
import { useUnsent } from '../unsent.js';

/** What each kind of card gets. */
export interface Answering {
  /** Names what is filled in, for `useUnsent`. */
  draftName: string;
  disabled: boolean;
  answer(answer: Answer): void;
}

interface Filled {
  chosen: string[];
  typed: string;
}

const INPUT_MODES: Partial<Record<string, 'email' | 'url'>> = { email: 'email', uri: 'url' };
const EXAMPLES: Partial<Record<string, string>> = { date: '2030-01-31', 'date-time': '2030-01-31T09:00:00Z' };

export function Questions({
  request,
  draftName,
  disabled,
  answer,
}: Answering & { request: Extract<Request, { type: 'question' }> }): VNode {
  const { questions, form } = request;
  const [filled, setFilled] = useUnsent(draftName, questions.map(initialOf));
  const [wasTried, setTried] = useState(false);
  const answers = filled.map(({ chosen, typed }) => [...chosen, typed.trim()].filter(Boolean));
  // The engine checks a form, and says which field is wrong.
  const isComplete = form !== undefined || answers.every((given) => given.length > 0);

  return (
    <>
      {form && <p class="verbatim">{visible(form.message)}</p>}
      {questions.map((question, index) => (
        <Field
          key={index}
          question={question}
          group={`${draftName} ${index}`}
          filled={filled[index] ?? initialOf(question)}
          fill={(value) => setFilled(filled.with(index, value))}
        />
      ))}
      {wasTried && !isComplete && <Problem text="Give an answer to each question." />}
      <div class="buttons">
        <button
          type="button"
          class="primary"
          disabled={disabled}
          onClick={() => (isComplete ? answer({ type: 'answers', answers }) : setTried(true))}
        >
          Answer
        </button>
        <button type="button" disabled={disabled} onClick={() => answer({ type: 'deny' })}>
          Decline
        </button>
      </div>
    </>
  );
}

function initialOf({ options, field }: Question): Filled {
  const initial = field?.initial ?? [];
  if (options.length === 0) return { chosen: [], typed: initial.join(' ') };
  return { chosen: initial.filter((given) => options.some(({ label }) => label === given)), typed: '' };
}

function Field(props: {
  question: Question;
  group: string;
  filled: Filled;
  fill(filled: Filled): void;
}): VNode {
  const { question, group, filled, fill } = props;
  const { text, options, multiple, field } = question;
  const { chosen, typed } = filled;

  function toggle(label: string): void {
    const others = multiple ? chosen.filter((each) => each !== label) : [];
    fill({ typed, chosen: multiple && chosen.includes(label) ? others : [...others, label] });
  }

  return (
    <fieldset>
      <legend>
        {text} {field?.optional && <span class="muted">(optional)</span>}
      </legend>
      {field?.hint && <p class="muted small">{field.hint}</p>}
      {options.map(({ label, description }) => (
        <label key={label} class="check">
          <input
            type={multiple ? 'checkbox' : 'radio'}
            name={group}
            checked={chosen.includes(label)}
            onChange={() => toggle(label)}
          />
          <span>
            {label} {description && description !== label && <span class="muted">{description}</span>}
          </span>
        </label>
      ))}
      {(!field || options.length === 0) && (
        <input
          aria-label={field ? text : 'Another answer, or a note'}
          placeholder={field ? placeholderOf(field) : 'Another answer, or a note'}
          inputMode={INPUT_MODES[field?.format ?? '']}
          autocomplete="off"
          value={typed}
          onInput={(event) => fill({ chosen, typed: event.currentTarget.value })}
        />
      )}
      {chosen.length > 0 && (typed.trim() !== '' || field?.optional) && (
        <p class="muted small">
          {!field && `Sends: ${[...chosen, typed.trim()].join(', ')} `}
          <button type="button" class="link" onClick={() => fill({ typed, chosen: [] })}>
            Clear the choice
          </button>
        </p>
      )}
    </fieldset>
  );
}

function placeholderOf({ type, format = '' }: FormField): string | undefined {
  if (type === 'string') return EXAMPLES[format];
  return type === 'integer' ? 'A whole number' : 'A number';
}
