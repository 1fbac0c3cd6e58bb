import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { firstWord, inputText, parseWords, unquote } from '../../api/verbs.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import { repoNamed } from '../../domain/machine.js';
import { type ScheduleTarget, scheduleInWords, targetInWords, timeInWords } from '../../domain/schedule.js';
import { assertNotEnded, type Session } from '../../domain/session.js';
import { oneLine, straighten, unwrapCode } from '../../domain/text.js';
import { refusalFor, roleOf } from '../../policy/roles.js';
import { modelName } from '../commands/agent.js';
import { type Context, globalVerb } from '../commands/command.js';
import { findSession, validate } from '../commands/dispatcher.js';
import { allRepos, machineName, machineNamed } from '../commands/machines.js';
import { assertMayUseProfile, profileName } from '../commands/profile.js';
import { findRepo, runtimeNamed } from '../commands/start.js';
import { infoOf, machineTimeZone, type Schedule, ScheduleTable, sessionOf } from './table.js';

const MOST_PER_USER = 25;
const PROMPT_CHARACTERS = 100;
const HOW =
  'In a thread: `!schedule "<when>" <prompt>`. Elsewhere: `schedule "<when>" <runtime> <repo> <prompt>`.';

/** An apostrophe neither opens nor closes the quotes. */
const QUOTED_TIME = /^([^"“”„'‘`\n]*)(["“”„][^"“”\n]*["“”]|(?<!\S)['‘][^\n]*?['’](?!\S)|`[^`\n]*`)\s*(.*)$/s;

const START_FLAGS = {
  profile: { value: 'P', help: 'for new sessions, their profile' },
  model: { value: 'M', help: 'for new sessions, their model' },
  worktree: { help: 'give each new session a worktree' },
  on: { value: 'MACHINE', help: 'for new sessions, where they run' },
};

const fields = z.object({
  when: z.string().max(200, 'is too long').optional(),
  prompt: inputText.optional(),
  session: z.string().optional(),
  runtime: z.string().toLowerCase().optional(),
  repo: z.string().optional(),
  profile: profileName.optional(),
  model: modelName.optional(),
  worktree: z.boolean().optional(),
  on: machineName.optional(),
});
type Fields = z.output<typeof fields>;

export const schedule = globalVerb({
  name: 'schedule',
  summary: 'Send a prompt later, or again and again: to this session, or else each time to a new one',
  access: 'member',
  except: ['schedule'],
  words: ['<line...>'],
  usage: '"<when>" [runtime repo] <prompt...>',
  flags: START_FLAGS,
  input: fields.extend({ line: inputText.optional() }),
  async run(context, { line, ...given }) {
    const { caller, threads } = context;
    const { when, prompt, ...wanted } = { ...given, ...(line && readLine(line, context)) };
    if (!when || !prompt)
      throw new HeroError('invalid_input', `Give a time in quotes, and then a prompt. ${HOW}`);
    const [target, inputKind] = await targetOf(wanted, context);

    const { isTimeZone, parseTiming } = await import('./timing.js');
    const own = caller.actor.id === LOCAL_USER ? undefined : await threads.timeZoneOf(caller.actor.id);
    const timeZone = own && isTimeZone(own) ? own : machineTimeZone();
    const timing = parseTiming(when, timeZone, context.scheduler.now());
    const isTypedCode = inputKind === 'commands' && caller.actor.via !== 'cli';
    return createSchedule(context, {
      timing,
      timeZone,
      target,
      prompt: isTypedCode ? straighten(unwrapCode(prompt)) : prompt,
    });
  },
});

export const schedules = globalVerb({
  name: 'schedules',
  summary: 'List your schedules, with their last results',
  access: 'member',
  readOnly: true,
  run({ store, caller, role }) {
    const mine = new ScheduleTable(store.db)
      .all()
      .filter(({ creator }) => role === 'admin' || creator.id === caller.actor.id);
    const found = mine.map(infoOf);
    if (found.length === 0) return { text: `No schedules. ${HOW}`, data: [] };
    const list = found.map((each) => ({
      title: oneLine(each.prompt, PROMPT_CHARACTERS),
      detail: `${each.id} · ${each.when} (${each.timeZone}) · ${targetInWords(each.target)}\n${scheduleInWords(each)}`,
    }));
    return {
      text: '',
      block: list.map(({ title, detail }) => `${detail}\n${title}`.replaceAll('\n', '\n  ')).join('\n'),
      list,
      isPrivate: mine.some((each) => sessionOf(each) !== caller.sessionId),
      data: found,
    };
  },
});

const scheduleId = z.object({ id: z.string().toLowerCase() });

export const unschedule = globalVerb({
  name: 'unschedule',
  summary: 'Remove a schedule',
  access: 'member',
  words: ['<id>'],
  input: scheduleId,
  run(context, { id }) {
    const { run } = ownSchedule(id, context);
    new ScheduleTable(context.store.db).delete(id);
    return { text: `Removed schedule \`${id}\`.${run?.sent ? ' The run that is under way goes on.' : ''}` };
  },
});

export const reschedule = globalVerb({
  name: 'reschedule',
  summary: 'Resume a schedule that its failures have paused',
  access: 'member',
  words: ['<id>'],
  input: scheduleId,
  async run(context, { id }) {
    const { store, scheduler } = context;
    const { nextTime } = await import('./timing.js');
    const { isPaused, timing, timeZone } = ownSchedule(id, context);
    if (!isPaused) return { text: `Schedule \`${id}\` is not paused.` };
    const nextAt = nextTime(timing, timeZone, scheduler.now());
    new ScheduleTable(store.db).update(id, { isPaused: undefined, failures: 0, nextAt });
    void scheduler.wake();
    return { text: `Resumed schedule \`${id}\`.${nextAt ? ` Next: ${timeInWords(nextAt, timeZone)}.` : ''}` };
  },
});

export async function createSchedule(
  { store, caller, sessions, scheduler }: Context,
  wanted: Pick<Schedule, 'timing' | 'timeZone' | 'target' | 'prompt' | 'afterLimit'>,
): Promise<Reply> {
  const { nextTimes, timingInWords } = await import('./timing.js');
  const table = new ScheduleTable(store.db);
  const all = table.all();
  const { actor: creator, traceId } = caller;
  const now = scheduler.now();
  let made = all.find((each) => each.traceId === traceId);
  if (!made) {
    if (
      all.filter((each) => each.creator.id === creator.id && infoOf(each).state !== 'done').length >=
      MOST_PER_USER
    )
      throw new HeroError(
        'limit_reached',
        `One user may have ${MOST_PER_USER} schedules. \`unschedule\` one first.`,
      );
    // A moment that was just ahead may have passed by now.
    const [nextAt = now] = nextTimes(wanted.timing, wanted.timeZone, now, 1);
    const id = sessions.freshId((taken) => table.get(taken) !== undefined);
    made = {
      ...wanted,
      id,
      creator,
      traceId,
      when: timingInWords(wanted.timing),
      nextAt,
      failures: 0,
      createdAt: now,
      afterRollback: store.state.get('rollback')?.foundAt,
    };
    table.set(id, made);
    void scheduler.wake();
  }

  const { id, when, timing, timeZone, target, createdAt } = made;
  const next = timing.type === 'once' ? [timing.at] : nextTimes(timing, timeZone, createdAt, 3);
  const lines = [
    `Scheduled \`${id}\`: ${when}, ${targetInWords(target)}.`,
    `Next: ${next.map((time) => timeInWords(time, timeZone, now)).join(' · ')} (${timeZone}).`,
    `\`unschedule ${id}\` removes it.`,
  ];
  return { text: lines.join('\n'), data: { ...infoOf(made), next } };
}

/** A session, or a runtime and a repo, may stand before the time or, outside a thread, after it. */
function readLine(line: string, { store, runtimes, caller }: Context): Fields {
  const [, before = '', quoted, after = ''] = QUOTED_TIME.exec(line) ?? [];
  const when = quoted?.slice(1, -1);
  if (when === undefined) return {};
  const namesTarget = before.trim() !== '' || !caller.sessionId;
  const text = `${before}${after}`;
  const [first, rest] = firstWord(text);
  const word = unquote(first).toLowerCase();
  const isSession = namesTarget && store.sessions.get(word) !== undefined;
  if (!isSession && before.trim() === '' && (!namesTarget || !runtimes.has(word)))
    return { when, prompt: after };
  const syntax = { words: ['<runtime>', '<repo>', '<prompt...>'], flags: START_FLAGS };
  const read: Fields = isSession
    ? { session: word, prompt: rest }
    : validate(fields, parseWords(text, syntax));
  // In `every day at "9am" npm test`, the quotes hold only a part of the time.
  const surroundsTime = after !== '' && (read.prompt ?? '').trim().length > after.length;
  return surroundsTime ? {} : { ...read, when };
}

async function targetOf(wanted: Fields, context: Context): Promise<[ScheduleTarget, Session['inputKind']]> {
  const { caller, settings } = context;
  if (!wanted.runtime) {
    const id = wanted.session ?? caller.sessionId;
    if (!id) throw new HeroError('invalid_input', `Say what is to get the prompt. ${HOW}`);
    const session = ownedSession(id, context);
    return [{ session: session.id }, session.inputKind];
  }
  const runtime = runtimeNamed(context, wanted.runtime);
  const { profile, model, worktree, on, repo: name = caller.repo } = wanted;
  const machine = on ? machineNamed(context, on) : undefined;
  const offered = machine ? (machine.repos ?? []) : allRepos(context);
  const repo =
    repoNamed(offered, name) ?? (await findRepo(machine ? [] : settings().repos, name, undefined, offered));
  if (profile) assertMayUseProfile(context, profile, repo);
  const start = { runtime: runtime.name, repo: repo.name, profile, model, worktree, on };
  return [{ start, place: caller.origin?.place }, runtime.inputKind];
}

export function ownedSession(id: string, { store, caller, settings }: Context): Session {
  const session = findSession(store, id, caller);
  const refusal = refusalFor(roleOf(caller.actor.id, settings(), session), 'owner', caller.actor.id);
  if (refusal) throw new HeroError('not_allowed', refusal);
  assertNotEnded(session);
  return session;
}

/** To a member, someone else's does not exist. */
function ownSchedule(id: string, { store, caller, role }: Context): Schedule {
  const found = new ScheduleTable(store.db).get(id);
  if (found && (role === 'admin' || found.creator.id === caller.actor.id)) return found;
  throw new HeroError('not_found', `You have no schedule \`${oneLine(id, 40)}\`. \`schedules\` lists yours.`);
}
