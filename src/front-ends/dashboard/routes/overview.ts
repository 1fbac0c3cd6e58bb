import { z } from 'zod';
import { stateInWords } from '../../../api/describe.js';
import type { Engine } from '../../../api/engine.js';
import { PERSONAL_TABLE, type PersonalSettings, personalSettings } from '../../../config/personal.js';
import type { Delivery } from '../../../domain/personal.js';
import { isLive, type SessionId } from '../../../domain/session.js';
import { type Routes, viewsOf } from '../context.js';
import type { OverviewView, PersonalValues, PersonalView, SessionView, StartChoices } from '../views.js';

const HOUR_MS = 3_600_000;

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
    const words = filter.toLowerCase().split(/\s+/);
    const matching = listed.filter((session) => words.every((word) => labelOf(session).includes(word)));
    const rows = inOrder(matching).slice(0, limit);
    const topics = await engine.read('topics', { ids: rows.map(({ id }) => id) });
    const figures = await engine.read('figures');
    return http.json<OverviewView>({
      sessions: rows.map((row) => ({ ...row, topic: topics[row.id] })),
      matching: matching.length,
      counts: {
        all: current.length + (figures.sessions.archived ?? 0),
        live: current.filter(({ state }) => isLive(state)).length,
        needy: current.filter(({ needs }) => needs).length,
        limit: context.settings().maxSessions,
      },
      waitingInputs: figures.waitingInputs,
      slack: context.slackHealth(),
      activity: await activityOf(engine),
    });
  });

  app.get('/api/choices', async (http) =>
    http.json<StartChoices>({
      runtimes: (await engine.read('about')).runtimes.map(({ runtime, inputKind }) => ({
        name: runtime,
        reads: inputKind,
      })),
      repos: context
        .settings()
        .repos.map(({ name, runtime, profile, worktree }) => ({ name, runtime, profile, worktree })),
    }),
  );
};

function labelOf(session: SessionView): string {
  const { id, repo, branch, runtime, owner } = session;
  return [id, repo, branch, runtime, owner, stateInWords(session)].join(' ').toLowerCase();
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

export const personal: Routes = (app, { settings, redact, personalOverview }) => {
  // `trail` is the released name of the trace id.
  const withTrail = (delivery: Delivery) => ({ ...delivery, trail: delivery.traceId });

  app.get('/api/personal', async (http) => {
    const { asking, recent, ...rest } = await personalOverview();
    return http.json<PersonalView>({
      ...rest,
      asking: asking.map(withTrail),
      recent: recent.map(withTrail),
      values: valuesOf(settings().personal ?? personalSettings(PERSONAL_TABLE.parse({})), redact),
      repos: settings().repos.map(({ name }) => name),
    });
  });
};

function valuesOf(personal: PersonalSettings, redact: (text: string) => string): PersonalValues {
  return {
    mcp_command: redact(personal.mcpCommand),
    repo: personal.repo ?? '',
    trigger: personal.trigger,
    channels: personal.channels,
    response_mode: personal.responseMode,
    dm_response_mode: personal.dmResponseMode ?? '',
    channel_response_mode: personal.channelResponseMode ?? '',
    disclosure: personal.disclosure,
    poll_interval_secs: personal.pollIntervalSecs,
    grace_secs: personal.graceSecs,
  };
}
