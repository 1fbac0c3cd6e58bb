import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { usageOf } from '../../src/api/verbs.js';
import { VERBS } from '../../src/engine/commands/catalogue.js';
import { isOffered } from '../../src/engine/commands/command.js';
import { personalVerbs } from '../../src/front-ends/personal/verbs.js';
import { HERO_BIN } from '../support/hero.js';

const rows = readFileSync(new URL('../../docs/commands.md', import.meta.url), 'utf8')
  .split('\n')
  .filter((line) => line.startsWith('| `'))
  .map((line) => ({
    line,
    cells: line
      .split('|')
      .map((cell) => cell.trim().replaceAll('`', ''))
      .slice(1),
  }));
const verbRows = rows.filter(({ cells }) => !cells[0].startsWith('hero '));
const typedVerbs = [...VERBS, ...personalVerbs({})].filter(
  (verb) => !verb.hidden && (isOffered(verb, 'slack') || isOffered(verb, 'personal')),
);

/** Every command that `--help` leads to, with its flags. */
async function commandsUnder(path) {
  const { stdout } = await promisify(execFile)(process.execPath, [HERO_BIN, ...path, '--help']);
  const [own, listed = ''] = stdout.split('\nCommands:\n');
  const flags = [...own.matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm)]
    .map(([, flag]) => flag)
    .filter((flag) => !/json|help|version/.test(flag));
  const names = [...listed.matchAll(/^ {2}([a-z][\w-]*)/gm)]
    .map(([, name]) => name)
    .filter((name) => name !== 'help');
  const found = names.length === 0 || flags.length > 0 ? [{ name: path.join(' '), flags }] : [];
  return found.concat(...(await Promise.all(names.map((name) => commandsUnder([...path, name])))));
}

test('the page gives each verb as it is typed, and who may use it', () => {
  const expected = typedVerbs.map((verb) => [
    `${verb.name} ${usageOf(verb)}`.trim(),
    verb.access.replace('reader', 'guest'),
  ]);
  expect(verbRows.map(({ cells }) => cells.slice(0, 2)).sort()).toEqual(expected.sort());
});

test('the page gives each command of the program, with all its flags', async () => {
  const commands = await commandsUnder([]);
  const nameOf = ({ cells }) => cells[0].replace(/^hero | [<["].*/g, '');
  for (const { name, flags } of commands) {
    const row = rows.find((candidate) => nameOf(candidate) === name);
    expect(row, name).toBeDefined();
    expect(
      // The page says once that each verb with a card takes this one.
      flags.filter(
        (flag) => !(flag === '--yes' ? rows.map(({ line }) => line).join() : row.line).includes(flag),
      ),
      name,
    ).toEqual([]);
  }
  const programRows = rows.filter((row) => !verbRows.includes(row)).map(nameOf);
  expect(programRows.filter((name) => !commands.some((command) => command.name === name))).toEqual([]);
});
