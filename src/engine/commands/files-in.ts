import { setImmediate as nextTurn } from 'node:timers/promises';
import { workFolders } from '../../config/paths.js';
import { HeroError } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { type AttachedFile, safeName, saveAttachments } from '../../host/files/attachments.js';
import type { Context } from './command.js';

/** For one message. */
const MOST_FILES = 10;
const MOST_MEGABYTES = 25;

/** Redaction blocks the event loop, so a file is searched in slices. They overlap by more than a token's length. */
const SLICE_BYTES = 128 * 1024;
const OVERLAP_BYTES = 8 * 1024;

/** Fetches what the caller attached, saves all of it or none for the session, and gives the paths. */
export async function takeFiles({ caller, store, settings }: Context, id: SessionId): Promise<string[]> {
  const { attachments = [] } = caller;
  if (attachments.length > MOST_FILES) {
    throw refusal(`One message may have ${MOST_FILES} files. Send them in several.`);
  }
  let room = MOST_MEGABYTES * 1e6;
  const tooLarge = refusal(`The files of one message may have ${MOST_MEGABYTES} MB together. Send less.`);
  if (attachments.reduce((sum, { size = 0 }) => sum + size, 0) > room) throw tooLarge;

  const files: AttachedFile[] = [];
  for (const attachment of attachments) {
    const chunks: Uint8Array[] = [];
    for await (const chunk of attachment.read()) {
      room -= chunk.length;
      if (room < 0) throw tooLarge;
      chunks.push(chunk);
    }
    const file = { name: store.redact(attachment.name), bytes: Buffer.concat(chunks) };
    if (await holdsCredential(file.bytes, store.redact)) {
      throw refusal(
        `\`${safeName(file.name)}\` looks like it holds a credential. Rotate the credential, delete the file from Slack, and send it again without.`,
      );
    }
    files.push(file);
  }
  return saveAttachments(workFolders(settings().paths, id).attachments, caller.trail, files);
}

/** For an agent. The backticks keep Claude Code from turning an image's path into a placeholder. */
export function withFiles(prompt: string | undefined, paths: string[]): string {
  const list = paths.length > 0 && ['Attached files:', ...paths.map((path) => `- \`${path}\``)].join('\n');
  return [prompt, list].filter(Boolean).join('\n\n');
}

/** For a shell's thread, since whatever is added to a command would run. */
export function filesNotice(paths: string[]): { text: string; block: string } {
  return { text: 'Saved where this shell can read:', block: paths.join('\n') };
}

function refusal(why: string): HeroError {
  return new HeroError('invalid_input', `That message was not delivered, and no file was saved. ${why}`);
}

async function holdsCredential(bytes: Buffer, redact: (text: string) => string): Promise<boolean> {
  // Git's test for a file that is not text.
  if (bytes.subarray(0, 8000).includes(0)) return false;
  for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
    const text = bytes.toString('utf8', at, at + SLICE_BYTES + OVERLAP_BYTES);
    if (redact(text) !== text) return true;
    await nextTurn();
  }
  return false;
}
