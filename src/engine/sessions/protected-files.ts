// In the sandbox git cannot write agents' settings, hooks, or the rest of a monorepo, so a switch, a merge or a rebase
// leaves the old files. A card offers to finish that from outside.

import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { HERO } from '../../domain/actor.js';
import { sha256 } from '../../domain/digest.js';
import { HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import type { Proposal } from '../../domain/request.js';
import { count, listedFew } from '../../domain/text.js';
import { readExactly } from '../../host/files/untrusted-file.js';
import { checkOut, type Difference, differences, treeWith } from '../../host/git/trees.js';
import { mayRead, mayWrite } from '../../host/sandbox/path-rules.js';
import type { SandboxPolicy } from '../../host/sandbox/policy.js';
import type { StoredRequest } from '../store.js';
import type { Changes, Recording } from './changes.js';
import type { SessionRecord } from './record.js';
import { closeRequest, openRequest } from './requests.js';

/** The owner of these requests. */
export const CHECKOUT_CARD = 'checkout';

const MOST_PATCH_BYTES = 200_000;
const MOST_FILE_BYTES = 5_000_000;

/** Called before a launch, and after each burst of turns. */
export async function offerToFinishCheckout(
  record: SessionRecord,
  changes: Changes,
  policy: () => Promise<SandboxPolicy | undefined>,
): Promise<void> {
  const { cwd, confined, endedAt, profile, worktree } = record.session;
  // A fork's settings are left out on purpose.
  if (!confined || profile === 'read-only' || endedAt || worktree?.fromFork) return;
  const head = await changes.head();
  const { seenHead, protectedAt = seenHead, traceId } = record.bookkeeping;
  if (!head || head === seenHead) return;
  if (!protectedAt) return record.updateBookkeeping({ seenHead: head });

  const rules = await policy();
  if (!rules) return;
  const found = await changes.inspect(async (recording) => {
    const { shadow } = recording.tracker;
    const isProtected = ({ path }: Difference): boolean => {
      const file = join(shadow.repository.top, path);
      return mayRead(rules, file) && !mayWrite(rules, file);
    };
    const moved = (await differences(shadow, protectedAt, head).catch(() => [])).filter(isProtected);
    const stale = await inState('from', recording, cwd, moved);
    if (stale.length === 0) return undefined;
    const old = await treeWith(
      shadow,
      head,
      stale.map(({ path, from }) => ({ path, to: from })),
    );
    return {
      stale,
      patch: await shadow.git(['diff-tree', '--patch', old, head], { cutAt: MOST_PATCH_BYTES }),
    };
  });

  record.store.transaction(() => {
    record.updateBookkeeping({ seenHead: head, protectedAt: found ? protectedAt : undefined });
    const digest = found && sha256(JSON.stringify(found.stale)).slice(0, 8);
    const open = record.store.requests.pending(record.id).filter(({ owner }) => owner === CHECKOUT_CARD);
    if (open.some(({ id }) => id.endsWith(`-${digest}`))) return;
    for (const { id, status } of open) if (status === 'open') closeRequest(record, id, 'withdrawn');
    if (!found) return;

    const { stale, patch } = found;
    const isWhole = patch.length < MOST_PATCH_BYTES;
    const request: Proposal = {
      type: 'proposal',
      title: 'Finish the checkout',
      text: `Git has moved to another commit, and the sandbox kept it from updating ${listedFew(stale.map(({ path }) => path))}. Until that is done, git shows the old files as changes, and \`git commit -a\` would bring them back.`,
      block: patch.toString(),
      warnings: [
        'These files lie beyond the sandbox or can act outside it, and the session may have made that commit. Read the change. It takes an admin.',
        ...(isWhole ? [] : ['Only the start of the change is shown.']),
      ],
      choices: ['Update these files'],
      adminOnly: true,
    };
    const id = `${CHECKOUT_CARD}-${record.store.journal.lastSeq()}-${digest}`;
    openRequest(record, { id, owner: CHECKOUT_CARD, request, data: stale }, { actor: HERO, traceId });
  });
}

/** Those of these changes whose files have that side of them now. */
async function inState(
  side: 'from' | 'to',
  { tracker: { shadow }, tree }: Recording,
  cwd: string,
  changes: Difference[],
): Promise<Difference[]> {
  if (changes.length === 0) return [];
  const { top, objectFormat } = shadow.repository;
  const wanted = await treeWith(
    shadow,
    tree,
    changes.map((change) => ({ path: change.path, to: change[side] })),
  );
  const differing = new Set((await differences(shadow, tree, wanted)).map(({ path }) => path));

  const found: Difference[] = [];
  for (const change of changes) {
    const file = join(top, change.path);
    // The recording has only the workspace, which may be one folder of the repo.
    const matches = isWithin(file, cwd)
      ? !differing.has(change.path)
      : await holds(file, change[side], objectFormat);
    if (matches) found.push(change);
  }
  return found;
}

/** `entry` is a mode and a blob's id. A file that a sparse checkout leaves out is not missing. */
async function holds(file: string, entry: string | undefined, objectFormat: string): Promise<boolean> {
  if (!entry) return !existsSync(file) && existsSync(dirname(file));
  const content = await readExactly(file, MOST_FILE_BYTES).catch(() => undefined);
  if (!content || typeof content === 'string') return false;
  return entry.endsWith(
    createHash(objectFormat).update(`blob ${content.length}\0`).update(content).digest('hex'),
  );
}

/** Writes exactly what the card showed. Idempotent. */
export async function finishCheckout(
  record: SessionRecord,
  changes: Changes,
  { id, data, answer, traceId }: StoredRequest,
): Promise<void> {
  if (answer?.type !== 'allow') return record.updateBookkeeping({ protectedAt: undefined });
  const shown = data as Difference[];
  await changes.inspect(async (recording) => {
    const { shadow } = recording.tracker;
    const { cwd } = record.session;
    const [stale, done] = [
      await inState('from', recording, cwd, shown),
      await inState('to', recording, cwd, shown),
    ];
    if (stale.length + done.length < shown.length)
      throw new HeroError(
        'wrong_state',
        'Nothing was changed, because someone has edited those files since the card.',
      );
    await checkOut(shadow, stale, await treeWith(shadow, recording.tree, shown));
  });
  record.store.transaction(() => {
    record.updateBookkeeping({ protectedAt: undefined });
    record.notify('info', `Updated ${count(shown.length, 'file')}.`, { cause: { actor: HERO, traceId } });
    closeRequest(record, id, 'answered');
  });
}
