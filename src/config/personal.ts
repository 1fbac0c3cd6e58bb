import { z } from 'zod';
import { choice, flag, listOf, text } from './values.js';

function seconds(min: number) {
  const error = `must be a number of seconds from ${min} to 86400, without quotes`;
  return z.number({ error }).min(min, { error }).max(86_400, { error });
}

/** The `[personal]` table of hero.toml. */
export const PERSONAL_TABLE = z.object({
  mcp_command: text.default('hero personal-backend'),
  repo: text.optional(),
  trigger: choice(['dm', 'all']).default('dm'),
  channels: listOf(text.transform((name) => name.replace(/^#/, ''))).default([]),
  response_mode: choice(['draft', 'direct']).default('draft'),
  disclosure: flag.default(true),
  poll_interval_secs: seconds(5).default(20),
  grace_secs: seconds(0).default(60),
});

export type PersonalSettings = ReturnType<typeof personalSettings>;

export function personalSettings(table: z.output<typeof PERSONAL_TABLE>) {
  return {
    mcpCommand: table.mcp_command,
    repo: table.repo,
    trigger: table.trigger,
    channels: table.channels,
    responseMode: table.response_mode,
    disclosure: table.disclosure,
    pollIntervalSecs: table.poll_interval_secs,
    graceSecs: table.grace_secs,
  };
}
