import { existsSync } from 'node:fs';
import { isWithin } from '../../domain/folders.js';
import type { Profile } from '../../domain/session.js';
import type { SandboxPolicy } from '../../host/sandbox/policy.js';
import { hiddenAround } from '../../host/sandbox/policy.js';
import type { RuntimeContext } from '../kit/runtime.js';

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

type Toml = string | boolean | string[] | { [key: string]: Toml };

/** What each thread is set to. It never holds `sandbox`, which would silently replace the profile. */
export function threadSettings(profile: Profile) {
  return {
    permissions: profile === 'host' ? ':danger-full-access' : PERMISSIONS,
    approvalPolicy: APPROVAL_POLICIES[profile],
    approvalsReviewer: 'user',
  };
}

/** Arguments for the app-server, which define the permission profile that its threads name. */
export async function serverArguments({ session, policy }: RuntimeContext): Promise<string[]> {
  const settings: Record<string, Toml> = {
    default_permissions: threadSettings(session.profile).permissions,
    ...(policy && (await wallSettings(policy))),
  };
  return Object.entries(settings).flatMap(([key, value]) => ['-c', `${key}=${inline(value)}`]);
}

async function wallSettings(policy: SandboxPolicy): Promise<Record<string, Toml>> {
  // Codex 0.177 opens a folder inside a denied one only if it is writable, or lies in one that is.
  const writable = [...policy.writable, policy.folders.root];
  const readOnly = policy.readable.filter((path) => !writable.some((folder) => isWithin(path, folder)));
  // For an approved escalation it would put placeholders at missing paths, all over the user's home, or fail.
  const hidden = (await hiddenAround(policy.hidden, readOnly)).filter(existsSync);

  const access = (paths: string[], mode: string) => paths.map((path) => [path, mode]);
  return {
    [`permissions.${PERMISSIONS}`]: {
      // `:workspace` would open all of /tmp. The deepest path decides, and here the later of two equal ones.
      extends: ':read-only',
      filesystem: Object.fromEntries([
        ...access(policy.readable, 'read'),
        ...access(writable, 'write'),
        ...access(policy.frozen, 'read'),
        ...access(hidden, 'deny'),
      ]),
      // With the network on, Unix sockets are open too, and Hero's own with them.
      network: { enabled: false },
    },
    'shell_environment_policy.exclude': policy.secretNames,
    'shell_environment_policy.set': policy.env,
  };
}

function inline(value: Toml): string {
  if (typeof value !== 'object' || Array.isArray(value)) return JSON.stringify(value);
  const pairs = Object.entries(value).map(([key, each]) => `${JSON.stringify(key)}=${inline(each)}`);
  return `{${pairs.join(',')}}`;
}
