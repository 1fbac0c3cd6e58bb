import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const root = fileURLToPath(new URL('..', import.meta.url));
const read = (path) => readFileSync(join(root, path), 'utf8');
const paths = readdirSync(join(root, 'src'), { recursive: true });
const texts = new Map(
  paths.filter((path) => /\.tsx?$/.test(path)).map((path) => [path, read(`src/${path}`)]),
);
const files = [...texts.keys()];
const folderOf = (file) => file.split('/')[0];
const under = (...folders) => files.filter((file) => folders.includes(folderOf(file)));
const matching = (some, pattern) =>
  some.flatMap((file) => [...texts.get(file).matchAll(pattern)].map(([found]) => `${file}: ${found}`));

/** Imports of types count too. */
function importsOf(file) {
  return [...texts.get(file).matchAll(/(?:from |import |import\()'(\.[^']+)\.js'/g)]
    .map(([, path]) => join(dirname(file), path))
    .flatMap((path) => [`${path}.ts`, `${path}.tsx`].filter((target) => texts.has(target)));
}
const imports = files.flatMap((from) => importsOf(from).map((to) => ({ from, to })));
const listed = (some) => some.map(({ from, to }) => `${from} -> ${to}`);

/** Each folder's row in the table of docs/architecture.md. */
const table = read('docs/architecture.md').split('## Folders')[1].split('\n## ')[0];
const rows = table.split('\n').filter((line) => line.startsWith('| `'));
const levels = new Map(
  rows.flatMap((row, level) =>
    [...row.split('|')[1].matchAll(/`(.+?)\/?`/g)].map(([, name]) => [name, level]),
  ),
);
const levelOf = (file) => levels.get(folderOf(file));

test('the architecture page lists every folder', () => {
  expect([...levels.keys()].sort()).toEqual([...new Set(files.map(folderOf))].sort());
});

test('no import points up the table', () => {
  expect(listed(imports.filter(({ from, to }) => levelOf(to) < levelOf(from)))).toEqual([]);
});

test('no files import each other, directly or through others', () => {
  const circles = [];
  const done = new Set();
  function visit(file, way) {
    if (way.includes(file)) circles.push([...way.slice(way.indexOf(file)), file].join(' -> '));
    if (way.includes(file) || done.has(file)) return;
    for (const next of importsOf(file)) visit(next, [...way, file]);
    done.add(file);
  }
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});

test('front ends import nothing of the engine, the runtimes or the host', () => {
  const hidden = under('engine', 'runtimes', 'host');
  expect(
    listed(imports.filter(({ from, to }) => folderOf(from) === 'front-ends' && hidden.includes(to))),
  ).toEqual([]);
});

test("only Slack's front end opens Slack's tables", () => {
  const opens = /new Slack(?:Tables|Inbox)\(/g;
  const [own, others] = [true, false].map((isOwn) =>
    files.filter((file) => file.startsWith('front-ends/slack/') === isOwn),
  );
  expect(matching(own, opens)).not.toEqual([]);
  expect(matching(others, opens)).toEqual([]);
});

test("front ends and the engine stay out of each other's tables", () => {
  const schema = paths.filter((path) => path.endsWith('.sql')).map((path) => read(`src/${path}`));
  const tables = [...schema.join().matchAll(/CREATE (?:VIRTUAL )?TABLE (\w+)/g)].map(([, name]) => name);
  const ofFrontEnds = tables.filter((name) => /^(slack_|personal_|dashboard_|sign_ins)/.test(name));
  const ofEngine = tables.filter((name) => !ofFrontEnds.includes(name));
  const uses = (names) =>
    new RegExp(
      `(?:\\b(?:FROM|INTO|UPDATE|JOIN) |DocumentTable[^;]*\\([\\w.]+, ')(?:${names.join('|')})\\b`,
      'g',
    );

  expect(matching(under('engine'), uses(ofEngine))).not.toEqual([]);
  expect(matching(under('front-ends'), uses(ofEngine))).toEqual([]);
  expect(matching(under('engine', 'api'), uses(ofFrontEnds))).toEqual([]);
});

test("the engine uses none of Slack's words", () => {
  const words = /slack|mrkdwn|thread_?ts\b|\bts\b(?<!\.ts)|\bchannel(?:\b|Of|Id)/gi;
  expect(matching(under('engine', 'api'), words)).toEqual([]);
});

test("no code outside the runtimes tests a runtime's name", () => {
  const others = files.filter((file) => folderOf(file) !== 'runtimes');
  expect(matching(others, /(?:[=!]== |case )'(?:shell|claude|codex)'/g)).toEqual([]);
});
