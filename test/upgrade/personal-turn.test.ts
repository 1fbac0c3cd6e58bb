import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect, Database } from '../../src/store/database.js';
import { scratch } from '../support/scratch.js';

const MIGRATIONS = new URL('../../src/store/migrations/', import.meta.url);

const STARTED = { kind: 'turn.started' };
const message = (markdown) => ({ kind: 'message', markdown });
const output = (text) => ({ kind: 'output', text });

test.each([
  [[STARTED, message('On it.'), message('Yes.')], { message: 'Yes.' }],
  [[STARTED, output('old\n'), STARTED, output('a\n'), output('b\n')], { output: 'a\nb\n' }],
  [[STARTED, message('On it.'), { kind: 'step', status: 'running' }], undefined],
  [[STARTED, message('Yes.'), { kind: 'turn.ended' }], undefined],
])('the personal channel keeps what a turn had said before the upgrade: %#', (events, said) => {
  const path = join(scratch(), 'hero.db');
  const old = connect(path);
  for (const name of readdirSync(MIGRATIONS).sort().slice(0, 5))
    old.exec(readFileSync(new URL(name, MIGRATIONS), 'utf8'));
  old.exec(`PRAGMA user_version = 5;
    INSERT INTO sessions (id, doc) VALUES ('s', '{"id":"s","state":"running"}');
    INSERT INTO personal_threads VALUES ('s', 'key', '{}');
    INSERT INTO cursors VALUES ('personal-journal', '${events.length}')`);
  const append = old.prepare(
    `INSERT INTO journal (at, session_id, kind, via, actor, body_hash, hash, body) VALUES (0, 's', ?, 'hero', 'daemon', '', '', ?)`,
  );
  for (const { kind, ...body } of [...events, message('Not read yet.')])
    append.run(kind, JSON.stringify({ ...body, turnId: 't' }));
  old.close();

  const db = new Database(path);
  expect(JSON.parse(db.get('SELECT doc FROM personal_threads').doc).said).toEqual(said);
  db.close();
});
