import { setImmediate as nextTurn } from 'node:timers/promises';
import { assertFilesFit, filesRefused } from '../../api/verbs.js';
import { workFolders } from '../../config/paths.js';
import type { SessionId } from '../../domain/session.js';
import { safeName, saveAttachments } from '../../host/files/attachments.js';
import type { Context } from './command.js';
import { fetched } from './command.js';

/** Redaction blocks the event loop, so a file is searched in slices. They overlap by more than a token's length. */
const SLICE_BYTES = 128 * 1024;
const OVERLAP_BYTES = 8 * 1024;

/** Saves all that the caller attached, or none of it, for the session, and gives the paths. */
export async function takeFiles({ caller, store, settings }: Context, id: SessionId): Promise<string[]> {
  const attachments = fetched(caller.attachments);
  assertFilesFit(attachments.map(({ base64 }) => Buffer.byteLength(base64, 'base64')));
  const files = attachments.map(({ name, base64 }) => ({
    name: store.redact(name),
    bytes: Buffer.from(base64, 'base64'),
  }));
  for (const file of files) {
    if (await holdsCredential(file.bytes, store.redact)) {
      throw filesRefused(
        `\`${safeName(file.name)}\` looks like it holds a credential. Rotate the credential, delete the file where you sent it, and send it again without.`,
      );
    }
  }
  return saveAttachments(workFolders(settings().paths, id).attachments, caller.traceId, files);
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
