import { lstat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { sha256 } from '../../domain/digest.js';
import { HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { count, listedFew } from '../../domain/text.js';
import { changeList } from '../../host/git/change-tracker.js';
import { unreadAmong } from '../../host/git/copies.js';
import { changesBetween } from '../../host/git/history.js';
import type { ShadowRepo } from '../../host/git/shadow-repo.js';
import {
  checkOut,
  type Difference,
  differences,
  filtersOf,
  ignoredBy,
  obstructed,
  SUBMODULE_MODE,
  treeWith,
} from '../../host/git/trees.js';
import { inertJson } from '../../policy/untrusted.js';
import { sessionVerb } from '../commands/command.js';
import {
  conclude,
  type FeatureContext,
  featureContext,
  type ProposalKind,
  propose,
} from '../commands/proposals.js';
import type { ChangedTurn, Recording } from '../sessions/changes.js';
import { noteForAgent } from '../sessions/inputs.js';
import { SessionRecord } from '../sessions/record.js';

const NAMED_FILES = 20;
const UNCERTAIN_END =
  'Hero was restarted during that turn, so what others changed meanwhile may be listed too.';
const BEYOND_UNDO =
  'Hero cannot take back commits, pushes, ignored files, or anything outside the workspace.';

interface Plan {
  /** What is still to be written. */
  changes: Difference[];
  /** The paths that are as they should be already. */
  done: string[];
  /** The paths that stay as they are, each with the reason. */
  left: Map<string, string>;
}

export const undo = sessionVerb({
  name: 'undo',
  summary: 'Put back the files that the last turn changed, after a card',
  access: 'owner',
  proposes: true,
  flags: { redo: { help: 'take back the last undo' } },
  input: z.object({ redo: z.boolean().default(false) }),
  run(given, { redo }) {
    const context = featureContext(given);
    return withRecording(context, (recording) => proposeUndo(context, recording, redo));
  },
});

function withRecording<Result>(
  { sessions, session }: FeatureContext,
  work: (recording: Recording) => Promise<Result>,
): Promise<Result> {
  const { program, record } = sessions.worker(session.id);
  if (record.session.turnId)
    throw new HeroError('wrong_state', 'A turn is running. Wait for it or `!interrupt` it, then `!undo`.');
  return program.changes.inspect(work);
}

/** The turns that an undo, or a redo, would take in order. */
function candidates({ turns }: Recording, redo: boolean): ChangedTurn[] {
  const some = turns.filter(({ undoneAt }) => (undoneAt !== undefined) === redo);
  return some.sort((a, b) => (b.undoneAt ?? b.number) - (a.undoneAt ?? a.number));
}

async function proposeUndo(
  context: FeatureContext,
  recording: Recording,
  redo: boolean,
  news?: string,
): Promise<Reply> {
  const { tracker, tree } = recording;
  const verb = redo ? 'Redo' : 'Undo';
  const passedOver: string[] = [];
  for (const turn of candidates(recording, redo)) {
    const plan = await planOf(context, recording, turn, redo);
    if (plan.changes.length === 0) {
      passedOver.push(...leftInWords(context, recording, plan));
      continue;
    }
    const removed = plan.changes.filter(({ to }) => !to).map(({ path }) => nameOf(context, recording, path));
    const removes = removed.length > 0 ? ` It deletes ${listedFew(removed, 10)}.` : '';
    const which = turn === candidates(recording, redo)[0] ? 'the last turn' : 'an earlier turn';
    const card = {
      title: redo ? 'Redo what was undone' : `Undo ${which} that changed files`,
      text: [news, `Changes ${count(plan.changes.length, 'file')}.${removes} ${BEYOND_UNDO}`]
        .filter(Boolean)
        .join('\n'),
      block: changeList(await tracker.compare(tree, await treeWith(tracker.shadow, tree, plan.changes))),
      warnings: [
        ...(turn.endIsUncertain && !redo ? [UNCERTAIN_END] : []),
        ...new Set([...leftInWords(context, recording, plan), ...passedOver]),
      ].slice(0, 8),
      choices: [verb],
    };
    return propose(context, undoing, card, { number: turn.number, redo, digest: digestOf(plan) });
  }
  const text = [`Nothing to ${verb.toLowerCase()}.`, ...new Set(passedOver), redo ? '' : BEYOND_UNDO]
    .join(' ')
    .trim();
  return { text, data: { session: context.session.id, files: [] } };
}

export const undoing: ProposalKind<{ number: number; redo: boolean; digest: string }> = {
  name: 'undo',
  act: (context, { number, redo, digest }) =>
    withRecording(context, async (recording) => {
      const turn = candidates(recording, redo).find((each) => each.number === number);
      const plan = turn && (await planOf(context, recording, turn, redo));
      if (!turn || !plan || digestOf(plan) !== digest) {
        const news = 'Nothing was changed, because the files have moved since the last card.';
        const { text } = await proposeUndo(context, recording, redo, news);
        return text ? conclude(context, 'warning', `${news} ${text}`) : undefined;
      }
      await checkOut(recording.tracker.shadow, plan.changes, redo ? turn.after : turn.before);

      const { store, sessions, session } = context;
      const names = [...plan.changes.map(({ path }) => path), ...plan.done].map((path) =>
        nameOf(context, recording, path),
      );
      const said = `${redo ? 'Brought back the changes to' : 'Put back'} ${count(names.length, 'file')}.`;
      const button = redo
        ? { label: 'Undo', verb: 'undo' }
        : { label: 'Redo', verb: 'undo', input: { redo: true } };
      store.transaction(() => {
        sessions.worker(session.id).program.changes.markUndone(number, !redo);
        const isAgent = session.inputKind === 'prose';
        if (isAgent) tellAgent(new SessionRecord(store, session.id), names, redo);
        conclude(context, 'info', isAgent ? `${said} The agent is told with your next message.` : said, {
          buttons: [button],
        });
      });
      void sessions.worker(session.id).program.changes.lookNow();
    }),
};

/** It stays the same while the files are being written, so a restarted daemon knows the plan. */
function digestOf({ changes, done }: Plan): string {
  return sha256([...changes.map(({ path }) => path), ...done].sort().join('\0'));
}

async function planOf(
  context: FeatureContext,
  { tracker, tree }: Recording,
  turn: ChangedTurn,
  redo: boolean,
): Promise<Plan> {
  const { shadow } = tracker;
  const [from, to] = redo ? [turn.before, turn.after] : [turn.after, turn.before];
  const wanted = (await differences(shadow, from, to)).filter(
    (change) => !`${change.from} ${change.to}`.includes(`${SUBMODULE_MODE} `),
  );
  const since = new Map((await differences(shadow, from, tree)).map((change) => [change.path, change]));
  const isDone = ({ path, to }: Difference): boolean => since.has(path) && since.get(path)?.to === to;
  const open = wanted.filter((change) => !isDone(change));

  const left = new Map<string, string>();
  const leave = (paths: Iterable<string>, why: string): void => {
    for (const path of paths) if (!left.has(path)) left.set(path, why);
  };
  const paths = open.map(({ path }) => path);
  leave(
    paths.filter((path) => since.has(path)),
    'edited since',
  );
  for (const side of ['from', 'to'] as const) {
    const blobs = open.flatMap(
      (change) =>
        change[side]
          ?.split(' ')
          .slice(1)
          .map((id) => [change.path, id] as const) ?? [],
    );
    leave(await unreadAmong(shadow, new Map(blobs)), 'too large for Hero to have kept');
  }
  const filters = [...(await filtersOf(shadow, paths))].filter(([, filter]) => filter !== 'lfs');
  leave(
    filters.map(([path]) => path),
    'stored through a git filter',
  );
  const { frozen = [] } = (await context.sessions.worker(context.session.id).program.policy()) ?? {};
  const isFrozen = (path: string) =>
    frozen.some((folder) => isWithin(join(shadow.repository.top, path), folder));
  leave(paths.filter(isFrozen), "out of the session's reach");
  if (!redo) leave(await olderThan(turn, shadow, open), 'older than the turn, or ignored before it');
  const remaining = (): Difference[] => open.filter(({ path }) => !left.has(path));
  leave(await obstructed(shadow, remaining()), 'something else is in its place');

  return { changes: remaining(), done: wanted.filter(isDone).map(({ path }) => path), left };
}

/** A file can look new because the turn stopped ignoring it, or renamed an ignored one. Deleting it would lose what it held. */
async function olderThan(
  { before, after, beganAt }: ChangedTurn,
  shadow: ShadowRepo,
  changes: Difference[],
): Promise<string[]> {
  const renamed = new Set(
    (await changesBetween(shadow, before, after)).flatMap(({ path, from }) => (from ? path : [])),
  );
  const added = changes.filter(({ path, to }) => !to && !renamed.has(path)).map(({ path }) => path);
  const older = added.length > 0 ? await ignoredBy(shadow, before, added) : [];
  for (const path of added) {
    // It is 0 on a file system that does not record it.
    const { birthtimeMs = 0 } = (await lstat(join(shadow.repository.top, path)).catch(() => undefined)) ?? {};
    if (birthtimeMs > 0 && birthtimeMs < beganAt) older.push(path);
  }
  return older;
}

function leftInWords(context: FeatureContext, recording: Recording, { left }: Plan): string[] {
  return [...new Set(left.values())].map((why) => {
    const paths = [...left.keys()].filter((path) => left.get(path) === why);
    return `Left alone, ${why}: ${listedFew(paths.map((path) => nameOf(context, recording, path)))}.`;
  });
}

function nameOf({ session }: FeatureContext, { tracker }: Recording, path: string): string {
  return relative(session.cwd, join(tracker.shadow.repository.top, path));
}

function tellAgent(record: SessionRecord, names: string[], redo: boolean): void {
  const what = redo
    ? 'took back an undo, so your earlier changes to these files are there again'
    : 'undid one of your turns, so these files are as they were before it';
  const more = names.length > NAMED_FILES ? `, and ${names.length - NAMED_FILES} more` : '';
  const files = inertJson(names.slice(0, NAMED_FILES));
  noteForAgent(record, `the user ${what}: ${files}${more}. Read them again before you edit them.`);
}
