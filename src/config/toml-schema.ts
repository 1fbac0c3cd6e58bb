import { z } from 'zod';
import { PROFILES } from '../domain/session.js';
import { choice, flag, listOf, text } from './values.js';

/** The `[defaults]` table of hero.toml. */
export const DEFAULTS_TABLE = z.object({
  runtime: text.toLowerCase().optional(),
  profile: choice(PROFILES).optional(),
  streaming_mode: choice(['live', 'batch']).optional(),
  model: text.optional(),
  worktree: flag.optional(),
  allowed_tools: listOf(text).optional(),
  allowed_domains: listOf(text.toLowerCase()).optional(),
  sync_local_sessions: flag.optional(),
  bridge: flag.optional(),
});

/** A `[repos.NAME]` table. */
export const REPO_TABLE = DEFAULTS_TABLE.extend({
  path: text.optional(),
  channel: text
    .toLowerCase()
    .regex(/^#?[^\s#]*$/, { error: 'must be the name of one channel, such as "api"' })
    .transform((name) => name.replace(/^#/, ''))
    .optional(),
});

export type DefaultsTable = z.output<typeof DEFAULTS_TABLE>;
export type RepoTable = z.output<typeof REPO_TABLE>;
