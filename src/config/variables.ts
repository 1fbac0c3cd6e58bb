import { z } from 'zod';
import { PROFILES } from '../domain/session.js';
import {
  address,
  baseUrl,
  choice,
  decimal,
  httpsOrigin,
  memberIds,
  repoList,
  slackToken,
  variableNames,
} from './values.js';

/** Every variable that Hero reads, but for `HERO_HOME`. A test holds docs/settings.md and .env.example to it. */
export const VARIABLES = z.object({
  SLACK_BOT_TOKEN: slackToken('xoxb').optional(),
  SLACK_APP_TOKEN: slackToken('xapp').optional(),
  SLACK_USER_TOKEN: z
    .string()
    .regex(/^(xoxe\.)?xoxp-[\w.-]+$/, 'must be a user token: one word that starts with "xoxp-"')
    .optional(),
  SLACK_API_URL: baseUrl.default('https://slack.com/api/'),
  GITHUB_TOKEN: z.string().regex(/^\S+$/, 'must be one word').optional(),
  GITHUB_API_URL: baseUrl.default('https://api.github.com/'),
  HERO_ALLOWED_USERS: memberIds.default([]),
  HERO_ADMIN_USERS: memberIds.default([]),
  HERO_REPOS: repoList.default([]),
  HERO_CONFIG: z.string().optional(),
  CHROME_BIN: z.string().optional(),
  HERO_PROFILE: choice(PROFILES).optional(),
  HERO_PASS_ENV: variableNames.default([]),
  HERO_DASHBOARD_PORT: decimal({ min: 0, max: 65_535, whole: true }).default(4376),
  HERO_DASHBOARD_URL: httpsOrigin.optional(),
  HERO_FLEET_LISTEN: address.optional(),
  HERO_FLEET_PROFILE: choice(PROFILES).default('autonomous'),
  HERO_FLEET_TERMINAL: choice(['on', 'off']).default('on'),
  HERO_MAX_SESSIONS: decimal({ min: 1, max: 10_000, whole: true }).default(50),
  HERO_MAX_SESSIONS_PER_USER: decimal({ min: 1, max: 10_000, whole: true }).optional(),
  HERO_MAX_INPUTS_PER_MINUTE: decimal({ min: 1, max: 1_000_000, whole: true }).default(600),
  HERO_MEMORY_LIMIT_MB: decimal({ min: 0, max: 100_000_000, whole: true }).default(16_384),
  HERO_CPU_LIMIT_SECONDS: decimal({ min: 0, max: 100_000_000, whole: true }).default(86_400),
  HERO_DISK_LIMIT_MB: decimal({ min: 0, max: 100_000_000, whole: true }).default(10_240),
  HERO_HEARTBEAT_SECONDS: decimal({ min: 0.01, max: 86_400 }).default(5),
  HERO_IDLE_STOP_HOURS: decimal({ min: 0, max: 1_000_000 }).default(24),
  HERO_END_STOPPED_DAYS: decimal({ min: 0, max: 100_000 }).default(30),
  HERO_ARCHIVE_AFTER_HOURS: decimal({ min: 0, max: 1_000_000 }).default(24),
  HERO_RETENTION_DAYS: decimal({ min: 0, max: 100_000 }).default(30),
  HERO_LOG_LEVEL: choice(['debug', 'info', 'warn', 'error']).default('info'),
  HERO_SLACK_RATE_SCALE: decimal({ min: 0.01, max: 1_000_000 }).default(1),
});

export type Variables = z.output<typeof VARIABLES>;
export type VariableName = keyof Variables;
export const VARIABLE_NAMES = VARIABLES.keyof().options;
