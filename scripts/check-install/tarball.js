import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { output } from './commands.js';

/** Runs `npm pack` in a fresh clone, and resolves with the tarball's path. */
export async function pack(repository, clone) {
  await output('git', ['clone', '--quiet', repository, clone]);
  await output('npm', ['pack'], { cwd: clone });
  const name = readdirSync(clone).find((file) => file.endsWith('.tgz'));
  return join(clone, name);
}

export async function checkTarball(tarball) {
  const folder = join(dirname(tarball), 'unpacked');
  mkdirSync(folder);
  await output('tar', ['-xzf', tarball, '-C', folder]);
  const files = (await output('tar', ['-tzf', tarball])).trim().split('\n');
  assert.ok(files.includes('package/dist/cli/main.js'), 'The tarball holds no built program.');

  const isTest = (file) => /\/(tests?|fixtures)\/|\.test\./.test(file);
  const isBinary = (file) => !file.endsWith('.png') && readFileSync(join(folder, file)).includes(0);
  assert.deepEqual(files.filter(isTest), []);
  assert.deepEqual(files.filter(isBinary), []);
}
