import { rm } from 'node:fs/promises';
import { HeroError } from '../../domain/errors.js';
import { MAIN_ROLE } from '../../host/tmux/panes.js';
import { checkProgram } from '../kit/program-check.js';
import type { Runtime } from '../kit/runtime.js';
import { ClaudeDriver } from './driver.js';
import { startClaude } from './launch.js';
import { claudeLocal, takeOverLocal } from './local.js';
import { ledgerOfEndedProcess, ledgerOfLiveProcess } from './recovery.js';

/** The version whose hooks, status file and composer the tests run against. */
const MINIMUM_VERSION = '2.1.358';

export const claudeRuntime: Runtime = {
  name: 'claude',
  reads: 'prose',
  // Left out are the variables by which a Claude Code that started Hero marks its own children.
  providerEnv:
    /^(ANTHROPIC_|DISABLE_(AUTOUPDATER|TELEMETRY|ERROR_REPORTING)$|CLAUDE_CONFIG_DIR$|CLAUDE_CODE_(?!ENTRYPOINT|(CHILD_)?SESSION|MESSAGING_))/,
  local: claudeLocal,

  check: (env) =>
    checkProgram({
      name: 'claude',
      minimum: MINIMUM_VERSION,
      install: 'npm install -g @anthropic-ai/claude-code',
      env,
    }),

  async launch(context) {
    const ledger = await ledgerOfEndedProcess(context, 'lost');
    await takeOverLocal(ledger);
    await ledger.readRecords();
    return new ClaudeDriver(ledger, await startClaude(ledger, context.session.model));
  },

  async adopt(context) {
    const pane = await context.panes.find(MAIN_ROLE);
    if (!pane) throw new HeroError('unavailable', "Claude Code's pane is gone.");

    const ledger = await ledgerOfLiveProcess(context);
    await rm(ledger.paths.typingFlag, { force: true });
    return new ClaudeDriver(ledger, pane);
  },

  async flushOutput(context) {
    await ledgerOfEndedProcess(context, 'interrupted');
  },
};
