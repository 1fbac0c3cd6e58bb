import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import type { Redactor } from '../../policy/redaction.js';
import { changeList, changesInWords } from '../../workspace/change-words.js';
import { redactFile, redactLongText } from '../../workspace/redact-file.js';
import { sessionCommand } from '../command.js';
import { replyWithFile } from '../send-file.js';

/** About a screenful. A longer patch is a file. */
const INLINE_BYTES = 3500;

export const diff = sessionCommand({
  name: 'diff',
  summary: 'Show what has changed since the session began',
  access: 'owner',
  readOnly: true,
  input: z.object({}),
  async run(context) {
    const { sessions, session, store, caller } = context;
    if (session.state === 'archived' || (session.worktree && !session.worktree.gitDir)) {
      throw new HeroError('wrong_state', `The session is ${session.state}, and has no workspace to compare.`);
    }

    const { changes, patch, late } = await sessions.changesOf(session.id).diff();
    const since = late ? 'since the last commit before Hero first looked' : 'since the session began';

    const cut = patch.cut ? ' The patch is cut off at its size limit: `!get` sends single files.' : '';
    const what = changes.length > 0 ? changesInWords(changes) : 'Nothing has changed';
    const text = store.redact(`${what} ${since}.${cut}`);
    const content = await redactPatch(patch.content, store.redact);
    const file = { name: 'changes.diff', title: `Changes in ${session.repo}`, content };
    if (caller.actor.via !== 'slack') {
      const files = changes.map(({ path, lines }) => ({ path: store.redact(path), ...lines }));
      return { ...(await replyWithFile(context, file)), text, data: { files, patch: content.toString() } };
    }

    // Straight into the thread: the answer to a button would be private, and would come after the file.
    const isShort = content.length <= INLINE_BYTES;
    const block = isShort ? content.toString() : changeList(changes);
    if (!session.channel) return { text, block: store.redact(block) };
    if (store.journal.read({ trail: caller.trail, kinds: ['notice'], limit: 1 }).length === 0)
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
