import { execFileSync } from 'node:child_process';
import { constants, copyFileSync, mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { stablePath } from '../../src/config/installation.js';
import { scratch } from '../support/scratch.js';

const MODULE = new URL('../../dist/config/installation.js', import.meta.url).href;

test("the commands that Hero records still run after Homebrew has replaced Node's folder", () => {
  const prefix = join(scratch(), 'home brew');
  const keg = (version) => join(prefix, 'Cellar/node@22', version);
  const link = join(prefix, 'opt/node@22');
  for (const folder of [join(keg('22.1.0_1'), 'bin'), dirname(link)]) mkdirSync(folder, { recursive: true });
  copyFileSync(process.execPath, join(keg('22.1.0_1'), 'bin/node'), constants.COPYFILE_FICLONE);
  // Some builds of Node load libraries from beside their own folder.
  symlinkSync(join(dirname(process.execPath), '../lib'), join(keg('22.1.0_1'), 'lib'));
  symlinkSync('../Cellar/node@22/22.1.0_1', link);

  const script = `import(${JSON.stringify(MODULE)}).then((it) => console.log(JSON.stringify([it.HERO_COMMAND, it.programCommand('x')])))`;
  const [hero, program] = JSON.parse(execFileSync(join(link, 'bin/node'), ['-e', script]));
  expect([hero[0], program[0]]).toEqual([join(link, 'bin/node'), join(link, 'bin/node')]);

  renameSync(keg('22.1.0_1'), keg('22.2.0'));
  rmSync(link);
  symlinkSync('../Cellar/node@22/22.2.0', link);
  expect(execFileSync(hero[0], [hero[1], '--help'], { encoding: 'utf8' })).toContain('serve');
});

test('a path with no such link stays as it is', () => {
  const unlinked = join(scratch(), 'Cellar/node/22.1.0/bin/node');
  expect([unlinked, '/usr/bin/node'].map(stablePath)).toEqual([unlinked, '/usr/bin/node']);
});
