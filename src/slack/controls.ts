import type { types } from '@slack/bolt';
import { z } from 'zod';
import { sha256 } from '../domain/digest.js';
import { parseJson } from '../domain/json.js';
import type { Question, Request } from '../domain/request.js';
import { oneLine } from '../domain/text.js';
import { type Block, plain } from './render/blocks.js';

export interface Command {
  verb: string;
  input: unknown;
}

/** Names a request, as the verbs `answer` and `key` take it. */
export interface RequestRef {
  session: string;
  request: string;
}

export type RequestLookup = (session: string, request: string) => Request | undefined;

type Style = 'primary' | 'danger';

const LABEL_CHARS = 75;
const VALUE_CHARS = 2000;
const OPTIONS_IN_A_GROUP = 10;
const ACTION_PREFIX = 'hero:';
const FEEDBACK = 'feedback';

const ref = { session: z.string(), request: z.string() };

/** What a button carries. Options go by their index, since a label can be longer than Slack allows. */
const controlSchema = z.union([
  z.object({ verb: z.string(), input: z.unknown().optional() }),
  z.object({ form: z.literal('choice'), ...ref, option: z.number() }),
  z.object({ form: z.enum(['answers', 'feedback']), ...ref }),
]);

const optionSchema = z.object({ value: z.string() });
const fieldSchema = z.object({
  value: z.string().nullish(),
  selected_option: optionSchema.nullish(),
  selected_options: z.array(optionSchema).nullish(),
});
const clickSchema = z.object({
  actions: z.array(z.object({ action_id: z.string(), value: z.string().optional() })),
  state: z.object({ values: z.record(z.string(), z.record(z.string(), fieldSchema)) }).nullish(),
});

/** A form's fields, by action id. */
type Fields = Map<string, z.output<typeof fieldSchema>>;

function button(label: string, control: z.input<typeof controlSchema>, style?: Style): types.Button {
  const value = JSON.stringify(control);
  if (value.length > VALUE_CHARS) throw new Error(`The button "${label}" carries more than Slack allows`);
  // Slack wants the action ids of one block to differ.
  const id = sha256(`${label}\n${value}`).slice(0, 12);
  const text = plain(oneLine(label, LABEL_CHARS));
  return { type: 'button', action_id: ACTION_PREFIX + id, text, value, ...(style && { style }) };
}

/** A button that runs a verb as whoever clicks it. */
export function commandButton(label: string, verb: string, input: unknown, style?: Style): types.Button {
  return button(label, { verb, input }, style);
}

export function buttonRow(buttons: types.Button[]): Block {
  return { type: 'actions', elements: buttons };
}

function field(id: string, label: string, element: types.InputBlockElement): Block {
  // Slack keeps what was typed across an edit of the message only while both ids stay the same.
  return {
    type: 'input',
    block_id: id,
    optional: true,
    label: plain(label),
    element: { ...element, action_id: id },
  };
}

function textField(id: string, label: string): Block {
  return field(id, label, { type: 'plain_text_input', multiline: true });
}

/** One click answers a lone question that takes one choice. */
export function choiceButtons(to: RequestRef, question: Question): Block {
  return buttonRow(
    question.options.map(({ label }, option) => button(label, { form: 'choice', ...to, option })),
  );
}

export function choiceFields(question: Question, index: number): Block[] {
  const options = question.options.map(({ label }, at) => ({
    text: plain(oneLine(label, LABEL_CHARS)),
    value: `${at}`,
  }));
  const fields: Block[] = [];
  for (let at = 0; at < options.length; at += OPTIONS_IN_A_GROUP) {
    const group = options.slice(at, at + OPTIONS_IN_A_GROUP);
    const label = at > 0 ? 'More choices' : question.multiple ? 'Choose any' : 'Choose one';
    const type = question.multiple ? 'checkboxes' : 'radio_buttons';
    fields.push(field(`choice-${index}-${at}`, label, { type, options: group }));
  }
  return fields;
}

export function ownAnswerField(question: Question, index: number): Block {
  return textField(`text-${index}`, question.options.length > 0 ? 'Or in your own words' : 'Your answer');
}

export function submitButton(to: RequestRef): types.Button {
  return button('Submit', { form: 'answers', ...to }, 'primary');
}

export function feedbackForm(to: RequestRef): Block[] {
  return [
    textField(FEEDBACK, 'Or say what to change'),
    buttonRow([button('Send feedback', { form: 'feedback', ...to })]),
  ];
}

/**
 * The command that a `block_actions` payload asks for, or what to tell the user. Undefined for whatever is
 * not a click on one of Hero's buttons, such as ticking a box.
 */
export function commandOf(body: unknown, lookUp: RequestLookup): Command | { problem: string } | undefined {
  const click = clickSchema.safeParse(body).data;
  const action = click?.actions[0];
  if (!action?.action_id.startsWith(ACTION_PREFIX)) return undefined;

  const control = parseJson(controlSchema, action.value);
  if (!control) return { problem: 'Hero cannot read that button. Send `!help` for the commands.' };
  if ('verb' in control) return { verb: control.verb, input: control.input };

  const { session, request } = control;
  const answerWith = (answer: object): Command => ({ verb: 'answer', input: { session, request, answer } });
  const fields: Fields = new Map(
    Object.values(click?.state?.values ?? {}).flatMap((block) => Object.entries(block)),
  );
  if (control.form === 'feedback') {
    const reason = fields.get(FEEDBACK)?.value?.trim();
    return reason
      ? answerWith({ type: 'deny', reason })
      : { problem: 'Write what to change, then press Send feedback.' };
  }

  const asked = lookUp(session, request);
  if (asked?.type !== 'question') return { problem: 'That question is no longer open.' };
  const answers = asked.questions.map((question, index) =>
    control.form === 'choice' ? labelsOf(question, [control.option]) : filledIn(question, index, fields),
  );
  const missing = asked.questions.find((_question, index) => answers[index]?.length === 0);
  if (missing) return { problem: `Answer "${oneLine(missing.text, 200)}", then press Submit.` };
  return answerWith({ type: 'answers', answers });
}

/** Where only one answer is taken, the user's own words win: a radio button cannot be cleared. */
function filledIn(question: Question, index: number, fields: Fields): string[] {
  const chosen = [...fields]
    .filter(([id]) => id.startsWith(`choice-${index}-`))
    .flatMap(([, state]) => state.selected_options ?? state.selected_option ?? [])
    .map(({ value }) => Number(value));
  const typed = fields.get(`text-${index}`)?.value?.trim();
  const answers = [...labelsOf(question, chosen), ...(typed ? [typed] : [])];
  return question.multiple ? answers : answers.slice(-1);
}

function labelsOf(question: Question, indexes: number[]): string[] {
  return indexes.flatMap((index) => question.options[index]?.label ?? []);
}
