import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Snapshots } from '../../src/engine/sessions/snapshots.js';
import { scratch } from '../support/scratch.js';

test('a burst cannot pass the limit, and a snapshot that never left gives way', async () => {
  const dir = scratch();
  const snapshots = new Snapshots(dir);
  const save = (session = 'one') => snapshots.save(session, Buffer.from('x'));
  const ids = (await Promise.allSettled(Array.from({ length: 55 }, () => save()))).flatMap(
    ({ value }) => value ?? [],
  );
  expect(ids).toHaveLength(50);
  await expect(save()).rejects.toMatchObject({ code: 'limit_reached' });
  expect(`${await snapshots.read('two', await save('two'))}`).toBe('x');

  utimesSync(join(dir, 'one', 'outgoing', ids[0]), 1, 1);
  await save();
  expect(await snapshots.read('one', ids[0])).toBeUndefined();
});
