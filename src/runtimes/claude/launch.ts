import { copyFile, mkdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import writeFileAtomic from 'write-file-atomic';
import { programCommand } from '../../config/installation.js';
import { claudeFolderOf } from '../../config/user-folders.js';
import { HeroError } from '../../domain/errors.js';
import type { Profile } from '../../domain/session.js';
import { readUntrusted } from '../../host/files/untrusted-file.js';
import type { Setting } from '../../host/git/settings.js';
import { globalExcludesFile } from '../../host/sandbox/git-access.js';
import { literalPaths, patternFor } from '../../host/sandbox/literal-paths.js';
import { PLACEHOLDERS } from '../../host/sandbox/mount-points.js';
import { filesystemConfigOf } from '../../host/sandbox/path-rules.js';
import { hiddenAround, type SandboxPolicy } from '../../host/sandbox/policy.js';
import { createLink, prepareSocketFolder } from '../../host/sandbox/temp-folders.js';
import { gitVariables, writeExports } from '../../host/sandbox/toolchains.js';
import { MAIN_ROLE, type Pane } from '../../host/tmux/panes.js';
import { instructionsFor } from '../kit/instructions.js';
import type { RuntimeContext } from '../kit/runtime.js';
import type { Change } from './checkpoint.js';
import { type Grant, permissionsOf } from './grants.js';
import { HOOK_NAMES, type HookName, type Paths } from './inbox.js';
import { startProxyPane } from './proxy.js';
import type { ClaudeRecorder } from './recorder.js';
import { GUARDED_TOOLS, type GuardRules } from './tool-rules.js';
import { closeDialog, closeRequests, forgetConversation } from './turns.js';
import { bridgeArguments, checkWidenings, readUserSettings, widensSandbox } from './user-settings.js';

/** How long a hook may wait for an answer, or for room on the disk. A request is then relayed as a screen. */
const HOOK_TIMEOUT_SECONDS = 7 * 24 * 60 * 60;

/** The hooks that may wait, and what hook.sh calls each. */
const WAITING_HOOKS: Partial<Record<HookName, string>> = {
  PermissionRequest: 'ask',
  Elicitation: 'ask',
  PreToolUse: 'pause',
  Stop: 'pause',
  PostToolBatch: 'batch',
  MessageDisplay: 'piece',
};

/** Starts Claude Code in the main pane, on the checkpoint's conversation if that can be resumed. */
export async function startClaude(recorder: ClaudeRecorder, model: string | undefined): Promise<Pane> {
  const { context, paths } = recorder;
  const { cwd } = context.session;

  const own = await readUserSettings(context.env, cwd);
  if (own.hooksDisabledBy) {
    throw new HeroError(
      'invalid_settings',
      `Hero follows Claude Code through hooks, and \`disableAllHooks\` in ${own.hooksDisabledBy} switches them off. Remove it, or set it to false in this repo's .claude/settings.local.json.`,
    );
  }

  await checkWidenings(context);

  await prepareFolder(paths);
  // Without a sandbox of Hero's, the user may have switched on one of their own.
  const sandbox = context.policy ?? (own.hasSandbox ? { writable: [], domains: [] } : undefined);
  const granted = permissionsOf(recorder.state.grants, cwd, sandbox);
  const { settings, guards, env } = await prepareConfinement(context, paths, granted);
  const bridge = await bridgeArguments(context);
  await writeFile(paths.instructions, instructionsFor(context.session, bridge.length > 0) ?? '', {
    mode: 0o600,
  });
  const json = JSON.stringify({ ...settings, ...channelSettings(paths, own.statusLine, guards) }, null, 2);
  await writeFileAtomic(paths.settings, json, { mode: 0o600 });

  const { conversation, forkOf } = recorder.state;
  const resumes = conversation?.prompted && (await readUntrusted(conversation.transcript, 0)) !== undefined;
  recorder.commit((change) => {
    forgetProcess(change);
    if (!resumes && forkOf) change.state.conversation = undefined;
    else if (!resumes) forgetConversation(change);
  });

  const permissionMode = recorder.state.planning
    ? 'plan'
    : permissionModeOf(context.session.profile, recorder.state.grants);
  const argv = [
    ...(context.policy?.limiter ?? []),
    'claude',
    '--settings',
    paths.settings,
    '--permission-mode',
    permissionMode,
    ...bridge,
  ];
  if (model) argv.push(`--model=${model}`);
  if (resumes) argv.push('--resume', conversation.id);
  else if (forkOf) argv.push('--resume', forkOf.id, '--fork-session');
  return context.panes.open(MAIN_ROLE, { argv, cwd, env: { ...context.env, ...env } });
}

function forgetProcess(change: Change): void {
  const { state } = change;
  closeRequests(change, 'withdrawn', () => true);
  closeDialog(change, 'withdrawn');
  state.phase = 'launched';
  state.formerPid = state.pid ?? state.formerPid;
  state.pid = undefined;
  state.hasGap = undefined;
  state.queuedAt = undefined;
  state.queue = [];
  state.turn = undefined;
  state.tools = [];
  for (const sent of state.sent) if (sent.status === 'unknown') sent.status = 'orphaned';
}

/** The scripts are copied, so that a running session does not depend on Hero's installation. */
async function prepareFolder(paths: Paths): Promise<void> {
  for (const stale of [paths.answers, paths.usage]) await rm(stale, { recursive: true, force: true });
  for (const folder of [paths.inbox, paths.answers]) await mkdir(folder, { recursive: true, mode: 0o700 });
  for (const script of ['hook.sh', 'status-line.sh']) {
    await copyFile(new URL(script, import.meta.url), join(paths.root, script));
  }
}

/** Claude Code adds these hooks to the user's own. A status line replaces theirs, so ours runs theirs. */
function channelSettings(
  paths: Paths,
  statusLine: { command: string } | undefined,
  guards: object[],
): object {
  const run = (script: string, argument: string | undefined) =>
    `exec ${quote(['/bin/sh', join(paths.root, script), paths.root, ...(argument ? [argument] : [])])}`;

  const further: Partial<Record<HookName, object[]>> = {
    PreToolUse: guards,
    // A conversation that is resumed keeps its first system prompt, so `--append-system-prompt` would miss it.
    SessionStart: [{ hooks: [{ type: 'command', command: `exec ${quote(['cat', paths.instructions])}` }] }],
  };
  const hooks = HOOK_NAMES.map((name) => {
    const command = run('hook.sh', WAITING_HOOKS[name]);
    const statusMessage =
      name === 'Elicitation' ? "Waiting for a form in Hero's thread or dashboard" : undefined;
    const listener = { hooks: [{ type: 'command', command, timeout: HOOK_TIMEOUT_SECONDS, statusMessage }] };
    return [name, [listener, ...(further[name] ?? [])]];
  });
  return {
    hooks: Object.fromEntries(hooks),
    // Otherwise a classifier allows commands in plan mode, and no permission hook fires.
    useAutoModeDuringPlan: false,
    statusLine: { ...statusLine, type: 'command', command: run('status-line.sh', statusLine?.command) },
  };
}

/** For `--permission-mode`. Claude Code's own default is `auto`, which decides without asking. */
export function permissionModeOf(profile: Profile, grants: Grant[]): 'manual' | 'acceptEdits' {
  return profile === 'autonomous' || grants.some(({ type }) => type === 'setMode') ? 'acceptEdits' : 'manual';
}

/**
 * Puts the sandbox policy into Claude Code's terms, and writes the files that those refer to. `settings` are merged
 * into this launch's, and `guards` are added to Hero's own `PreToolUse` hooks.
 */
async function prepareConfinement(
  context: RuntimeContext,
  paths: Paths,
  granted: ReturnType<typeof permissionsOf>,
): Promise<{ settings: object; guards: object[]; env: Record<string, string> }> {
  const { policy, repo, env } = context;
  if (!policy) {
    const permissions = { ...granted, allow: [...repo.allowedTools, ...granted.allow] };
    return { settings: { permissions }, guards: [], env: {} };
  }

  const rules: GuardRules = { ...policy, configDir: claudeFolderOf(env), sessionDir: context.dir };
  const rulesFile = join(paths.root, 'walls.json');
  await writeFile(rulesFile, JSON.stringify(rules), { mode: 0o600 });
  // Exit code 2 blocks the tool, so a guard that cannot run lets nothing through.
  const guard = `${quote([...programCommand('runtimes/claude/tool-guard.js'), rulesFile])} || exit 2`;

  // Only deny rules hold for `@file` in a prompt, and no rule can reopen part of a denied folder.
  const closed = await hiddenAround(policy.hidden, [...policy.readable, ...policy.writable]);

  // For its commands alone. Its hooks and MCP servers run outside the sandbox, and must not use a session's caches.
  const { TMPDIR: _ownTemporaryFolder, ...caches } = policy.env;
  const envFile = join(policy.folders.support, 'claude-env.sh');
  await writeExports(envFile, { ...caches, ...(await placeholdersIgnored(policy, context)) });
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
        deny: closed.map(patternFor).flatMap((path) => [`Read(/${path})`, `Read(/${path}/**)`]),
        disableBypassPermissionsMode: 'disable',
      },
      sandbox: await sandboxOf(policy, context),
      disableAllHooks: false,
      // They act as the operator, outside the sandbox. A repo that allows them leaves the choice to the user's settings.
      ...(!repo.connectors && { disableClaudeAiConnectors: true }),
    },
    guards: [
      {
        matcher: GUARDED_TOOLS.join('|'),
        hooks: [{ type: 'command', command: guard, timeout: HOOK_TIMEOUT_SECONDS }],
      },
    ],
    env: {
      ...(await prepareTempFolders(policy.folders)),
      CLAUDE_ENV_FILE: envFile,
    },
  };
}

/** Gives the variables that name them. Called again, it puts back what a cleaner has removed from /tmp. */
export async function prepareTempFolders(folders: SandboxPolicy['folders']): Promise<Record<string, string>> {
  // Given a long path, Claude Code 2.1 opens a folder that all its sessions share instead.
  return {
    CLAUDE_CODE_TMPDIR: await createLink(folders.scratch),
    TMPDIR: await prepareSocketFolder(folders),
  };
}

/** Every switch is given, so that no settings file of the user's or the project's decides it. */
async function sandboxOf(policy: SandboxPolicy, context: RuntimeContext): Promise<object> {
  const { session, dir } = context;
  const { denyRead, allowRead, allowWrite, denyWrite } = filesystemConfigOf(policy);
  const proxyPort = await startProxyPane(context, policy.domains);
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
      denyRead: denyRead.map(patternFor),
      allowRead: allowRead.map(patternFor),
      allowWrite,
      denyWrite: await literalPaths(allowWrite.includes(session.cwd) ? denyWrite : allowRead, dir),
    },
    network: {
      httpProxyPort: proxyPort,
      socksProxyPort: proxyPort,
      allowedDomains: policy.domains,
      strictAllowlist: true,
      allowAllUnixSockets: false,
      allowLocalBinding: false,
    },
    credentials: { envVars: policy.secretNames.map((name) => ({ name, mode: 'deny' })) },
  };
}

/** While a command runs, the sandbox keeps placeholders in the repo on which `git add -A` would fail. */
async function placeholdersIgnored(
  policy: SandboxPolicy,
  { env, session: { cwd } }: RuntimeContext,
): Promise<Record<string, string>> {
  const own = await readFile(await globalExcludesFile(env), 'utf8').catch(() => '');
  const file = join(policy.folders.support, 'git-excludes');
  const folder = join('/', patternFor(policy.git.prefix ?? ''));
  const patterns = [...PLACEHOLDERS, '.claude/*'].map((name) => join(folder, name));
  await writeFile(file, [own, ...patterns, ''].join('\n'), { mode: 0o600 });
  // A fetch would complain that it cannot read that placeholder.
  const hasSubmodules = await stat(join(cwd, '.gitmodules')).then(
    ({ size }) => size > 0,
    () => false,
  );
  const fetching: Setting[] = hasSubmodules ? [] : [['fetch.recurseSubmodules', 'false']];
  return gitVariables([['core.excludesFile', file], ...fetching]);
}
