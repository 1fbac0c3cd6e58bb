import { join } from 'node:path';
import { Hono } from 'hono';
import { expect, it, onTestFinished } from 'vitest';
import { entryInWords } from '../../src/api/describe.js';
import { HERO } from '../../src/domain/actor.js';
import { Store } from '../../src/engine/store.js';
import { COOKIE_LIFE_MS, LINK_LIFE_MS, SignIns } from '../../src/front-ends/dashboard/access.js';
import { csvLine } from '../../src/front-ends/dashboard/downloads.js';
import { inOrder } from '../../src/front-ends/dashboard/routes/overview.js';
import { personal } from '../../src/front-ends/dashboard/routes/personal.js';
import { transcriptPage } from '../../src/front-ends/dashboard/routes/session.js';
import { itemsOf } from '../../src/front-ends/dashboard/web/session/items.js';
import { engineOn } from '../support/engine.js';
import { scratch } from '../support/scratch.js';

function newStore() {
  const store = new Store(join(scratch(), 'hero.db'));
  onTestFinished(() => store.close());
  return store;
}

it('writes no CSV cell that a spreadsheet would run', () => {
  for (const cell of ['=1+1', '+1', '-1', '@SUM(A1)', '  =1', '\t1', '\r1', '＝1']) {
    expect(csvLine([cell])).toBe(`"'${cell}"\r\n`);
  }
  expect(csvLine(['a,=b', 'say "hi"\n=2'])).toBe('"a,=b","say ""hi""\n=2"\r\n');
});

it('says that an entry is damaged if it lacks the fields of its kind', () => {
  expect(entryInWords({ event: { kind: 'session.created' } })).toContain('damaged');
});

it('lets links and cookies expire', () => {
  let now = 0;
  const signIns = new SignIns(newStore().db, () => now);
  const [early, late] = [signIns.newLink(), signIns.newLink()];
  const pass = signIns.redeem(early);
  now = LINK_LIFE_MS;
  expect(signIns.redeem(late)).toEqual({});
  expect(signIns.admits(pass)).toBe(true);
  now = COOKIE_LIFE_MS;
  expect(signIns.admits(pass)).toBe(false);
});

it('lists first those that need a person, with workers under their parent', () => {
  const sessions = [
    { id: 'stopped', state: 'closed', activeAt: 9 },
    { id: 'lead', state: 'idle', createdAt: 1 },
    { id: 'calm', state: 'running', createdAt: 3, parentId: 'lead' },
    { id: 'asking', state: 'running', createdAt: 2, parentId: 'lead', needs: 'an approval' },
    { id: 'orphan', state: 'idle', createdAt: 4, parentId: 'archived' },
  ];
  expect(inOrder(sessions).map(({ id, depth }) => '-'.repeat(depth) + id)).toEqual([
    'lead',
    '-asking',
    '-calm',
    'orphan',
    'stopped',
  ]);
});

it('pages a long transcript without a gap, and shows an input where it took effect', async () => {
  const store = newStore();
  const engine = engineOn(store);
  const append = (event) => store.journal.append('s1', event, { actor: HERO, traceId: 't' });
  append({ kind: 'input.queued', inputId: 1, text: 'queued long before' });
  const texts = Array.from({ length: 10 }, (_, index) => `${index}`.repeat(100_000));
  for (const text of texts) append({ kind: 'output', text });
  append({ kind: 'input.dispatched', inputId: 1 });

  let page = await transcriptPage(engine, 's1', {});
  expect(itemsOf(page.entries).items.map(({ type }) => type)).toEqual(['output', 'input']);
  const pages = [page];
  while (page.earlier) {
    page = await transcriptPage(engine, 's1', { before: page.earlier });
    pages.unshift(page);
  }
  expect(pages).toHaveLength(4);
  const outputs = pages.flatMap(({ entries }) => entries.filter(({ event }) => event.kind === 'output'));
  expect(outputs.map(({ event }) => event.text[0]).join('')).toBe('0123456789');
});

it("gives a personal message's trace id under its released name", async () => {
  const app = new Hono();
  const messages = [{ traceId: 'slack:D1:1.0' }];
  personal(app, {
    settings: () => ({ repos: [] }),
    redact: (text) => text,
    personalOverview: async () => ({ asking: messages, recent: messages, requests: [] }),
  });
  const released = [{ trail: 'slack:D1:1.0' }];
  expect(await (await app.request('/api/personal')).json()).toMatchObject({
    asking: released,
    recent: released,
  });
});
