// A session's changes as data, file by file, for the dashboard. `diff` gives the same as a message.

import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import type { ChangedFileView, ChangesView } from '../../domain/changes.js';
import { HeroError } from '../../domain/errors.js';
import type { FileChange } from '../../host/git/change-tracker.js';
import { hasWorkspace, type Recording } from '../sessions/changes.js';
import { pullRequestsIn, statusKey } from '../shipping/pull-status.js';
import { type SessionContext, sessionVerb } from './command.js';
import { redactPatch } from './files-out.js';

/** What comes with the list of files. The other patches are asked for one by one. */
const INLINE = { files: 50, bytesOfOne: 60_000, bytesOfAll: 400_000 };

const input = z.object({
  turn: z.int().optional(),
  /** Only this file, with its patch however long it is. */
  path: z.string().max(4096, 'is too long').optional(),
  /** The patch of all files, as a file. */
  download: z.boolean().optional(),
});

export const changes = sessionVerb({
  name: 'changes',
  summary: 'List the files that the session or one turn changed, with their patches',
  access: 'owner',
  via: ['dashboard'],
  hidden: true,
  readOnly: true,
  input,
  run: (context, asked) =>
    context.sessions
      .worker(context.session.id)
      .program.changes.review((recording) => describeChanges(context, recording, asked)),
});

async function describeChanges(
  context: SessionContext,
  { tracker, base, tree, late, turns }: Recording,
  asked: z.output<typeof input>,
): Promise<Reply> {
  const { redact } = context.store;
  const turn = turns.find(({ number }) => number === asked.turn);
  if (asked.turn !== undefined && !turn)
    throw new HeroError('not_found', `Hero has no record of turn ${asked.turn}.`);
  const { before, after } = turn ?? { before: base, after: tree };

  if (asked.download) {
    const content = await redactPatch((await tracker.patch(before, after)).content, redact);
    return { text: '', file: { name: 'changes.diff', base64: content.toString('base64') } };
  }

  const all = await tracker.compare(before, after);
  const one = asked.path === undefined ? undefined : all.find(({ path }) => redact(path) === asked.path);
  if (asked.path !== undefined && !one)
    throw new HeroError('not_found', 'That file is no longer among the changes.');
  // Without its other name, a renamed file would look new.
  const { content, cut } = await tracker.patch(before, after, one && [one.path, one.from ?? one.path]);
  const patches = byFile(content);
  if (cut && !one) patches.pop();

  const files: ChangedFileView[] = [];
  let room = INLINE.bytesOfAll;
  for (const [index, change] of (one ? [one] : all).entries()) {
    const patch = patches[index];
    const fits =
      patch && (one || (index < INLINE.files && patch.length <= Math.min(room, INLINE.bytesOfOne)));
    if (fits) room -= patch.length;
    const text = fits ? (await redactPatch(patch, redact)).toString() : undefined;
    files.push({ ...withRedactedNames(change, redact), patch: text });
  }
  const data: ChangesView = {
    files,
    turns: turns.map(({ number, beganAt, undoneAt }) => ({
      number,
      beganAt,
      isUndone: undoneAt !== undefined,
    })),
    late,
    isCut: cut,
    hasWorkspace: hasWorkspace(context.session),
    pull: pullOf(context),
  };
  return { text: '', data };
}

/** In the order of the list of files. Git gives two patches with one heading for a file that became a link. */
function byFile(patch: Buffer): Buffer[] {
  const text = patch.toString('latin1');
  const headings = [...text.matchAll(/(?<![^\n])diff --git [^\n]*/g)];
  const starts = headings.filter(([line], at) => line !== headings[at - 1]?.[0]).map(({ index }) => index);
  return starts.map((start, at) => patch.subarray(start, starts[at + 1]));
}

function withRedactedNames({ path, from, lines }: FileChange, redact: (text: string) => string): FileChange {
  return { path: redact(path), from: from && redact(from), lines };
}

function pullOf({ store, session }: SessionContext): ChangesView['pull'] {
  const pull = pullRequestsIn(store).get(session.id);
  if (!pull) return undefined;
  const { number, isOpen } = pull;
  for (let before: number | undefined; ; ) {
    const page = store.journal.read({ sessionId: session.id, kinds: ['notice'], newestFirst: true, before });
    for (const { event } of page)
      if (event.kind === 'notice' && event.key === statusKey(pull)) return { number, isOpen, status: event };
    before = page.at(-1)?.seq;
    if (before === undefined) return { number, isOpen };
  }
}
