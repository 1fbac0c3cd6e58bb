// The forms that an MCP server can ask a user to fill in, which MCP calls elicitation.

import { z } from 'zod';
import type { FormField, Question, Request } from './request.js';
import { count } from './text.js';

/** A field takes up to two blocks of a chat message, and a menu holds a hundred options. */
const MOST_FIELDS = 20;
const MOST_OPTIONS = 100;

const FORMATS = new Map<string, [schema: z.ZodType, example: string]>([
  ['email', [z.email(), 'an email address']],
  ['uri', [z.url(), 'an address such as https://example.com']],
  ['date', [z.iso.date(), 'a date such as 2030-01-31']],
  ['date-time', [z.iso.datetime({ offset: true }), 'a time such as 2030-01-31T09:00:00Z']],
]);

const text = z.string().nullish();
const bound = z.number().nullish();
const titled = z.array(z.object({ const: z.string(), title: text })).nullish();
const choices = z.object({
  enum: z.array(z.string()).nullish(),
  enumNames: z.array(z.string()).nullish(),
  oneOf: titled,
  anyOf: titled,
});

const propertySchema = choices.extend({
  type: z.enum(['string', 'number', 'integer', 'boolean', 'array']),
  title: text,
  description: text,
  default: z.union([z.string(), z.number(), z.boolean(), z.array(z.string())]).nullish(),
  format: text,
  items: choices.nullish(),
  ...{ minimum: bound, minLength: bound, minItems: bound },
  ...{ maximum: bound, maxLength: bound, maxItems: bound },
});

const requestedSchema = z.object({
  properties: z.record(z.string(), propertySchema).default({}),
  required: z.array(z.string()).nullish(),
});

type Property = z.output<typeof propertySchema>;
type Value = string | number | boolean | (string | boolean)[];

/** Undefined if `schema` holds something that MCP does not allow in a form, or more than a card can show. */
export function formOf(
  server: string,
  message: string,
  schema: unknown,
): Extract<Request, { type: 'question' }> | undefined {
  const requested = requestedSchema.safeParse(schema ?? {}).data;
  if (!requested) return undefined;
  const questions = Object.entries(requested.properties).map(([name, property]) =>
    questionOf(name, property, !requested.required?.includes(name)),
  );
  const canBeShown = ({ options, multiple }: Question): boolean =>
    options.length <= MOST_OPTIONS && (options.length > 0 || !multiple);
  if (questions.length > MOST_FIELDS || !questions.every(canBeShown)) return undefined;
  return { type: 'question', questions, form: { server, message } };
}

function questionOf(name: string, property: Property, optional: boolean): Question {
  const options = optionsOf(property);
  const initial = [property.default ?? []]
    .flat()
    .map((given) => options.find(({ value }) => value === given)?.label ?? `${given}`);
  return {
    text: property.title || name,
    options: options.map(({ label }) => ({ label })),
    multiple: property.type === 'array',
    field: {
      name,
      type: property.type,
      hint: property.description || undefined,
      optional,
      initial: initial.filter(Boolean),
      values: options.map(({ value }) => value),
      min: property.minimum ?? property.minLength ?? property.minItems ?? undefined,
      max: property.maximum ?? property.maxLength ?? property.maxItems ?? undefined,
      format: property.format ?? undefined,
    },
  };
}

function optionsOf(property: Property): { label: string; value: string | boolean }[] {
  if (property.type === 'boolean')
    return [true, false].map((value) => ({ label: value ? 'Yes' : 'No', value }));
  const { enum: values, enumNames, oneOf, anyOf } = property.items ?? property;
  const options =
    (oneOf ?? anyOf)?.map((each) => ({ label: each.title || each.const, value: each.const })) ??
    (values ?? []).map((value, index) => ({ label: enumNames?.[index] || value, value }));
  // An answer names an option by its label.
  const areDistinct = new Set(options.map(({ label }) => label)).size === options.length;
  return options.map(({ label, value }) => ({
    label: (areDistinct ? label : `${label} (${value})`) || '(empty)',
    value,
  }));
}

/** The form's result, or what its user has to mend first. */
export function readForm(
  questions: Question[],
  answers: string[][],
): { content: Record<string, Value> } | { problem: string } {
  const entries: [string, Value][] = [];
  for (const [index, question] of questions.entries()) {
    const { field, text: label } = question;
    const given = answers[index] ?? [];
    if (!field || (given.length === 0 && field.optional)) continue;
    if (given.length === 0 && !question.multiple) return { problem: `Fill in "${label}" first.` };
    const read = question.options.length > 0 ? readChoice(question, field, given) : readText(field, given);
    if ('wanted' in read) return { problem: `"${label}" takes ${read.wanted}.` };
    entries.push([field.name, read.value]);
  }
  return { content: Object.fromEntries(entries) };
}

type Reading = { value: Value } | { wanted: string };

function readChoice({ options, multiple }: Question, field: FormField, given: string[]): Reading {
  const labels = options.map(({ label }) => label);
  const values = given.flatMap((label) => field.values?.[labels.indexOf(label)] ?? []);
  const [first] = values;
  if (values.length < given.length || (!multiple && values.length > 1))
    return { wanted: `${multiple ? 'any' : 'one'} of: ${labels.join(', ')}` };
  if (!multiple && first !== undefined) return { value: first };
  return isWithin(values.length, field) ? { value: values } : { wanted: rangeOf(field, 'choice') };
}

function readText(field: FormField, given: string[]): Reading {
  const typed = given.join('\n');
  if (field.type === 'string') {
    const [format, example = ''] = FORMATS.get(field.format ?? '') ?? [];
    const value = format ? typed.trim() : typed;
    if (format && !format.safeParse(value).success) return { wanted: example };
    return isWithin([...value].length, field) ? { value } : { wanted: rangeOf(field, 'character') };
  }
  const isWhole = field.type === 'integer';
  const value = z.coerce.number().safeParse(typed.trim() || undefined).data;
  if (value !== undefined && (!isWhole || Number.isInteger(value)) && isWithin(value, field))
    return { value };
  return { wanted: [isWhole ? 'a whole number' : 'a number', rangeOf(field)].filter(Boolean).join(', ') };
}

function isWithin(amount: number, { min = -Infinity, max = Infinity }: FormField): boolean {
  return amount >= min && amount <= max;
}

function rangeOf({ min, max }: FormField, unit?: string): string {
  const amount = (value: number): string => (unit ? count(value, unit) : `${value}`);
  if (min !== undefined && max !== undefined) return `${min} to ${amount(max)}`;
  if (min !== undefined) return `at least ${amount(min)}`;
  return max === undefined ? '' : `at most ${amount(max)}`;
}
