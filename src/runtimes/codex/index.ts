import { HeroError } from '../../domain/errors.js';
import { MAIN_ROLE } from '../../host/tmux/panes.js';
import { checkProgram } from '../kit/program-check.js';
import type { Runtime } from '../kit/runtime.js';
import { bootId, savedState, stateForLaunch } from './checkpoint.js';
import { CodexDriver } from './driver.js';
import { Ledger } from './ledger.js';
import { loadThread } from './load-thread.js';
import { codexLocal } from './local.js';
import { SentLog } from './sent-log.js';
import { SERVER_ROLE, startServer } from './server.js';

/** Codex: its app-server holds the conversation, and Hero and the real TUI are both its clients. */
export const codexRuntime: Runtime = {
  name: 'codex',
  reads: 'prose',
  providerEnv: /^(OPENAI_|AZURE_OPENAI_|CODEX_)/,
  local: codexLocal,

  check: (env) =>
    checkProgram({ name: 'codex', minimum: '0.177.0', install: 'npm install -g @openai/codex', env }),

  async launch(context) {
    // A server left from the last launch would still hold the thread's lock.
    await context.panes.close();
    const state = stateForLaunch(context, await bootId());
    const ledger = new Ledger(context, state, await SentLog.open(context.dir));
    const server = await startServer(context);
    if (server.exitCode === undefined) await loadThread(context, ledger);

    const driver = new CodexDriver(context, ledger, server.pane);
    try {
      if (server.exitCode === undefined) await driver.start();
      return driver;
    } catch (error) {
      await driver.detach();
      throw error;
    }
  },

  async adopt(context) {
    const state = savedState(context.checkpoint);
    const [server, main] = await Promise.all([
      context.panes.find(SERVER_ROLE),
      context.panes.find(MAIN_ROLE),
    ]);
    // A daemon that died in the middle of a `!clear` may have left no TUI.
    if (!(state?.threadId || state?.damaged) || !server || !(main || state.terminal === 'closed'))
      throw new HeroError('unavailable', "Codex's panes are gone.");

    const ledger = new Ledger(context, { ...state, boot: await bootId() }, await SentLog.open(context.dir));
    const driver = new CodexDriver(context, ledger, server);
    if (main && state.terminal !== 'closed') driver.terminal.watch(main);
    await driver.catchUp();
    return driver;
  },
};
