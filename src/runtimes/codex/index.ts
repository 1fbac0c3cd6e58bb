import { HeroError } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import { MAIN_ROLE } from '../../host/tmux/panes.js';
import { bootId } from '../../host/tmux/processes.js';
import { checkProgram } from '../kit/checks.js';
import { forkNotice, type Runtime, resumeNotice, warning } from '../kit/runtime.js';
import { CodexRecorder, NO_TURN, SentLog, savedState, stateForLaunch } from './checkpoint.js';
import { Connection, socketOf } from './connection.js';
import { CodexDriver } from './driver.js';
import { codexLocal } from './local.js';
import { checkLogin } from './login.js';
import { providerAccess } from './provider.js';
import { assertConfined, SERVER_ROLE, startServer } from './server.js';
import { dialogOn } from './terminal.js';
import { Threads } from './threads.js';
import { Transcript } from './transcript.js';

/** Codex: its app-server holds the conversation, and Hero and the real TUI are both its clients. */
export const codexRuntime: Runtime = {
  name: 'codex',
  inputKind: 'prose',
  providerEnv: /^(OPENAI_|AZURE_OPENAI_|CODEX_)/,
  providerAccess,
  fixedDomains: true,
  local: codexLocal,
  dialogOn,

  check: (env) =>
    checkProgram({
      name: 'codex',
      minimum: '0.177.0',
      tested: '0.177.3',
      install: 'npm install -g @openai/codex',
      env,
    }),

  checkLogin,

  async launch(context) {
    // A server left from the last launch would still hold the thread's lock.
    await context.panes.close();
    const state = stateForLaunch(context, await bootId());
    const server = await startServer(context);
    state.hasBridge = server.hasBridge;
    const recorder = new CodexRecorder(context, state, await SentLog.open(context.dir));
    if (server.exitCode === undefined) await loadThread(recorder);

    const driver = new CodexDriver(recorder, server.pane);
    try {
      if (server.exitCode === undefined) await driver.start();
      return driver;
    } catch (error) {
      await driver.detach();
      throw error;
    }
  },

  async adopt(context) {
    const state = savedState(context);
    const [server, main] = await Promise.all(
      [SERVER_ROLE, MAIN_ROLE].map((role) => context.panes.find(role)),
    );
    // A daemon that died in the middle of a `!clear` may have left no TUI.
    if (!(state?.threadId || state?.damaged) || !server || !(main || state.terminal === 'closed'))
      throw new HeroError('unavailable', "Codex's panes are gone.");

    state.boot = await bootId();
    const recorder = new CodexRecorder(context, state, await SentLog.open(context.dir));
    const driver = new CodexDriver(recorder, server);
    if (main && state.terminal !== 'closed') driver.terminal.watch(main);
    await driver.catchUp();
    return driver;
  },
};

/** Gives a new app-server its thread: the checkpoint's if Codex still has it, else a new one. */
async function loadThread(recorder: CodexRecorder): Promise<void> {
  const { context } = recorder;
  const connection = new Connection(await socketOf(context.dir));
  try {
    await connection.open();
    if (context.policy) await assertConfined(connection, context.repo);
    const threads = new Threads(connection, context.session);
    if (await takeOverLocal(threads, recorder)) return;
    const { threadId } = recorder.state;
    const loaded = threadId && (await threads.loadOrFork(threadId, recorder.state.model));
    if (!loaded) await startAfresh(threads, recorder);
    else if (loaded === threadId) await settleOpenTurn(threads, recorder);
    else await enter(threads, recorder, loaded, forkNotice(context.session.id, false));
  } finally {
    connection.close();
  }
}

async function startAfresh(threads: Threads, recorder: CodexRecorder): Promise<void> {
  const threadId = await threads.start(recorder.state.model);
  recorder.commit(({ state, emit }) => {
    const text = state.threadId
      ? 'Codex no longer has the earlier conversation, so this is a new one.'
      : "Hero's record of this session was damaged, so this is a new conversation. " +
        'To go back to the earlier one, use `/resume` at the terminal.';
    if (state.threadId || state.damaged) emit(warning(text));
    state.damaged = undefined;
    state.threadId = threadId;
    state.lastTurnId = NO_TURN;
    state.turn = undefined;
  });
}

/** No more events may name a turn that the session has ended as lost. */
async function settleOpenTurn(threads: Threads, recorder: CodexRecorder): Promise<void> {
  const open = recorder.state.turn;
  if (!open || open.emittedAs === recorder.context.session.turnId) return;

  const turn = (await threads.unreadTurns(recorder.state)).find(({ id }) => id === open.id);
  if (turn) return new Transcript(recorder).replayRest(turn);
  recorder.note({ turn: undefined });
}

/** Loads the local thread that the checkpoint names, if it names one that Codex still has. */
async function takeOverLocal(threads: Threads, recorder: CodexRecorder): Promise<boolean> {
  const { localThreadId, model } = recorder.state;
  if (!localThreadId) return false;
  const threadId = await threads.loadOrFork(localThreadId, model);
  if (!threadId) {
    recorder.set({ localThreadId: undefined, threadId: localThreadId, lastTurnId: NO_TURN });
    return false;
  }
  const notice = threadId === localThreadId ? resumeNotice() : forkNotice(recorder.context.session.id, true);
  await enter(threads, recorder, threadId, notice);
  return true;
}

/** Goes on from the end of a thread that was held outside Hero. */
async function enter(
  threads: Threads,
  recorder: CodexRecorder,
  threadId: string,
  notice: EventOf<'notice'>,
): Promise<void> {
  const [last] = await threads.newestTurns(threadId, 1);
  recorder.commit(({ state, emit }) => {
    state.localThreadId = undefined;
    state.threadId = state.inheritedThreadId = threadId;
    state.lastTurnId = last?.id ?? NO_TURN;
    state.turn = undefined;
    emit(notice);
  });
}
