import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inodesOfProtected, uncovered } from '../../src/host/sandbox/mount-points.js';
import { credentialStores } from '../../src/host/sandbox/private-paths.js';
import { scratch } from '../support/scratch.js';

test('a login that appears under a running shell is worth a warning, and what Claude Code writes at its start is not', async () => {
  const home = scratch();
  const recorded = await inodesOfProtected({ hidden: credentialStores({ HOME: home }), frozen: [] });
  mkdirSync(join(home, '.claude/backups'), { recursive: true });
  for (const name of ['.claude.json', '.netrc']) writeFileSync(join(home, name), '');
  expect(await uncovered(recorded)).toEqual([join(home, '.netrc')]);
});
