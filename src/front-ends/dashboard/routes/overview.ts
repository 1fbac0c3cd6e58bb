import { setImmediate as nextTurn } from 'node:timers/promises';
import { z } from 'zod';
import { stateInWords } from '../../../api/describe.js';
import type { Engine } from '../../../api/engine.js';
import { isWithin } from '../../../domain/folders.js';
import { isLive, type SessionId } from '../../../domain/session.js';
import { HOUR_MS } from '../../../domain/time.js';
import { operator, type Routes, viewsOf } from '../context.js';
import { NEEDS_YOU, statusOf } from '../status.js';
import type { Names, OverviewView, SessionView, StartChoices, Waiting } from '../views.js';

/** How many sessions' first prompts are read in one turn of the event loop. */
const TOPICS_AT_ONCE = 100;
const MOST_NAMES = 200;

const listing = z.object({
  filter: z.string().max(200).default(''),
  archived: z.stringbool().default(false),
  limit: z.coerce.number().int().positive().default(50),
});

export const overview: Routes = (app, context) => {
  const { engine } = context;

  app.get('/api/sessions', async (http) => http.json(await viewsOf(context, {})));

  app.get('/api/overview', async (http) => {
    const { filter, archived, limit } = listing.parse(http.req.query());
    const current = await viewsOf(context, {});
    const listed = archived ? await viewsOf(context, { archived }) : current;
    const matching = filter.trim() ? await matchingFilter(engine, listed, filter) : listed;
    const rows = inOrder(matching).slice(0, limit);
    const topics = await engine.read('topics', { ids: rows.map(({ id }) => id) });
    const figures = await engine.read('figures');
    const [schedules, machines] = await Promise.all([engine.read('schedules'), engine.read('machines')]);
    return http.json<OverviewView>({
      schedules: {
        all: schedules.length,
        paused: schedules.filter(({ state }) => state === 'paused').length,
      },
      machines: { all: machines.length, online: machines.filter(({ online }) => online).length },
      sessions: rows.map((row) => ({ ...row, topic: topics[row.id] })),
      matching: matching.length,
      counts: {
        all: current.length + (figures.sessions.archived ?? 0),
        live: current.filter(({ state }) => isLive(state)).length,
        needy: current.filter(({ needs }) => needs).length,
        limit:
          machines.reduce((sum, { maxSessions = 0 }) => sum + maxSessions, 0) ||
          context.settings().maxSessions,
      },
      waitingInputs: figures.waitingInputs,
      waitingReplies: (await context.personalOverview()).asking.length,
      slack: context.slackHealth(),
      activity: await activityOf(engine),
    });
  });

  app.get('/api/waiting', async (http) =>
    http.json<Waiting>({
      sessions: (await viewsOf(context, {})).filter(({ needs }) => needs).length,
      replies: (await context.personalOverview()).asking.length,
    }),
  );

  app.get('/api/schedules', async (http) => http.json(await engine.read('schedules')));
  app.get('/api/machines', async (http) => http.json(await engine.read('machines')));

  app.get('/api/usage', async (http) => {
    const days = http.req.query('days');
    const { data } = await engine.run({ caller: operator(), verb: 'usage', input: { days } });
    return http.json({ ...Object(data), span: Number(days ?? 30) });
  });

  app.get('/api/names', async (http) => {
    const ids = z.array(z.string().max(100)).max(MOST_NAMES).parse(http.req.query('ids')?.split(','));
    return http.json<Names>(await engine.read('names', { ids }));
  });

  app.get('/api/choices', async (http) => {
    const atWork = (await engine.read('sessions', {})).filter(
      ({ state, turnId, worktree, machine }) => !worktree && !machine && (isLive(state) || turnId),
    );
    return http.json<StartChoices>({
      runtimes: (await engine.read('about')).runtimes.map(({ runtime, inputKind }) => ({
        name: runtime,
        reads: inputKind,
      })),
      machines: (await engine.read('machines')).map(({ name }) => name),
      repos: (await engine.read('repos')).map((repo) => {
        const path = context.settings().repos.find(({ name }) => name === repo.name)?.path;
        const usedBy = atWork.filter(({ cwd }) => path && isWithin(cwd, path)).map(({ id }) => id);
        return { ...repo, usedBy };
      }),
    });
  });
};

/** Each word has to be in something that the list shows of a session. */
async function matchingFilter(
  engine: Engine,
  sessions: SessionView[],
  filter: string,
): Promise<SessionView[]> {
  const words = filter.toLowerCase().split(/\s+/);
  const names = await engine.read('names', { ids: [...new Set(sessions.map(({ owner }) => owner))] });
  const matching: SessionView[] = [];
  for (let start = 0; start < sessions.length; start += TOPICS_AT_ONCE) {
    const some = sessions.slice(start, start + TOPICS_AT_ONCE);
    const topics = await engine.read('topics', { ids: some.map(({ id }) => id) });
    for (const session of some) {
      const { id, title, repo, branch, runtime, machine, owner, needs, reason } = session;
      const status = [stateInWords(session), statusOf(session).label, needs && NEEDS_YOU, needs, reason];
      const shown = [id, title, topics[id], repo, branch, runtime, machine, owner, names[owner], ...status];
      const text = shown.join(' ').toLowerCase();
      if (words.every((word) => text.includes(word))) matching.push(session);
    }
    await nextTurn();
  }
  return matching;
}

/** Those that need a person, then the live ones, then the rest. A family stands where its first member would. */
export function inOrder(sessions: SessionView[]): OverviewView['sessions'] {
  const rank = ({ needs, state }: SessionView): number => (needs ? 0 : isLive(state) ? 1 : 2);
  // Live rows go by their start, so that they do not change places under the pointer.
  const time = (session: SessionView): number =>
    isLive(session.state) ? session.createdAt : session.activeAt;
  const byId = new Map(sessions.map((session) => [session.id, session]));
  const children = new Map<SessionId | undefined, Set<SessionView>>();

  for (const session of sessions.toSorted((a, b) => rank(a) - rank(b) || time(b) - time(a))) {
    for (let member: SessionView | undefined = session; member; ) {
      const parent: SessionView | undefined = byId.get(member.parentId ?? '');
      children.set(parent?.id, (children.get(parent?.id) ?? new Set<SessionView>()).add(member));
      member = parent;
    }
  }

  const below = (id: SessionId | undefined, depth: number): OverviewView['sessions'] =>
    [...(children.get(id) ?? [])].flatMap((session) => [
      { ...session, depth },
      ...below(session.id, depth + 1),
    ]);
  return below(undefined, 0);
}

async function activityOf(engine: Engine): Promise<OverviewView['activity']> {
  const first = new Date().setMinutes(0, 0, 0) - 23 * HOUR_MS;
  const hours = Array.from({ length: 24 }, (_unused, index) => first + index * HOUR_MS);
  const turns = await engine.read(
    'turns',
    hours.map((since) => ({ since, until: since + HOUR_MS })),
  );
  return hours.map((at, index) => ({ at, turns: turns[index] ?? 0 }));
}
