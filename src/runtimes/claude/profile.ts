import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import { programCommand } from '../../config/installation.js';
import { claudeFolderOf } from '../../config/user-folders.js';
import type { Profile } from '../../domain/session.js';
import { PLACEHOLDERS } from '../../host/sandbox/mount-points.js';
import type { SandboxPolicy } from '../../host/sandbox/policy.js';
import { globalExcludesFile, hiddenAround } from '../../host/sandbox/policy.js';
import { linkScratch, prepareSocketFolder } from '../../host/sandbox/temp-folders.js';
import type { RuntimeContext } from '../kit/runtime.js';
import type { Grant, permissionsOf } from './grants.js';
import type { Paths } from './paths.js';
import { GUARDED_TOOLS, type GuardRules } from './tool-rules.js';

export interface Confinement {
  /** Merged into this launch's settings. */
  settings: object;
  /** Added to Hero's own `PreToolUse` hooks. */
  guards: object[];
  env: Record<string, string>;
}

/** For `--permission-mode`. Claude Code's own default is `auto`, which decides without asking. */
export function permissionModeOf(profile: Profile, grants: Grant[]): 'manual' | 'acceptEdits' {
  return profile === 'autonomous' || grants.some(({ type }) => type === 'setMode') ? 'acceptEdits' : 'manual';
}

/** Puts the walls into Claude Code's terms, and writes the files that those refer to. */
export async function prepareConfinement(
  context: RuntimeContext,
  paths: Paths,
  granted: ReturnType<typeof permissionsOf>,
): Promise<Confinement> {
  const { policy, repo, env } = context;
  if (!policy) {
    const permissions = { ...granted, allow: [...repo.allowedTools, ...granted.allow] };
    return { settings: { permissions }, guards: [], env: {} };
  }

  const rules: GuardRules = { ...policy, configDir: claudeFolderOf(env) };
  const rulesFile = join(paths.root, 'walls.json');
  await writeFile(rulesFile, JSON.stringify(rules), { mode: 0o600 });
  // Exit code 2 blocks the tool, so a guard that cannot run lets nothing through.
  const guard = `${quote([...programCommand('runtimes/claude/tool-guard.js'), rulesFile])} || exit 2`;

  // Only deny rules hold for `@file` in a prompt, and no rule can reopen part of a denied folder.
  const closed = await hiddenAround(policy.hidden, [...policy.readable, ...policy.writable]);

  const { TMPDIR: _ownTemporaryFolder, ...caches } = policy.env;
  return {
    settings: {
      permissions: {
        ...granted,
        allow: [
          ...granted.allow,
          ...repo.allowedTools.filter((rule) => !widensSandbox(rule)),
          `Read(/${policy.folders.attachments}/**)`,
          ...(context.session.profile === 'autonomous' ? GUARDED_TOOLS : []),
        ],
        deny: closed.flatMap((path) => [`Read(/${path})`, `Read(/${path}/**)`]),
        disableBypassPermissionsMode: 'disable',
      },
      sandbox: sandboxOf(policy, context),
      disableAllHooks: false,
      env: { ...caches, ...(await placeholdersIgnored(policy, env)) },
    },
    guards: [{ matcher: GUARDED_TOOLS.join('|'), hooks: [{ type: 'command', command: guard }] }],
    env: await prepareTempFolders(policy),
  };
}

/** Gives the variables that name them. Called again, it puts back what a cleaner has removed from /tmp. */
export async function prepareTempFolders({ folders }: SandboxPolicy): Promise<Record<string, string>> {
  // Given a long path, Claude Code 2.1 opens a folder that all its sessions share instead.
  return { CLAUDE_CODE_TMPDIR: await linkScratch(folders), TMPDIR: await prepareSocketFolder(folders) };
}

/** Claude Code opens its sandbox for whatever folder or domain an allow rule names. */
export function widensSandbox(rule: string): boolean {
  return /^(WebFetch\(domain:|(Edit|Write)\((\/\/|~|.*\.\.\/))/.test(rule);
}

/** Every switch is given, so that no settings file of the user's or the project's decides it. */
function sandboxOf(policy: SandboxPolicy, { session }: RuntimeContext): object {
  return {
    enabled: true,
    failIfUnavailable: true,
    allowUnsandboxedCommands: false,
    autoAllowBashIfSandboxed: session.profile === 'autonomous',
    enableWeakerNestedSandbox: false,
    enableWeakerNetworkIsolation: false,
    allowAppleEvents: false,
    filesystem: {
      disabled: false,
      denyRead: policy.hidden,
      allowRead: policy.readable,
      allowWrite: policy.writable,
      denyWrite: policy.writable.includes(session.cwd) ? policy.frozen : policy.readable,
    },
    network: {
      allowedDomains: policy.domains,
      strictAllowlist: true,
      allowAllUnixSockets: false,
      allowLocalBinding: false,
    },
    credentials: { envVars: policy.secretNames.map((name) => ({ name, mode: 'deny' })) },
  };
}

/** While a command runs, the sandbox keeps placeholders in the repo on which `git add -A` would fail. */
async function placeholdersIgnored(policy: SandboxPolicy, env: Record<string, string>): Promise<object> {
  const own = await readFile(await globalExcludesFile(env), 'utf8').catch(() => '');
  const file = join(policy.folders.shelf, 'git-excludes');
  await writeFile(file, [own, ...[...PLACEHOLDERS, '.claude/*'].map((name) => `/${name}`), ''].join('\n'), {
    mode: 0o600,
  });
  return { GIT_CONFIG_COUNT: '1', GIT_CONFIG_KEY_0: 'core.excludesFile', GIT_CONFIG_VALUE_0: file };
}
