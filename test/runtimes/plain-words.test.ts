import { expect, test } from 'vitest';
import { permissionsInWords } from '../../src/runtimes/codex/permissions.js';
import { errorInWords, fieldsInWords, resultInWords } from '../../src/runtimes/kit/plain-words.js';

test('data is shown field by field, and no text can pass for another field', () => {
  const input = { to: ['ada', { name: 'bo', cc: true }], body: 'Hi\nto: eve', 'a\nb': null, none: {} };
  expect(fieldsInWords(input).split('\n')).toEqual([
    ...['to:', '  - ada', '  - name: bo', '    cc: true'],
    ...['body:', '  | Hi', '  | to: eve', '"a\\nb": (none)', 'none: (empty)'],
  ]);
});

test('a result that is not JSON stays as it is', () => {
  expect(['{"id":7}', '{id: 7}', '"7"'].map(resultInWords)).toEqual(['id: 7', '{id: 7}', '"7"']);
});

test("an error keeps its provider's message, and the words around it", () => {
  expect(errorInWords('400 {"type":"error","error":{"message":"Too long"}}, url: x')).toBe(
    '400 Too long, url: x',
  );
  expect(errorInWords('{"code":7}')).toBe('code: 7');
});

test('a permission that Hero does not know is shown too', () => {
  const fileSystem = { write: ['/a'], entries: [{ access: 'write', path: { type: 'path', path: '/a' } }] };
  expect(permissionsInWords({ network: null, fileSystem })).toBe('write: /a');
  expect(permissionsInWords({ network: { enabled: true }, camera: true })).toContain('camera: true');
});
