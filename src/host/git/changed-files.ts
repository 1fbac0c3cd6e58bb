// Git would open these files by name, and a session can turn a folder into a link at any moment. So Hero reads
// them itself, and gives git copies.
import { lstat, mkdir, readlink, realpath, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { HeroError } from '../../domain/errors.js';
import { readExactly } from './read-exactly.js';

const MOST_FILES = 5000;
const MOST_FILE_BYTES = 2_000_000;
/** Past this much in all, further files are only named. */
const MOST_BYTES = 50_000_000;

export type ChangedFile =
  | { path: string; type: 'gone' }
  | { path: string; type: 'link'; target: string }
  | { path: string; type: 'file'; content: Buffer; mode: number };

export async function readChangedFiles(top: string, paths: string[]): Promise<ChangedFile[]> {
  if (paths.length > MOST_FILES) {
    const text = `More than ${MOST_FILES} files have changed, such as \`${paths[0]}\`. List generated folders in \`.gitignore\`.`;
    throw new HeroError('limit_reached', text);
  }
  const files: ChangedFile[] = [];
  let room = MOST_BYTES;
  for (const path of paths) {
    const file = await readChangedFile(top, path, Math.min(room, MOST_FILE_BYTES));
    if (file.type === 'file') room -= file.content.length;
    files.push(file);
  }
  return files;
}

async function readChangedFile(top: string, path: string, mostBytes: number): Promise<ChangedFile> {
  const full = join(top, path);
  const isDirect = (await realpath(dirname(full)).catch(() => undefined)) === dirname(full);
  const found = isDirect && (await lstat(full).catch(() => undefined));
  if (!found || !(found.isFile() || found.isSymbolicLink())) return { path, type: 'gone' };
  if (found.isSymbolicLink()) return { path, type: 'link', target: await readlink(full) };

  const read = await readExactly(full, mostBytes).catch(() => 'unreadable' as const);
  const mode = found.mode & 0o100 ? 0o700 : 0o600;
  if (typeof read !== 'string') return { path, type: 'file', content: read, mode };
  // The zero byte has git report it as a binary file, and the rest changes when the file does.
  return { path, type: 'file', content: Buffer.from(`\0${read} ${found.size} ${found.mtimeMs}`), mode };
}

export async function writeCopies(folder: string, files: ChangedFile[]): Promise<void> {
  // Every folder comes first, so that nothing is written through one of the links.
  for (const parent of new Set(files.map(({ path }) => dirname(join(folder, path)))))
    await mkdir(parent, { recursive: true });

  for (const file of files) {
    const path = join(folder, file.path);
    if (file.type === 'link') await symlink(file.target, path);
    if (file.type === 'file') await writeFile(path, file.content, { mode: file.mode, flag: 'wx' });
  }
}
