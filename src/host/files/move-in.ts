// A program: `move-in.js FOLDER`, with a JSON list of placements on stdin. A session may turn a folder into a link at
// any moment, and Node has no `openat`. So this enters each folder, checks where it is, and then uses bare names.

import { randomUUID } from 'node:crypto';
import {
  chmodSync,
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Placement } from './place-files.js';

const [root = ''] = process.argv.slice(2);
const placements: Placement[] = JSON.parse(await text(process.stdin));

/** False if there is no such folder, and it is not to be made. */
function enter(folder: string, make: boolean): boolean {
  let expected = root;
  process.chdir(root);
  for (const name of folder.split('/')) {
    if (process.cwd() !== expected) break;
    if (!lstatSync(name, { throwIfNoEntry: false })?.isDirectory()) {
      if (!make) return false;
      mkdirSync(name);
    }
    process.chdir(name);
    expected = join(expected, name);
  }
  if (process.cwd() !== expected) throw new Error(`${folder} leads through a link`);
  return true;
}

/** As git does, it takes along the folders that this leaves empty. */
function remove(path: string): void {
  if (enter(dirname(path), false)) rmSync(basename(path), { force: true });
  for (
    let folder = dirname(path);
    folder !== '.' && enter(dirname(folder), false);
    folder = dirname(folder)
  ) {
    try {
      rmdirSync(basename(folder));
    } catch {
      return;
    }
  }
}

function write(path: string, source: string): void {
  enter(dirname(path), true);
  const temporary = `.hero-${randomUUID()}`;
  try {
    if (lstatSync(source).isSymbolicLink()) symlinkSync(readlinkSync(source), temporary);
    else {
      // A private file stays private. The copy takes the mode of its source.
      const old = lstatSync(basename(path), { throwIfNoEntry: false });
      const access = (old?.mode ?? 0) & 0o666;
      if (old?.isFile())
        chmodSync(source, access | 0o400 | (lstatSync(source).mode & 0o100 ? (access & 0o444) >> 2 : 0));
      copyFileSync(source, temporary, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    }
    renameSync(temporary, basename(path));
  } finally {
    rmSync(temporary, { force: true });
  }
}

try {
  for (const { path, source } of placements) if (!source) remove(path);
  for (const { path, source } of placements) if (source) write(path, source);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
