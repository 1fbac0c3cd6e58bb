import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const root = fileURLToPath(new URL('..', import.meta.url));
const source = join(root, 'src');
const read = (path) => readFileSync(path, 'utf8');
const files = readdirSync(source, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
const folderOf = (file) => file.split('/')[0].replace(/\.js$/, '.ts');

/** Each folder's row in the table of docs/architecture.md. */
const table = read(join(root, 'docs/architecture.md')).split('## Folders')[1].split('\n## ')[0];
const rows = table.split('\n').filter((line) => line.startsWith('| `'));
const levels = new Map(
  rows.flatMap((row, level) => [...row.split('|')[1].matchAll(/`(.+?)`/g)].map(([, name]) => [name, level])),
);

const imports = files.flatMap((file) =>
  [...read(join(source, file)).matchAll(/(?:from |import |import\()'(\.[^']+)'/g)]
    .map(([, path]) => ({
      file,
      from: folderOf(file),
      to: folderOf(relative(source, join(source, dirname(file), path))),
    }))
    .filter(({ from, to }) => from !== to && to !== '..'),
);

test('the architecture page lists every folder', () => {
  expect([...levels.keys()].sort()).toEqual([...new Set(files.map(folderOf))].sort());
});

test('no import points up the table', () => {
  expect(
    imports
      .filter(({ from, to }) => levels.get(to) < levels.get(from))
      .map(({ file, to }) => `${file} -> ${to}`),
  ).toEqual([]);
});

test('no two folders import each other', () => {
  const pairs = new Set(imports.map(({ from, to }) => `${from} ${to}`));
  expect([...pairs].filter((pair) => pairs.has(pair.split(' ').reverse().join(' ')))).toEqual([]);
});

test("no code outside the runtimes tests a runtime's name", () => {
  const comparison = /(?:[=!]== |case )'(?:shell|claude|codex)'/;
  expect(
    files.filter((file) => folderOf(file) !== 'runtimes' && comparison.test(read(join(source, file)))),
  ).toEqual([]);
});
