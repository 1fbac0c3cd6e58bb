import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { pino } from 'pino';
import { beforeEach, expect, it } from 'vitest';
import { HERO } from '../../src/domain/actor.js';
import { eraseInput, pruneBatch } from '../../src/engine/journal/retention.js';
import { Indexer, SearchIndex } from '../../src/engine/journal/search.js';
import { Store } from '../../src/engine/store.js';
import { scratch } from '../support/scratch.js';

let store: Store;

beforeEach(() => {
  store = new Store(join(scratch(), 'hero.db'));
  store.sessions.insert({ id: 's1' });
  return () => store.close();
});

const newIndexer = () => new Indexer(store, pino({ enabled: false }));
const append = (event, traceId?) => store.journal.append('s1', event, { actor: HERO, traceId });
const print = (text) => append({ kind: 'output', text });
const find = (query, limit = 10, before?) => new SearchIndex(store.db).find(query, limit, before);
const seqsOf = (query) => find(query).map(({ seq }) => seq);
const numbered = (lines) => Array.from({ length: lines }, (_, line) => `row${line}\n`).join('');

function catchUp() {
  const indexer = newIndexer();
  while (indexer.slice());
}

it('finds words in any case, phrases and beginnings, newest first and in pages', () => {
  const first = print('The Café is open\n');
  const second = append({ kind: 'message', markdown: 'Open the cafe: see `src/app.ts`' });
  catchUp();
  expect(seqsOf('OPEN cafe')).toEqual([second, first]);
  expect(seqsOf('“is open”')).toEqual([first]);
  expect(seqsOf('src/app.ts')).toEqual([second]);
  expect(find('caf')[1].parts).toEqual(['The ', 'Café', ' is open']);
  expect(find('open', 1, find('open', 1)[0].position)).toMatchObject([{ seq: first }]);
});

it('reads no query as syntax', () => {
  const seq = print('this AND NOT that\n');
  catchUp();
  expect(seqsOf('AND NOT')).toEqual([seq]);
  const fragment = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom(...'" * ( ) ^ : - + \0 NEAR( OR text: abc'.split(' '), ' '),
  );
  fc.assert(
    fc.property(fc.array(fragment), (fragments) => void find(fragments.join(''))),
    { seed: 6, numRuns: 500 },
  );
});

it('indexes all of a long entry once, also after a crash in the middle of it', () => {
  const seq = print(numbered(20_000));
  newIndexer().slice();
  catchUp();
  for (const word of ['"row0"', '"row9999"', '"row19999"']) expect(seqsOf(word)).toEqual([seq]);
});

it('keeps one line of a flood', () => {
  print('y\n'.repeat(100_000));
  catchUp();
  expect(store.db.all('SELECT text FROM search')).toEqual([{ text: 'y' }]);
});

it('forgets pruned text at once, and then takes its words out of the file', () => {
  const seq = print(`${numbered(5000)}zanzibar\n`);
  catchUp();
  expect(seqsOf('zanzibar')).toEqual([seq]);

  pruneBatch(store, 's1', seq, { actor: HERO });
  expect(seqsOf('zanzibar')).toEqual([]);
  catchUp();
  expect(store.db.pragma('integrity_check')).toBe('ok');
  store.db.pragma('wal_checkpoint(TRUNCATE)');
  expect(readFileSync(store.path).includes('anzibar')).toBe(false);
});

it('indexes an input only once it is accepted, so never a password', () => {
  const seq = append({ kind: 'input.queued', inputId: 1, text: 'deploy it' }, 'first');
  append({ kind: 'input.queued', inputId: 2, text: 'hunter2' }, 'second');
  append({ kind: 'input.accepted', inputId: 1 }, 'first');
  catchUp();
  expect(seqsOf('deploy')).toEqual([seq]);
  expect(seqsOf('hunter2')).toEqual([]);

  eraseInput(store, 's1', 'first');
  catchUp();
  expect(store.db.all('SELECT text FROM search')).toEqual([]);
});
