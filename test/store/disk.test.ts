import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Disk } from '../../src/store/disk.js';
import { scratch } from '../support/scratch.js';

async function watchedDisk() {
  const database = join(scratch(), 'hero.db');
  await writeFile(`${database}-wal`, '');
  const file = await open(`${database}-wal`);
  await file.close();
  const datasync = vi.spyOn(Object.getPrototypeOf(file), 'datasync');
  onTestFinished(() => datasync.mockRestore());
  return { disk: new Disk(database), datasync };
}

test('a commit made while the log is being opened shares that sync', async () => {
  const { disk, datasync } = await watchedDisk();
  const first = disk.sync();
  // No file can be opened while only promises settle.
  for (let n = 0; n < 20; n++) await Promise.resolve();
  await Promise.all([first, disk.sync()]);
  expect(datasync).toHaveBeenCalledTimes(1);
});

test('a commit made once the sync has begun gets another', async () => {
  const { disk, datasync } = await watchedDisk();
  let second: Promise<void> | undefined;
  datasync.mockImplementationOnce(async () => {
    second = disk.sync();
  });
  await disk.sync();
  await second;
  expect(datasync).toHaveBeenCalledTimes(2);
});
