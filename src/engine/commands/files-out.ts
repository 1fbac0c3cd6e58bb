import { relative, resolve } from 'node:path';
import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { unquote } from '../../api/verbs.js';
import { HeroError } from '../../domain/errors.js';
import type { NoticeExtras } from '../../domain/events.js';
import { isWithin } from '../../domain/folders.js';
import { imageTypeOf } from '../../domain/images.js';
import { shorten, tailOf } from '../../domain/text.js';
import { readingsOf, readWorkspaceFile } from '../../host/files/read-file.js';
import { redactFile, redactLongText } from '../../host/files/redact-file.js';
import { changeList, changesInWords, type FileChange, LISTED_FILES } from '../../host/git/change-tracker.js';
import type { Redactor } from '../../policy/redaction.js';
import { showImage } from '../sessions/images.js';
import { SessionRecord } from '../sessions/record.js';
import { type SessionContext, sessionVerb } from './command.js';

/** About a screenful. A longer patch is a file. */
const INLINE_BYTES = 3500;
/** What a button shows on a phone, and what it can carry. */
const LABEL_CHARS = 30;
const BUTTON_PATH_CHARS = 1500;

interface OutgoingFile {
  name: string;
  title: string;
  /** Already redacted. */
  content: Buffer;
}

export const get = sessionVerb({
  name: 'get',
  summary: 'Send a file from the workspace',
  access: 'owner',
  except: ['personal'],
  words: ['<path...>'],
  input: z.object({ path: z.string().trim().min(1, 'is missing').max(4096, 'is too long') }),
  async run(context, { path }) {
    return replyWithFile(context, await workspaceFile(context, path));
  },
});

export const diff = sessionVerb({
  name: 'diff',
  summary: 'Show what has changed since the session began',
  access: 'owner',
  readOnly: true,
  words: ['[path...]'],
  flags: { turn: { value: 'N', help: 'only the Nth turn that changed files' } },
  input: z.object({
    path: z.string().trim().max(4096, 'is too long').optional(),
    turn: z.coerce.number('must be a number').int('must be a whole number').optional(),
    /** How many files an earlier page of the list has named. */
    skip: z.int().nonnegative().default(0),
  }),
  async run(context, { path, turn, skip }) {
    const { session, store, caller } = context;
    const { changes, patch, when } = await compare(context, path, turn);

    const cut = patch.cut
      ? ' The patch is cut off at its size limit: `!diff <path>` shows single files.'
      : '';
    const nothing = path
      ? `Nothing has changed at \`${shorten(unquote(path), 200)}\``
      : 'Nothing has changed';
    const text = store.redact(`${changes.length > 0 ? changesInWords(changes) : nothing} ${when}.${cut}`);
    const content = await redactPatch(patch.content, store.redact);
    const file = { name: 'changes.diff', title: `Changes in ${session.repo}`, content };
    if (!caller.origin) {
      const files = changes.map(({ path, lines }) => ({ path: store.redact(path), ...lines }));
      return { ...(await replyWithFile(context, file)), text, data: { files, patch: content.toString() } };
    }

    // Straight into the thread: the answer to a button would be private, and would come after the file.
    const isShort = content.length <= INLINE_BYTES;
    const block = isShort ? content.toString() : changeList(changes.slice(skip));
    if (!session.origin) return { text, block: store.redact(block) };
    const buttons = isShort || changes.length === 1 ? undefined : fileButtons(changes, { path, turn, skip });
    if (!store.journal.traceHas(caller.traceId, 'notice'))
      store.journal.append(session.id, { kind: 'notice', level: 'info', text, block, buttons }, caller);
    if (!isShort && skip === 0) return replyWithFile(context, file);
    return { text: caller.sessionId ? '' : `The diff is in the thread of \`${session.id}\`.` };
  },
});

/** The patch is not redacted. `typed` names a file or a folder. */
function compare(
  { sessions, session }: SessionContext,
  typed?: string,
  number?: number,
): Promise<{ changes: FileChange[]; patch: { content: Buffer; cut: boolean }; when: string }> {
  return sessions.worker(session.id).program.changes.review(async ({ tracker, base, tree, late, turns }) => {
    const turn = turns.find((each) => each.number === number);
    if (number !== undefined && !turn)
      throw new HeroError('not_found', `Hero has no record of turn ${number}. \`!diff\` shows all changes.`);
    const { before, after } = turn ?? { before: base, after: tree };
    const since = late ? 'since the last commit before Hero first looked' : 'since the session began';
    const when = turn ? 'in that turn' : since;

    const all = await tracker.compare(before, after);
    if (!typed) return { changes: all, patch: await tracker.patch(before, after), when };
    const under = (folder: string): FileChange[] =>
      all.filter(({ path, from = path }) =>
        [path, from].some((name) => isWithin(resolve(session.cwd, name), folder)),
      );
    const folder = [...readingsOf(typed)]
      .map((name) => resolve(session.cwd, name))
      .find((each) => under(each).length > 0);
    if (!folder || !isWithin(folder, session.cwd))
      return { changes: [], patch: { content: Buffer.alloc(0), cut: false }, when };
    const changes = under(folder);
    // Without its other name, a renamed file would look new.
    const paths = [
      relative(session.cwd, folder),
      ...changes.flatMap(({ path, from }) => (from ? [path, from] : [])),
    ];
    return { changes, patch: await tracker.patch(before, after, paths), when };
  });
}

function fileButtons(
  changes: FileChange[],
  asked: { path?: string; turn?: number; skip: number },
): NoticeExtras['buttons'] {
  const skip = asked.skip + LISTED_FILES;
  const files = changes
    .slice(asked.skip, skip)
    .filter(({ path }) => JSON.stringify(path).length <= BUTTON_PATH_CHARS)
    .map(({ path }) => ({
      label: tailOf(path, LABEL_CHARS),
      verb: 'diff',
      input: { path, turn: asked.turn },
    }));
  return changes.length > skip
    ? [...files, { label: 'More files', verb: 'diff', input: { ...asked, skip } }]
    : files;
}

/** `.gitattributes` can have git show UTF-16 as text, zero bytes and all. */
export async function redactPatch(patch: Buffer, redact: Redactor): Promise<Buffer> {
  const redacted = await redactFile(patch, redact);
  return redacted ?? Buffer.from(await redactLongText(patch.toString().replaceAll('\0', ''), redact));
}

export async function workspaceFile(
  { session, settings, store }: SessionContext,
  typed: string,
): Promise<OutgoingFile> {
  const { name, path, content, redacted } = await readWorkspaceFile(session.cwd, typed, {
    settings: settings(),
    redact: store.redact,
  });
  return { name, title: redacted ? `${path} (redacted)` : path, content };
}

/** Once this resolves, the file reaches the session's thread once, even across restarts. A known trace id sends nothing. */
export async function sendFile(
  { store, caller, session }: SessionContext,
  { name, title, content }: OutgoingFile,
): Promise<void> {
  if (!session.origin || session.state === 'archived') {
    throw new HeroError('wrong_state', 'This session has no open thread to send a file to.');
  }
  if (content.length === 0) throw new HeroError('invalid_input', `\`${name}\` is empty.`);
  if (store.journal.traceHas(caller.traceId, 'file')) return;

  if (imageTypeOf(content))
    return showImage(new SessionRecord(store, session.id), { name, title, content }, caller);
  const snapshot = await store.snapshots.save(session.id, content);
  store.journal.append(session.id, { kind: 'file', name, title, snapshot, bytes: content.length }, caller);
}

/** Answers with a file: in the thread for a caller whose front end has threads, else in the reply itself. */
async function replyWithFile(context: SessionContext, file: OutgoingFile): Promise<Reply> {
  const { caller, session } = context;
  if (!caller.origin) {
    return { text: '', file: { name: file.name, base64: file.content.toString('base64') } };
  }
  await sendFile(context, file);
  return { text: caller.sessionId ? '' : `Sent \`${file.name}\` to the thread of \`${session.id}\`.` };
}
