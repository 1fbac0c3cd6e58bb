import type { Profile } from '../domain/session.js';
import type { PersonalSettings } from './personal.js';

/** A repo on the allowlist, with `[defaults]` already applied. */
export interface RepoSettings {
  name: string;
  /** A real path, as far as it exists. */
  path: string;
  /** Its folder could not be opened when the settings were read, as on a disk that is not mounted. */
  missing?: boolean;
  runtime: string;
  profile: Profile;
  streamingMode: 'live' | 'batch';
  model?: string;
  /** A channel name, without `#`. */
  channel?: string;
  worktree: boolean;
  /** Ignored files that a new worktree gets a copy of, and a command that it runs before its first input. */
  worktreeCopy: string[];
  worktreeSetup?: string;
  /** How many failed checks of one pull request go to the agent without a click. */
  autoFix: number;
  /** What a session may cost, together with its workers, before Hero asks. */
  budgetUsd?: number;
  allowedTools: string[];
  allowedDomains: string[];
  /** Absolute paths that its sandbox opens. */
  readable: string[];
  writable: string[];
  /** The command that serves its pages for an agent's screenshot. */
  preview?: string;
  syncLocalSessions: boolean;
  /** Whether its sessions get the MCP bridge, and an outside bridge may start workers in it. */
  bridge: boolean;
  /** Whether its confined sessions get the operator's claude.ai connectors and ChatGPT apps. */
  connectors: boolean;
}

/** A message that starts an agent in its thread. */
export interface WatchSettings {
  /** A channel's name, without `#`. */
  channel: string;
  /** A bot's or a member's id. */
  from: string;
  /** Words that must all be in the message. */
  match?: string;
  repo: string;
  prompt: string;
  profile: Exclude<Profile, 'host'>;
  runtime?: string;
  model?: string;
  worktree?: boolean;
}

export interface SlackSettings {
  botToken: string;
  appToken: string;
}

export interface Address {
  host: string;
  port: number;
}

export interface FleetSettings {
  /** Set on a hub. */
  listen?: Address;
  /** What a machine gives the hub that it has joined. */
  widestProfile: Profile;
  sharesTerminal: boolean;
  /** In a daemon that has joined one, the lists of users are the hub's, as far as `ownUsers` allows. */
  hasJoined?: true;
  ownUsers?: string[];
}

export interface Paths {
  home: string;
  database: string;
  /** Locked by the running daemon. */
  lock: string;
  controlSocket: string;
  tmuxSocket: string;
  /** Holds one private folder for each session. */
  sessions: string;
  /** The part of the state that confined sessions use, each only its own. See `workFolders`. */
  work: string;
}

/** For each confined session. 0 means no limit. */
export interface Limits {
  /** For each process. */
  memoryMb: number;
  cpuSeconds: number;
  /** For the scratch folder and the inbox together. */
  diskMb: number;
}

export interface Settings {
  paths: Paths;
  /** The `.env` and `hero.toml` files that were looked for, whether or not they exist. */
  files: { env: string[]; toml: string[] };
  slack?: SlackSettings;
  /** For the personal channel's backend alone. */
  slackUserToken?: string;
  /** Ends in a slash. */
  slackApiUrl: string;
  /** Multiplies the Slack budgets that Hero keeps to. Above 1 only for a stand-in. */
  slackRateScale: number;
  /** The token is for the daemon alone. `apiUrl` ends in a slash. */
  github: { token?: string; apiUrl: string };
  allowedUsers: string[];
  adminUsers: string[];
  repos: RepoSettings[];
  /** Present when hero.toml has a `[personal]` table. */
  personal?: PersonalSettings;
  watches: WatchSettings[];
  passEnv: string[];
  /** The daemon's environment with the `.env` files merged under it. Sessions get a scrubbed part. */
  environment: Record<string, string>;
  fleet: FleetSettings;
  dashboardPort: number;
  /** The HTTPS origin that a reverse proxy forwards to that port. */
  dashboardUrl?: string;
  maxSessions: number;
  maxSessionsPerUser: number;
  /** For each user. */
  maxInputsPerMinute: number;
  limits: Limits;
  heartbeatSeconds: number;
  /** A session that is idle this long is stopped. 0 means never. */
  idleStopHours: number;
  /** A session that has been stopped this long is ended. 0 means never. */
  endStoppedDays: number;
  /** An ended session is archived this long after its end. */
  archiveAfterHours: number;
  /** An archived session's spool and transcript are removed after this long. */
  retentionDays: number;
  logLevel: 'debug' | 'info' | 'warn' | 'error';
}
