// These need no cookie, so they give counts and times only, and what each machine offers.

import type { Figures } from '../../../api/engine.js';
import type { MachineInfo } from '../../../domain/machine.js';
import type { Routes } from '../context.js';
import type { SlackHealth } from '../views.js';

/** A heartbeat that has missed three beats, and has had this long for a slow tmux, is stuck. */
const GRACE_SECONDS = 20;

export const monitoring: Routes = (app, context) => {
  app.get('/healthz', async (http) => {
    const age = heartbeatAge(await context.engine.read('figures'));
    const healthy = age <= 3 * context.settings().heartbeatSeconds + GRACE_SECONDS;
    return http.json({ status: healthy ? 'ok' : 'stalled', heartbeatAgeSeconds: age }, healthy ? 200 : 503);
  });

  app.get('/metrics', async (http) =>
    http.body(
      metricsOf(
        await context.engine.read('figures'),
        await context.engine.read('machines'),
        context.slackHealth(),
      ),
      200,
      {
        'Content-Type': 'text/plain; version=0.0.4; charset=utf-8',
      },
    ),
  );
};

function heartbeatAge({ heartbeatAt }: Figures): number {
  return Math.round(Date.now() - (heartbeatAt ?? performance.timeOrigin)) / 1000;
}

function metricsOf(figures: Figures, machines: MachineInfo[], slack?: SlackHealth): string {
  const lines = heading('hero_sessions', 'Sessions in each state.');
  for (const [state, count] of Object.entries(figures.sessions))
    lines.push(`hero_sessions{state="${state}"} ${count}`);
  const add = (name: string, help: string, value: number) =>
    lines.push(...heading(name, help), `${name} ${value}`);

  const { openRequests, waitingInputs, lastSeq, indexedSeq } = figures;
  add('hero_requests_open', 'Approvals and questions that wait for a person.', openRequests);
  add('hero_inputs_waiting', 'Inputs that no runtime has accepted yet.', waitingInputs);
  add('hero_journal_entries_total', 'Entries written to the journal.', lastSeq);
  add('hero_search_unread_entries', 'Entries that the search index has yet to read.', lastSeq - indexedSeq);
  add('hero_heartbeat_age_seconds', 'Time since tmux last answered the heartbeat.', heartbeatAge(figures));
  if (slack) {
    add('hero_slack_connected', 'Whether Slack is connected.', Number(slack.connection?.level === 'ok'));
    add('hero_slack_updates_waiting', 'Updates that Slack does not have yet.', slack.waiting);
    add('hero_slack_oldest_update_age_seconds', 'Age of the oldest of those.', slack.oldestAgeMs / 1000);
  }
  if (machines.length > 0) lines.push(...machineMetrics(machines));
  const { user, system } = process.cpuUsage();
  add('process_resident_memory_bytes', 'Resident memory of the daemon.', process.memoryUsage.rss());
  add('process_cpu_seconds_total', 'CPU time of the daemon.', (user + system) / 1e6);
  add('process_start_time_seconds', 'When the daemon started.', Math.round(performance.timeOrigin / 1000));
  return `${lines.join('\n')}\n`;
}

/** The hub has checked that none of these names holds a quote. */
function machineMetrics(machines: MachineInfo[]): string[] {
  const gauge = (
    name: string,
    help: string,
    sampleOf: (machine: MachineInfo) => [value: number, labels?: string],
  ): string[] => [
    ...heading(name, help),
    ...machines.map((machine) => {
      const [value, labels = ''] = sampleOf(machine);
      return `${name}{machine="${machine.name}"${labels}} ${value}`;
    }),
  ];
  return [
    ...gauge('hero_machine_online', 'Whether the machine is online.', ({ online }) => [Number(online)]),
    ...gauge('hero_machine_sessions', 'Its live sessions.', ({ sessions = 0 }) => [sessions]),
    ...gauge('hero_machine_load', 'Its load average over a minute.', ({ load = 0 }) => [load]),
    ...gauge(
      'hero_machine_info',
      'Its version, repos and runtimes.',
      ({ version = '', repos = [], runtimes = [] }) => [
        1,
        `,version="${version}",repos="${repos.map(({ name }) => name)}",runtimes="${runtimes}"`,
      ],
    ),
  ];
}

function heading(name: string, help: string): string[] {
  return [`# HELP ${name} ${help}`, `# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`];
}
