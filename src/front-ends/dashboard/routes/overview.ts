import { z } from 'zod';
import { stateInWords } from '../../../api/describe.js';
import { isLive } from '../../../domain/session.js';
import { firstInput, sessionsByState, turnsBetween, waitingInputs } from '../../../engine/journal/figures.js';
import type { Store } from '../../../engine/store.js';
import type { Routes } from '../context.js';
import { inOrder, viewsOf } from '../session-views.js';
import type { OverviewView, SessionView, StartChoices } from '../views.js';

const HOUR_MS = 3_600_000;

const listing = z.object({
  filter: z.string().max(200).default(''),
  archived: z.stringbool().default(false),
  limit: z.coerce.number().int().positive().default(50),
});

export const overview: Routes = (app, context) => {
  const { store } = context;

  app.get('/api/sessions', (http) => http.json(viewsOf(context, store.sessions.current())));

  app.get('/api/overview', (http) => {
    const { filter, archived, limit } = listing.parse(http.req.query());
    const current = viewsOf(context, store.sessions.current());
    const listed = archived ? viewsOf(context, store.sessions.inState('archived')) : current;
    const words = filter.toLowerCase().split(/\s+/);
    const matching = listed.filter((session) => words.every((word) => labelOf(session).includes(word)));
    return http.json<OverviewView>({
      sessions: inOrder(matching)
        .slice(0, limit)
        .map((row) => ({ ...row, topic: firstInput(store, row.id) })),
      matching: matching.length,
      counts: {
        all: current.length + (sessionsByState(store).get('archived') ?? 0),
        live: current.filter(({ state }) => isLive(state)).length,
        needy: current.filter(({ needs }) => needs).length,
        limit: context.settings().maxSessions,
      },
      waitingInputs: waitingInputs(store),
      slack: context.slackHealth(),
      activity: activityOf(store),
    });
  });

  app.get('/api/choices', (http) =>
    http.json<StartChoices>({
      runtimes: [...context.runtimes.values()].map(({ name, reads }) => ({ name, reads })),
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

function activityOf(store: Store): OverviewView['activity'] {
  const thisHour = new Date().setMinutes(0, 0, 0);
  return Array.from({ length: 24 }, (_unused, index) => {
    const at = thisHour - (23 - index) * HOUR_MS;
    return { at, turns: turnsBetween(store, at, at + HOUR_MS) };
  });
}
