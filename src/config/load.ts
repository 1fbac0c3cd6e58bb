import { join } from 'node:path';
import { fileLayer, type MergedEnvironment, mergeLayers, processLayer } from './environment.js';
import { heroPaths, prepareHome } from './paths.js';
import { type Problem, readTextFile, settingsError } from './problems.js';
import { createPlayground, PLAYGROUND, personalRepo, resolveRepos, watchesOf } from './repos.js';
import type { Settings, SlackSettings } from './settings.js';
import { parseTomlFile, type TomlFile } from './toml-file.js';
import { type Environment, expandPath } from './user-folders.js';

export interface LoadOptions {
  env: Environment;
  cwd: string;
  /** The runtimes that `runtime` keys may name. Without it, any name passes. */
  runtimes?: readonly string[];
  /** Those of them that read prompts, and so may be named by a watch. */
  agents?: readonly string[];
}

/** Reads every setting, or throws one `invalid_settings` error that lists all that is wrong. */
export async function loadSettings({ env, cwd, runtimes, agents }: LoadOptions): Promise<Settings> {
  const paths = heroPaths(env);
  const problems: Problem[] = [];
  const searched = (name: string) => [...new Set([join(cwd, name), join(paths.home, name)])];

  const layers = [processLayer(env, cwd)];
  for (const file of searched('.env')) layers.push(await fileLayer(file, problems));
  const merged = mergeLayers(layers, problems);
  const { variables, environment } = merged;
  const slack = slackSettings(merged, problems);

  const chosen = chosenToml(merged);
  const tomlFiles = chosen ? [chosen.path] : searched('hero.toml');
  const found = await firstToml(tomlFiles, problems);
  if (chosen && !found) {
    const message = `HERO_CONFIG points to ${chosen.path}, which is not a readable file. Correct it, or unset it.`;
    problems.push({ source: chosen.source, message });
  }

  const toml: TomlFile = found ?? { path: 'hero.toml', defaults: {}, repos: new Map() };
  const repos = await resolveRepos(merged, toml, paths.home, problems);
  const repo = personalRepo(toml, repos, problems);
  const watches = watchesOf(toml, repos, problems);
  if (runtimes) checkRuntimes(toml, runtimes, agents ?? runtimes, problems);
  if (problems.length > 0) throw settingsError(problems);

  const playground = join(paths.home, PLAYGROUND);
  if (repos.some(({ path }) => path === playground)) {
    await prepareHome(paths);
    await createPlayground(playground, environment.PATH);
  }

  const { HERO_ALLOWED_USERS: allowed, HERO_ADMIN_USERS: admins } = variables;
  return {
    paths,
    files: { env: searched('.env'), toml: tomlFiles },
    slack,
    slackUserToken: variables.SLACK_USER_TOKEN,
    slackApiUrl: variables.SLACK_API_URL,
    slackRateScale: variables.HERO_SLACK_RATE_SCALE,
    github: { token: variables.GITHUB_TOKEN, apiUrl: variables.GITHUB_API_URL },
    allowedUsers: [...new Set([...allowed, ...admins])],
    adminUsers: admins.length > 0 ? admins : allowed.slice(0, 1),
    repos,
    personal: toml.personal && { ...toml.personal, repo },
    watches,
    passEnv: variables.HERO_PASS_ENV,
    environment,
    fleet: {
      listen: variables.HERO_FLEET_LISTEN,
      widestProfile: variables.HERO_FLEET_PROFILE,
      sharesTerminal: variables.HERO_FLEET_TERMINAL === 'on',
    },
    dashboardPort: variables.HERO_DASHBOARD_PORT,
    dashboardUrl: variables.HERO_DASHBOARD_URL,
    maxSessions: variables.HERO_MAX_SESSIONS,
    maxSessionsPerUser: variables.HERO_MAX_SESSIONS_PER_USER ?? variables.HERO_MAX_SESSIONS,
    maxInputsPerMinute: variables.HERO_MAX_INPUTS_PER_MINUTE,
    limits: {
      memoryMb: variables.HERO_MEMORY_LIMIT_MB,
      cpuSeconds: variables.HERO_CPU_LIMIT_SECONDS,
      diskMb: variables.HERO_DISK_LIMIT_MB,
    },
    heartbeatSeconds: variables.HERO_HEARTBEAT_SECONDS,
    idleStopHours: variables.HERO_IDLE_STOP_HOURS,
    endStoppedDays: variables.HERO_END_STOPPED_DAYS,
    archiveAfterHours: variables.HERO_ARCHIVE_AFTER_HOURS,
    retentionDays: variables.HERO_RETENTION_DAYS,
    logLevel: variables.HERO_LOG_LEVEL,
  };
}

function slackSettings(
  { variables, origin }: MergedEnvironment,
  problems: Problem[],
): SlackSettings | undefined {
  for (const [given, other] of [
    ['SLACK_BOT_TOKEN', 'SLACK_APP_TOKEN'],
    ['SLACK_APP_TOKEN', 'SLACK_BOT_TOKEN'],
  ] as const) {
    const layer = origin(given);
    if (!layer || origin(other)) continue;
    const message = `${other} is missing, though ${given} is set. Slack needs both: run "hero setup", or unset it to run without Slack.`;
    problems.push({ source: layer.source, message });
  }

  const { SLACK_BOT_TOKEN: botToken, SLACK_APP_TOKEN: appToken } = variables;
  return botToken && appToken ? { botToken, appToken } : undefined;
}

export function chosenToml({ variables, environment, origin }: MergedEnvironment) {
  const layer = origin('HERO_CONFIG');
  if (!layer || !variables.HERO_CONFIG) return undefined;
  return { path: expandPath(variables.HERO_CONFIG, layer.folder, environment), source: layer.source };
}

async function firstToml(files: string[], problems: Problem[]): Promise<TomlFile | undefined> {
  for (const file of files) {
    const text = await readTextFile(file, problems);
    if (text !== undefined) return parseTomlFile(file, text, problems);
  }
  return undefined;
}

function checkRuntimes(
  toml: TomlFile,
  runtimes: readonly string[],
  agents: readonly string[],
  problems: Problem[],
): void {
  const check = (table: string, runtime: string | undefined, names = runtimes) => {
    if (!runtime || names.includes(runtime)) return;
    const why = runtimes.includes(runtime) ? ', which would run what a stranger wrote' : '';
    const message = `${table}.runtime is "${runtime}"${why}. Use one of: ${names.join(', ')}.`;
    problems.push({ source: toml.path, message });
  };
  check('defaults', toml.defaults.runtime);
  for (const [table, { runtime }] of toml.watches ?? []) check(table, runtime, agents);
  for (const [name, { runtime }] of toml.repos) check(`repos.${name}`, runtime);
}
