import type { types } from '@slack/bolt';
import { z } from 'zod';
import { sha256 } from '../../../domain/digest.js';
import type { Question } from '../../../domain/request.js';
import { oneLine } from '../../../domain/text.js';
import { type Block, plain } from './blocks.js';

/** Slack's limits for a label, a value and one row of buttons. */
const LABEL_CHARS = 75;
export const VALUE_CHARS = 2000;
export const MOST_BUTTONS = 25;
const OPTIONS_IN_A_GROUP = 10;
export const ACTION_PREFIX = 'hero:';
export const FEEDBACK = 'feedback';

/** Names a request, as the verbs `answer` and `key` take it. */
export interface RequestRef {
  session: string;
  request: string;
}

type Style = 'primary' | 'danger';

const ref = { session: z.string(), request: z.string() };

/** What a button carries. Options go by their index, since a label can be longer than Slack allows. */
export const controlSchema = z.union([
  z.object({ verb: z.string(), input: z.unknown().optional() }),
  z.object({ form: z.literal('choice'), ...ref, option: z.number() }),
  z.object({ form: z.enum(['answers', 'feedback']), ...ref }),
]);

export function labelOf(text: string): types.PlainTextElement {
  return plain(oneLine(text, LABEL_CHARS));
}

function button(label: string, control: z.input<typeof controlSchema>, style?: Style): types.Button {
  const value = JSON.stringify(control);
  if (value.length > VALUE_CHARS) throw new Error(`The button "${label}" carries more than Slack allows`);
  // Slack wants the action ids of one block to differ.
  const id = sha256(`${label}\n${value}`).slice(0, 12);
  const text = labelOf(label);
  return { type: 'button', action_id: ACTION_PREFIX + id, text, value, ...(style && { style }) };
}

/** A button that runs a verb as whoever clicks it. */
export function commandButton(label: string, verb: string, input: unknown, style?: Style): types.Button {
  return button(label, { verb, input }, style);
}

export function buttonRow(buttons: types.Button[]): Block {
  return { type: 'actions', elements: buttons };
}

export function field(id: string, label: string, element: types.InputBlockElement, optional = true): Block {
  // Slack keeps what was typed across an edit of the message only while both ids stay the same.
  return {
    type: 'input',
    block_id: id,
    optional,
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
    text: labelOf(label),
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
