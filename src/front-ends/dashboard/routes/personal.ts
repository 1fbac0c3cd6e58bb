import { PERSONAL_TABLE, type PersonalSettings, personalSettings } from '../../../config/personal.js';
import type { Delivery } from '../../../domain/personal.js';
import type { Routes } from '../context.js';
import type { PersonalValues, PersonalView } from '../views.js';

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
