import type { Profile } from '../../domain/session.js';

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
const PROFILES = {
  'read-only': { sandbox: ':read-only', approvalPolicy: NO_ESCALATION },
  workspace: { sandbox: ':workspace', approvalPolicy: 'untrusted' },
  autonomous: { sandbox: ':workspace', approvalPolicy: 'on-request' },
  host: { sandbox: undefined, approvalPolicy: 'untrusted' },
} satisfies Record<Profile, object>;

export interface Confinement {
  /** Arguments for the app-server, which define the permission profile. */
  serverArguments: string[];
  /** What each thread is set to. It never holds `sandbox`, which would silently replace the profile. */
  thread: { permissions: string; approvalPolicy: unknown; approvalsReviewer: 'user' };
}

export function confinementOf(profile: Profile): Confinement {
  const { sandbox, approvalPolicy } = PROFILES[profile];
  const permissions = sandbox ? PERMISSIONS : ':danger-full-access';
  const settings = [`default_permissions="${permissions}"`];
  if (sandbox) settings.push(`permissions.${PERMISSIONS}={extends="${sandbox}"}`);

  return {
    serverArguments: settings.flatMap((setting) => ['-c', setting]),
    thread: { permissions, approvalPolicy, approvalsReviewer: 'user' },
  };
}
