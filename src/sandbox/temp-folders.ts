import { lstat, rm, symlink } from 'node:fs/promises';
import { sha256 } from '../domain/digest.js';
import { HeroError } from '../domain/errors.js';

function linkTo(scratch: string): string {
  return `/tmp/hero-${sha256(scratch).slice(0, 12)}`;
}

/** A short name for the scratch folder, for a program that takes a long one to be unusable for sockets. */
export async function createScratchLink(scratch: string): Promise<string> {
  const link = linkTo(scratch);
  const found = await lstat(link).catch(() => undefined);
  if (found && found.uid !== process.getuid?.()) {
    throw new HeroError('unavailable', `${link} belongs to another user. Start a new session.`);
  }
  await removeScratchLink(scratch);
  await symlink(scratch, link);
  return link;
}

export function removeScratchLink(scratch: string): Promise<void> {
  return rm(linkTo(scratch), { force: true });
}
