import { copyFile, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import writeFileAtomic from 'write-file-atomic';
import { HeroError } from '../../domain/errors.js';
import { readUntrusted } from '../../host/files/untrusted-file.js';
import { MAIN_ROLE, type Pane } from '../../host/tmux/panes.js';
import { bridgeArguments } from './bridge.js';
import type { Change } from './checkpoint.js';
import { permissionsOf } from './grants.js';
import { HOOK_NAMES, type HookName } from './hooks.js';
import type { Ledger } from './ledger.js';
import type { Paths } from './paths.js';
import { permissionModeOf, prepareConfinement } from './profile.js';
import { closeDialog, closeRequests } from './tools.js';
import { readUserSettings, type UserSettings } from './user-settings.js';
import { checkWidenings } from './widenings.js';

/** How long a hook may wait for an answer, or for room on the disk. A request is then relayed as a screen. */
const HOOK_TIMEOUT_SECONDS = 7 * 24 * 60 * 60;

/** The hooks that may wait, and what hook.sh calls each. */
const WAITING_HOOKS: Partial<Record<HookName, string>> = {
  PermissionRequest: 'ask',
  PreToolUse: 'pause',
  Stop: 'pause',
  PostToolBatch: 'batch',
  MessageDisplay: 'piece',
};

/** Starts Claude Code in the main pane, on the checkpoint's conversation if that can be resumed. */
export async function startClaude(ledger: Ledger, model: string | undefined): Promise<Pane> {
  const { context, paths } = ledger;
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
  const granted = permissionsOf(ledger.state.grants, cwd, sandbox);
  const { settings, guards, env } = await prepareConfinement(context, paths, granted);
  await writeFileAtomic(
    paths.settings,
    JSON.stringify({ ...settings, ...channelSettings(paths, own, guards) }, null, 2),
    { mode: 0o600 },
  );

  const { conversation, forkOf } = ledger.state;
  const resumes = conversation?.prompted && (await readUntrusted(conversation.transcript, 0)) !== undefined;
  ledger.change((change) => {
    forgetProcess(change);
    if (!resumes && forkOf) change.state.conversation = undefined;
    else if (!resumes) forgetConversation(change);
  });

  const permissionMode = ledger.state.planning
    ? 'plan'
    : permissionModeOf(context.session.profile, ledger.state.grants);
  const argv = [
    ...(context.policy?.limiter ?? []),
    'claude',
    '--settings',
    paths.settings,
    '--permission-mode',
    permissionMode,
    ...(await bridgeArguments(context)),
  ];
  if (model) argv.push(`--model=${model}`);
  if (resumes) argv.push('--resume', conversation.id);
  else if (forkOf) argv.push('--resume', forkOf.id, '--fork-session');
  return context.panes.open(MAIN_ROLE, { argv, cwd, env: { ...context.env, ...env } });
}

export function forgetConversation({ state, events }: Change): void {
  if (state.conversation?.prompted || state.forkOf) {
    const text = 'Claude Code no longer has the earlier conversation, so it starts a new one.';
    events.push({ kind: 'notice', level: 'warning', text });
  }
  state.conversation = undefined;
  state.forkOf = undefined;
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
  for (const sent of state.sent) if (sent.fate === 'unknown') sent.fate = 'orphaned';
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
function channelSettings(paths: Paths, own: UserSettings, guards: object[]): object {
  const run = (script: string, argument: string | undefined) =>
    `exec ${quote(['/bin/sh', join(paths.root, script), paths.root, ...(argument ? [argument] : [])])}`;

  const hooks = HOOK_NAMES.map((name) => {
    const command = run('hook.sh', WAITING_HOOKS[name]);
    const listener = { hooks: [{ type: 'command', command, timeout: HOOK_TIMEOUT_SECONDS }] };
    return [name, name === 'PreToolUse' ? [listener, ...guards] : [listener]];
  });
  return {
    hooks: Object.fromEntries(hooks),
    // Otherwise a classifier allows commands in plan mode, and no permission hook fires.
    useAutoModeDuringPlan: false,
    statusLine: {
      ...own.statusLine,
      type: 'command',
      command: run('status-line.sh', own.statusLine?.command),
    },
  };
}
