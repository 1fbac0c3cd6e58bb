import type { RuntimeContext } from '../kit/runtime.js';
import { NO_TURN } from './checkpoint.js';
import { Connection, Refusal } from './connection.js';
import type { Ledger } from './ledger.js';
import { takeOverLocal } from './local.js';
import { socketOf } from './socket.js';
import { Threads } from './threads.js';
import { Transcript } from './transcript.js';

/** Gives a new app-server its thread: the checkpoint's if Codex still has it, else a new one. */
export async function loadThread(context: RuntimeContext, ledger: Ledger): Promise<void> {
  const connection = new Connection(await socketOf(context.dir), () => {});
  try {
    await connection.open();
    const threads = new Threads(connection, context.session);
    if (await takeOverLocal(threads, ledger)) return;
    if (await resume(threads, ledger)) await settleOpenTurn(threads, context, ledger);
    else await startAfresh(threads, ledger);
  } finally {
    connection.close();
  }
}

async function resume(threads: Threads, ledger: Ledger): Promise<boolean> {
  const { threadId, model } = ledger.state;
  if (!threadId) return false;
  try {
    await threads.load(threadId, model);
    return true;
  } catch (error) {
    if (error instanceof Refusal && error.reason.includes('no rollout found')) return false;
    throw error;
  }
}

async function startAfresh(threads: Threads, ledger: Ledger): Promise<void> {
  const threadId = await threads.start(ledger.state.model);
  ledger.commit((state, tell) => {
    const text = state.threadId
      ? 'Codex no longer has the earlier conversation, so this is a new one.'
      : "Hero's record of this session was damaged, so this is a new conversation. " +
        'To go back to the earlier one, use `/resume` at the terminal.';
    if (state.threadId || state.damaged) tell({ kind: 'notice', level: 'warning', text });
    state.damaged = undefined;
    state.threadId = threadId;
    state.lastTurnId = NO_TURN;
    state.turn = undefined;
  });
}

/** No more events may name a turn that the session has ended as lost. */
async function settleOpenTurn(threads: Threads, context: RuntimeContext, ledger: Ledger): Promise<void> {
  const open = ledger.state.turn;
  if (!open || open.toldAs === context.session.turnId) return;

  const turn = (await threads.unreadTurns(ledger.state)).find(({ id }) => id === open.id);
  if (turn) return new Transcript(context, ledger).replayRest(turn);
  ledger.update((state) => {
    state.turn = undefined;
  });
}
