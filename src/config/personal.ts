import { parse } from 'shell-quote';
import { z } from 'zod';
import { RESPONSE_MODES } from '../domain/personal.js';
import { choice, flag, listOf, text } from './values.js';

function seconds(min: number) {
  const error = `must be a number of seconds from ${min} to 86400, without quotes`;
  return z.number({ error }).min(min, { error }).max(86_400, { error });
}

const responseMode = z.preprocess(
  (typed) => (typeof typed === 'string' && /^\s*auto\s*$/i.test(typed) ? 'auto-send' : typed),
  choice(RESPONSE_MODES),
);

/** A program and its arguments. Quotes group words, and nothing is expanded. Empty if it needs a shell. */
export function splitCommand(line: string): string[] {
  const words = parse(line.replaceAll('$', '\0')).map((word) =>
    typeof word === 'object' && 'pattern' in word ? word.pattern : word,
  );
  return words.every((word) => typeof word === 'string')
    ? words.map((word) => word.replaceAll('\0', '$'))
    : [];
}

/** The `[personal]` table of hero.toml. */
export const PERSONAL_TABLE = z.object({
  mcp_command: text
    .refine((line) => line === '' || splitCommand(line)[0], {
      error:
        'runs without a shell. Give one program and its arguments, and put pipes or redirections in a script',
    })
    .default('hero personal-backend'),
  repo: text.optional(),
  trigger: choice(['dm', 'all']).default('dm'),
  channels: listOf(text.transform((name) => name.replace(/^#/, ''))).default([]),
  response_mode: responseMode.default('draft'),
  dm_response_mode: responseMode.optional(),
  channel_response_mode: responseMode.optional(),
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
    dmResponseMode: table.dm_response_mode,
    channelResponseMode: table.channel_response_mode,
    disclosure: table.disclosure,
    pollIntervalSecs: table.poll_interval_secs,
    graceSecs: table.grace_secs,
  };
}
