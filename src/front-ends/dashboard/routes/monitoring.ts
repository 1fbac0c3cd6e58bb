// These need no cookie, so they give counts and times only.
import { TRANSITIONS } from '../../../domain/session.js';
import { askingSessions, sessionsByState, waitingInputs } from '../../../engine/journal/figures.js';
import { indexedThrough } from '../../../engine/journal/search.js';
import type { DashboardContext, Routes } from '../context.js';

/** A heartbeat that has missed three beats, and has had this long for a slow tmux, is stuck. */
const GRACE_SECONDS = 20;

export const monitoring: Routes = (app, context) => {
  app.get('/healthz', (http) => {
    const age = heartbeatAge(context);
    const healthy = age <= 3 * context.settings().heartbeatSeconds + GRACE_SECONDS;
    return http.json({ status: healthy ? 'ok' : 'stalled', heartbeatAgeSeconds: age }, healthy ? 200 : 503);
  });

  app.get('/metrics', (http) =>
    http.body(metricsOf(context), 200, { 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8' }),
  );
};

function heartbeatAge({ heartbeatAt }: DashboardContext): number {
  return Math.round(Date.now() - (heartbeatAt() ?? performance.timeOrigin)) / 1000;
}

function metricsOf(context: DashboardContext): string {
  const { store } = context;
  const states = sessionsByState(store);
  const slack = context.slackHealth();
  const entries = store.journal.lastSeq();
  const { user, system } = process.cpuUsage();
  const single: [name: string, help: string, value: number | undefined][] = [
    ['hero_requests_open', 'Approvals and questions that wait for a person.', askingSessions(store).length],
    ['hero_inputs_waiting', 'Inputs that no runtime has accepted yet.', waitingInputs(store)],
    ['hero_journal_entries_total', 'Entries written to the journal.', entries],
    [
      'hero_search_unread_entries',
      'Entries that the search index has yet to read.',
      entries - indexedThrough(store),
    ],
    ['hero_heartbeat_age_seconds', 'Time since tmux last answered the heartbeat.', heartbeatAge(context)],
    [
      'hero_slack_connected',
      'Whether Slack is connected.',
      slack && Number(slack.connection?.level === 'ok'),
    ],
    ['hero_slack_updates_waiting', 'Updates that Slack does not have yet.', slack?.waiting],
    [
      'hero_slack_oldest_update_age_seconds',
      'Age of the oldest of those.',
      slack && slack.oldestAgeMs / 1000,
    ],
    ['process_resident_memory_bytes', 'Resident memory of the daemon.', process.memoryUsage.rss()],
    ['process_cpu_seconds_total', 'CPU time of the daemon.', (user + system) / 1e6],
    ['process_start_time_seconds', 'When the daemon started.', Math.round(performance.timeOrigin / 1000)],
  ];
  const lines = [
    ...heading('hero_sessions', 'Sessions in each state.'),
    ...Object.keys(TRANSITIONS).map((state) => `hero_sessions{state="${state}"} ${states.get(state) ?? 0}`),
    ...single.flatMap(([name, help, value]) =>
      value === undefined ? [] : [...heading(name, help), `${name} ${value}`],
    ),
  ];
  return `${lines.join('\n')}\n`;
}

function heading(name: string, help: string): string[] {
  return [`# HELP ${name} ${help}`, `# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`];
}
