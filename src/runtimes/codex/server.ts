import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { codexFolderOf } from '../../config/user-folders.js';
import { pollUntil, succeeds } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import type { Profile } from '../../domain/session.js';
import { literalPaths } from '../../host/sandbox/literal-paths.js';
import { hiddenAround, type SandboxPolicy } from '../../host/sandbox/policy.js';
import type { Pane } from '../../host/tmux/panes.js';
import { mayAdd, type UserEntry } from '../kit/bridge-offer.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { ExitWatcher } from '../kit/waiting.js';
import { type Connection, forgetSocket, listenPathIn } from './connection.js';
import { readConfig, withExtraCa } from './provider.js';

export const SERVER_ROLE = 'server';

const START_TIMEOUT_MS = 60_000;
const START_POLL_MS = 25;

/** Codex's own limit is too short for a busy machine. */
const BRIDGE_START_SECONDS = 60;
/** Codex 0.177 begins a turn without the tools of a server that is still starting, and a first prompt comes at once. */
const FIRST_TURN_GRACE_MS = 15_000;

const PERMISSIONS = 'hero';

/** Nothing may leave the sandbox, whoever agrees, but MCP servers can still ask. */
const NO_ESCALATION = {
  granular: {
    sandbox_approval: false,
    request_permissions: false,
    skill_approval: false,
    rules: true,
    mcp_elicitations: true,
  },
};

/** `untrusted` asks before commands and edits; `on-request` only before leaving the sandbox. */
const APPROVAL_POLICIES = {
  'read-only': NO_ESCALATION,
  workspace: 'untrusted',
  autonomous: 'on-request',
  host: 'untrusted',
} satisfies Record<Profile, unknown>;

const configSchema = z.object({
  mcp_servers: z.record(z.string(), z.looseObject({ enabled: z.boolean().optional() })),
});

const featuresSchema = z.object({ data: z.array(z.object({ name: z.string(), enabled: z.boolean() })) });

type Toml = string | number | boolean | string[] | { [key: string]: Toml };

/** Starts the app-server, and waits until it listens. If it exits first, its exit code is given too. */
export async function startServer(
  context: RuntimeContext,
): Promise<{ pane: Pane; hasBridge: boolean; exitCode?: number }> {
  const { dir, env, panes, policy, repo, session } = context;
  await forgetSocket(dir);
  const bridge = await bridgeSettings(context);
  const settings: Record<string, Toml> = {
    // Otherwise a reply in mid-turn cuts off the message that is being written.
    'features.instant_interrupt': false,
    default_permissions: threadSettings(session.profile).permissions,
    ...(policy && (await sandboxSettings(policy, dir))),
    // ChatGPT apps act as the operator, outside the sandbox.
    ...(policy && !repo.connectors && { 'features.apps': false }),
    ...bridge,
  };
  const pane = await panes.open(SERVER_ROLE, {
    argv: [
      ...(policy?.limiter ?? []),
      ...['codex', 'app-server', '--listen', `unix://${listenPathIn(dir)}`],
      ...Object.entries(settings).flatMap(([key, value]) => ['-c', `${key}=${inline(value)}`]),
    ],
    cwd: session.cwd,
    env: withExtraCa(env),
  });

  const exit = new ExitWatcher(pane);
  const isSettled = async () => exit.code !== undefined || succeeds(realpath(listenPathIn(dir)));
  const settled = await pollUntil(isSettled, START_TIMEOUT_MS, START_POLL_MS).finally(exit.stop);
  if (settled) return { pane, hasBridge: Object.keys(bridge).length > 0, exitCode: exit.code };
  throw new HeroError('unavailable', "Codex did not start within a minute. Try `codex` on Hero's machine.");
}

/** What each thread is set to. It never holds `sandbox`, which would silently replace the profile. */
export function threadSettings(profile: Profile) {
  return {
    permissions: profile === 'host' ? ':danger-full-access' : PERMISSIONS,
    approvalPolicy: APPROVAL_POLICIES[profile],
    approvalsReviewer: 'user',
  };
}

/** Defines the permission profile that the server's threads name. */
async function sandboxSettings(policy: SandboxPolicy, dir: string): Promise<Record<string, Toml>> {
  // Codex 0.177 opens a folder inside a denied one only if it is writable, or lies in one that is.
  const writable = [...policy.writable, policy.folders.root];
  const readOnly = policy.readable.filter((path) => !writable.some((folder) => isWithin(path, folder)));
  // For an approved escalation it would put placeholders at missing paths, all over the user's home, or fail.
  const hidden = (await hiddenAround(policy.hidden, readOnly)).filter(existsSync);

  const access = async (paths: string[], mode: string) =>
    (await literalPaths(paths, dir)).map((path) => [path, mode]);
  return {
    [`permissions.${PERMISSIONS}`]: {
      // `:workspace` would open all of /tmp. The deepest path decides, and here the later of two equal ones.
      extends: ':read-only',
      filesystem: Object.fromEntries([
        ...(await access(policy.readable, 'read')),
        ...(await access(writable, 'write')),
        ...(await access(policy.frozen, 'read')),
        ...(await access(hidden, 'deny')),
      ]),
      network: {
        enabled: true,
        // Codex ignores a pattern's port, and would open all of that host's.
        domains: Object.fromEntries(
          policy.domains.filter((each) => !/:\d+$/.test(each)).map((each) => [each, 'allow']),
        ),
        allow_local_binding: false,
        dangerously_allow_all_unix_sockets: false,
      },
    },
    'features.network_proxy': true,
    'shell_environment_policy.exclude': policy.secretNames,
    'shell_environment_policy.set': policy.env,
  };
}

/** An administrator's requirements.toml overrides Hero's switches. */
export async function assertConfined(
  connection: Connection,
  { connectors }: RuntimeContext['repo'],
): Promise<void> {
  const { data } = featuresSchema.parse(await connection.call('experimentalFeature/list', { limit: 1000 }));
  const isOn = (feature: string): boolean => data.some(({ name, enabled }) => name === feature && enabled);
  // Without its proxy, Codex would leave the whole network open, and Hero's sockets too.
  if (!isOn('network_proxy')) {
    throw new HeroError(
      'not_allowed',
      'Codex did not switch on `features.network_proxy`, without which its sandbox is open. Check its requirements.toml, or have an admin use `--profile host`.',
    );
  }
  if (isOn('apps') && !connectors) {
    throw new HeroError(
      'not_allowed',
      'Codex did not switch off ChatGPT apps, which act outside its sandbox. Check its requirements.toml, or allow them with `connectors = true` in hero.toml.',
    );
  }
}

function inline(value: Toml): string {
  if (typeof value !== 'object' || Array.isArray(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}=${inline(each)}`);
  return `{${pairs.join(',')}}`;
}

/** Adds the bridge to this app-server alone. Codex asks before each tool whose hints say that it can do harm. */
async function bridgeSettings({ bridge, env, session }: RuntimeContext): Promise<Record<string, Toml>> {
  if (!bridge) return {};
  const folders = [codexFolderOf(env), join(session.cwd, '.codex')];
  const entries = folders.map((folder) => entryIn(join(folder, 'config.toml'), bridge.name));
  if (!mayAdd(bridge, await Promise.all(entries))) return {};

  const server = `mcp_servers.${bridge.name}`;
  return {
    [`${server}.command`]: bridge.command,
    [`${server}.args`]: bridge.args,
    [`${server}.startup_timeout_sec`]: BRIDGE_START_SECONDS,
    [`${server}.tool_timeout_sec`]: bridge.callSeconds,
    mcp_optional_startup_grace_ms: FIRST_TURN_GRACE_MS,
  };
}

async function entryIn(file: string, name: string): Promise<UserEntry> {
  const entry = configSchema.safeParse(await readConfig(file)).data?.mcp_servers[name];
  return { file, entry, disabled: entry?.enabled === false };
}
