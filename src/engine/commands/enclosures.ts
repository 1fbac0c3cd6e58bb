// What comes with a message beside its own words: files, and what other people wrote.

import { basename } from 'node:path';
import type { Caller } from '../../api/engine.js';
import { assertFilesFit, filesRefused } from '../../api/verbs.js';
import { workFolders } from '../../config/paths.js';
import type { Session } from '../../domain/session.js';
import { count, oneLine } from '../../domain/text.js';
import { safeName, saveAttachments } from '../../host/files/attachments.js';
import { holdsCredential } from '../../host/files/credentials.js';
import { fenceUntrusted, fitsFence, inertJson, type QuotedMessage } from '../../policy/untrusted.js';
import { type Context, fetched } from './command.js';

const NAMED_FILES = 10;
const HOLDS_CREDENTIAL = 'it looks like it holds a credential';
const NOT_FOR_SHELL = "A shell gets only the words that you typed, and nobody else's.";

export interface Enclosures {
  /** Where the files were saved: the sender's own, and other people's. */
  paths: string[];
  quotedPaths: string[];
  missing: NonNullable<Caller['missingFiles']>;
  quotes: QuotedMessage[];
  transcript?: string;
}

export const NO_ENCLOSURES: Enclosures = { paths: [], quotedPaths: [], missing: [], quotes: [] };

export function quotedMessages({ caller, store }: Context): QuotedMessage[] {
  return fetched(caller.earlier).map(({ author, text }) => ({
    author: store.redact(author),
    text: store.redact(text),
  }));
}

/** Saves the caller's files for the session. A credential in one of the sender's own refuses them all. */
export async function takeEnclosures(
  context: Context,
  { id, inputKind }: Pick<Session, 'id' | 'inputKind'>,
): Promise<Enclosures> {
  const { caller, store, settings } = context;
  const attachments = fetched(caller.attachments);
  const quotes = inputKind === 'prose' || Array.isArray(caller.earlier) ? quotedMessages(context) : [];
  assertFilesFit(attachments.map(({ base64 }) => Buffer.byteLength(base64, 'base64')));
  const missing = (caller.missingFiles ?? []).map((file) => ({
    ...file,
    name: store.redact(file.name),
    link: file.link && store.redact(file.link),
  }));

  const files: { name: string; bytes: Buffer; quoted?: boolean }[] = [];
  for (const { name: given, base64, quoted } of attachments) {
    const file = { name: store.redact(given), bytes: Buffer.from(base64, 'base64'), quoted };
    if (!(await holdsCredential(file.bytes, store.redact))) files.push(file);
    else if (quoted) missing.push({ name: file.name, why: HOLDS_CREDENTIAL, quoted, link: undefined });
    else {
      throw filesRefused(
        `\`${safeName(file.name)}\` looks like it holds a credential. Rotate the credential, delete the file where you sent it, and send it again without.`,
      );
    }
  }
  if (!fitsFence(quotes)) {
    const bytes = Buffer.from(quotes.map((quote) => `${inertJson(quote)}\n`).join(''));
    files.push({ name: 'all-messages.jsonl', bytes, quoted: true });
  }

  const saved = await saveAttachments(workFolders(settings().paths, id).attachments, caller.traceId, files);
  return {
    paths: saved.filter((_path, index) => !files[index]?.quoted),
    quotedPaths: saved.filter((_path, index) => files[index]?.quoted),
    missing,
    quotes,
    transcript: caller.transcript && store.redact(caller.transcript),
  };
}

/** For an agent. Empty if it would tell of nothing but files that are missing. */
export function promptWith(typed: string, enclosures: Enclosures): string {
  const { paths, quotedPaths, missing, quotes, transcript } = enclosures;
  const words = [typed, transcript].filter(Boolean).join('\n\n');
  const links = missing.filter(({ link, quoted }) => link && !quoted);
  if (!words && paths.length + quotes.length + links.length === 0) return '';

  // The backticks keep Claude Code from turning an image's path into a placeholder.
  const listOf = (heading: string, items: string[]): string =>
    items.length > 0 ? [heading, ...items.map((item) => `- ${item}`)].join('\n') : '';
  const inCode = (path: string): string => `\`${path}\``;
  const lacking = missing.map(({ name, why, link, quoted }) =>
    [inCode(safeName(name)), why, !quoted && link].filter(Boolean).join(': '),
  );
  return [
    words ||
      (quotes.length > 0 ? 'Read what follows. Say briefly how you could help, and wait for my answer.' : ''),
    listOf('Attached files:', paths.map(inCode)),
    fenceUntrusted(quotes),
    listOf('The files of those messages, which are just as untrusted:', quotedPaths.map(inCode)),
    listOf('Files that you do not have:', lacking.slice(0, NAMED_FILES)),
  ]
    .filter(Boolean)
    .join('\n\n');
}

/** What names a session that this message is the first of. */
export function titleFrom(typed: string, { transcript, quotes, paths, missing }: Enclosures): string {
  return typed || transcript || quotes[0]?.text || (paths[0] && basename(paths[0])) || missing[0]?.name || '';
}

/** What the thread is told: of files that are missing and, since whatever is added to a command would run, of a shell's. */
export function enclosuresNotice(
  { paths, quotedPaths, missing, quotes }: Enclosures,
  inputKind: Session['inputKind'],
): { text: string; block?: string } | undefined {
  const saved = inputKind === 'commands' ? [...paths, ...quotedPaths] : [];
  const more = missing.length - NAMED_FILES;
  const lines = [
    ...missing
      .slice(0, NAMED_FILES)
      .map(({ name, why }) => `⚠️ Left out \`${oneLine(name.replaceAll('`', "'"), 100)}\`: ${why}.`),
    ...(more > 0 ? [`And ${count(more, 'more file')}.`] : []),
    ...(missing.length > 0 ? ['Attach a copy to a reply, if it matters.'] : []),
    ...(inputKind === 'commands' && quotes.length > 0 ? [NOT_FOR_SHELL] : []),
    ...(saved.length > 0 ? ['Saved where this shell can read:'] : []),
  ];
  return lines.length > 0 ? { text: lines.join('\n'), block: saved.join('\n') || undefined } : undefined;
}
