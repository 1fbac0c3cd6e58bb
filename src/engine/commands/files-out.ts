import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { HeroError } from '../../domain/errors.js';
import { readWorkspaceFile } from '../../host/files/read-file.js';
import { redactFile, redactLongText } from '../../host/files/redact-file.js';
import { changeList, changesInWords } from '../../host/git/change-tracker.js';
import type { Redactor } from '../../policy/redaction.js';
import { type SessionContext, sessionVerb } from './command.js';

/** About a screenful. A longer patch is a file. */
const INLINE_BYTES = 3500;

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
  except: ['dashboard', 'personal'],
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
  async run(context) {
    const { sessions, session, store, caller } = context;
    if (session.state === 'archived' || (session.worktree && !session.worktree.gitDir)) {
      throw new HeroError('wrong_state', `The session is ${session.state}, and has no workspace to compare.`);
    }

    const { changes, patch, late } = await sessions.worker(session.id).program.changes.diff();
    const since = late ? 'since the last commit before Hero first looked' : 'since the session began';

    const cut = patch.cut ? ' The patch is cut off at its size limit: `!get` sends single files.' : '';
    const what = changes.length > 0 ? changesInWords(changes) : 'Nothing has changed';
    const text = store.redact(`${what} ${since}.${cut}`);
    const content = await redactPatch(patch.content, store.redact);
    const file = { name: 'changes.diff', title: `Changes in ${session.repo}`, content };
    if (!caller.origin) {
      const files = changes.map(({ path, lines }) => ({ path: store.redact(path), ...lines }));
      return { ...(await replyWithFile(context, file)), text, data: { files, patch: content.toString() } };
    }

    // Straight into the thread: the answer to a button would be private, and would come after the file.
    const isShort = content.length <= INLINE_BYTES;
    const block = isShort ? content.toString() : changeList(changes);
    if (!session.origin) return { text, block: store.redact(block) };
    if (!store.journal.traceHas(caller.traceId, 'notice'))
      store.journal.append(session.id, { kind: 'notice', level: 'info', text, block }, caller);
    if (!isShort) return replyWithFile(context, file);
    return { text: caller.sessionId ? '' : `The diff is in the thread of \`${session.id}\`.` };
  },
});

/** `.gitattributes` can have git show UTF-16 as text, zero bytes and all. */
async function redactPatch(patch: Buffer, redact: Redactor): Promise<Buffer> {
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
