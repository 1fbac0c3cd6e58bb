import { z } from 'zod';
import { parseJson } from '../../domain/json.js';
import type { Question, Request } from '../../domain/request.js';
import { oneLine } from '../../domain/text.js';
import { ACTION_PREFIX, controlSchema, FEEDBACK } from '../render/controls.js';

interface ClickedCommand {
  verb: string;
  input: unknown;
}

export type RequestLookup = (session: string, request: string) => Request | undefined;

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

/**
 * The command that a `block_actions` payload asks for, or what to tell the user. Undefined for whatever is
 * not a click on one of Hero's buttons, such as ticking a box.
 */
export function commandOf(
  body: unknown,
  lookUp: RequestLookup,
): ClickedCommand | { problem: string } | undefined {
  const click = clickSchema.safeParse(body).data;
  const action = click?.actions[0];
  if (!action?.action_id.startsWith(ACTION_PREFIX)) return undefined;

  const control = parseJson(controlSchema, action.value);
  if (!control) return { problem: 'Hero cannot read that button. Send `!help` for the commands.' };
  if ('verb' in control) return { verb: control.verb, input: control.input };

  const { session, request } = control;
  const answerWith = (answer: object): ClickedCommand => ({
    verb: 'answer',
    input: { session, request, answer },
  });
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
