import { describe, expect, it } from 'vitest';
import { formOf, readForm } from '../../src/domain/form.js';
import { formFor } from '../../src/runtimes/kit/elicitation.js';

const formWith = (properties, required = Object.keys(properties)) =>
  formOf('lab', 'Fill this in.', { type: 'object', properties, required });
const read = (property, ...given) => readForm(formWith({ field: property }).questions, [given]);

const COLOURS = { type: 'string', enum: ['r', 'g'], enumNames: ['Red', 'Green'] };
const TAGS = {
  type: 'array',
  minItems: 1,
  items: { anyOf: ['a', 'b'].map((id) => ({ const: id, title: `Tag ${id}` })) },
};

describe('an answer', () => {
  it.each([
    [{ type: 'string' }, [' as typed '], ' as typed '],
    [{ type: 'string', format: 'email' }, [' ada@example.com '], 'ada@example.com'],
    [{ type: 'string', maxLength: 2 }, ['🎉🎉'], '🎉🎉'],
    [{ type: 'number' }, ['-1.5'], -1.5],
    [{ type: 'integer', minimum: 0 }, ['0'], 0],
    [{ type: 'boolean' }, ['No'], false],
    [COLOURS, ['Green'], 'g'],
    [TAGS, ['Tag b', 'Tag a'], ['b', 'a']],
  ])('to %j gets its type', (property, given, value) => {
    expect(read(property, ...given)).toEqual({ content: { field: value } });
  });

  it.each([
    [{ type: 'string' }, [], 'Fill in "field" first.'],
    [{ type: 'string', minLength: 3 }, ['ab'], '"field" takes at least 3 characters.'],
    [{ type: 'string', format: 'date' }, ['31/01/2030'], '"field" takes a date such as 2030-01-31.'],
    [{ type: 'number' }, [' '], '"field" takes a number.'],
    [{ type: 'number' }, ['Infinity'], '"field" takes a number.'],
    [{ type: 'integer', maximum: 5 }, ['1.5'], '"field" takes a whole number, at most 5.'],
    [COLOURS, ['Blue'], '"field" takes one of: Red, Green.'],
    [COLOURS, ['Red', 'Green'], '"field" takes one of: Red, Green.'],
    [TAGS, [], '"field" takes at least 1 choice.'],
  ])('to %j is refused as %j', (property, given, problem) => {
    expect(read(property, ...given)).toEqual({ problem });
  });

  it('leaves out an optional field that is empty', () => {
    const { questions } = formWith({ name: { type: 'string' }, age: { type: 'integer' } }, ['name']);
    expect(readForm(questions, [['Ada'], []])).toEqual({ content: { name: 'Ada' } });
  });
});

describe('a form', () => {
  it('starts with its defaults, by their labels', () => {
    const { questions } = formWith({
      colour: { ...COLOURS, default: 'g' },
      notify: { type: 'boolean', default: false },
      copies: { type: 'integer', default: 0 },
    });
    expect(questions.map(({ field }) => field.initial)).toEqual([['Green'], ['No'], ['0']]);
  });

  it('keeps options with one title apart', () => {
    const twins = { ...COLOURS, enumNames: ['Same', 'Same'] };
    expect(read(twins, 'Same (g)')).toEqual({ content: { field: 'g' } });
  });

  it.each([
    ['a nested object', { address: { type: 'object' } }],
    ['a list of free texts', { tags: { type: 'array', items: { type: 'string' } } }],
    ['21 fields', Object.fromEntries(Array.from({ length: 21 }, (_, n) => [`f${n}`, { type: 'string' }]))],
  ])('with %s is left to the terminal', (_what, properties) => {
    expect(formWith(properties)).toBeUndefined();
  });

  it('for a page takes only a web address, and says where a local one opens', () => {
    const page = (url) => formFor({ server: 'lab', message: 'Sign in.', url })?.form.message;
    expect(page('javascript:alert(1)')).toBeUndefined();
    expect(page('http://localhost:8080/in')).toMatch(/on Hero's machine.*http:\/\/localhost:8080\/in$/s);
  });
});
