import { PERSONAL_TABLE, type PersonalSettings, personalSettings } from '../../../config/personal.js';
import { personalTables } from '../../personal/tables.js';
import type { Routes } from '../context.js';
import type { PersonalValues, PersonalView } from '../views.js';

const RECENT_MESSAGES = 100;

export const personal: Routes = (app, { store, settings, personalHealth }) => {
  const { deliveries, threads } = personalTables(store);

  app.get('/api/personal', (http) =>
    http.json<PersonalView>({
      health: personalHealth(),
      values: valuesOf(settings().personal ?? personalSettings(PERSONAL_TABLE.parse({})), store.redact),
      repos: settings().repos.map(({ name }) => name),
      asking: deliveries.inStatus('asking'),
      requests: threads
        .forOthers()
        .flatMap(({ id: session }) =>
          store.requests.open(session).map(({ id, request }) => ({ session, id, request })),
        ),
      recent: deliveries.recent(RECENT_MESSAGES),
    }),
  );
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
