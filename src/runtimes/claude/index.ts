import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { readJson, readUntrusted } from '../../host/files/untrusted-file.js';
import { MAIN_ROLE } from '../../host/tmux/panes.js';
import { isAlive } from '../../host/tmux/processes.js';
import { DAMAGED, salvage } from '../kit/checkpoint.js';
import { checkProgram } from '../kit/checks.js';
import { forkNotice, type Runtime, type RuntimeContext, resumeNotice, warning } from '../kit/runtime.js';
import { conversationOf } from './checkpoint.js';
import { ClaudeDriver } from './driver.js';
import { decisionOn, machineTime } from './inbox.js';
import { startClaude } from './launch.js';
import { claudeLocal, findTranscript, holdersOf, isOpen } from './local.js';
import { checkLogin, providerAccess } from './provider.js';
import { ClaudeRecorder } from './recorder.js';
import { composerOf, dialogOf } from './screen.js';
import { statusLineSchema } from './transcript.js';
import { closeRequests, endTurn, followConversation } from './turns.js';

/** The tests run on both. In an older release, sandboxed commands can read `~/.claude.json`. */
const MINIMUM_VERSION = '2.1.289';
const TESTED_VERSION = '2.1.358';

const FOUND = `${DAMAGED} The conversation goes on, but its last words may be missing from this thread. \`!screen\` shows them.`;
const NOT_FOUND = `${DAMAGED} Its conversation could not be found, so Claude Code starts a new one. \`claude --resume\` in its folder lists earlier ones.`;

export const claudeRuntime: Runtime = {
  name: 'claude',
  inputKind: 'prose',
  // Left out are the variables by which a Claude Code that started Hero marks its own children.
  providerEnv:
    /^(ANTHROPIC_|DISABLE_(AUTOUPDATER|TELEMETRY|ERROR_REPORTING)$|CLAUDE_CONFIG_DIR$|CLAUDE_CODE_(?!ENTRYPOINT|(CHILD_)?SESSION|MESSAGING_))/,
  providerAccess,
  local: claudeLocal,
  dialogOn: (screen) => (composerOf(screen) ? undefined : dialogOf(screen)),

  check: (env) =>
    checkProgram({
      name: 'claude',
      minimum: MINIMUM_VERSION,
      tested: TESTED_VERSION,
      install: 'npm install -g @anthropic-ai/claude-code',
      env,
    }),

  checkLogin,

  async launch(context) {
    const recorder = await recorderAfterExit(context, 'lost');
    await takeOverLocal(recorder);
    await recorder.readRecords();
    await forkIfOpenElsewhere(recorder);
    return new ClaudeDriver(recorder, await startClaude(recorder, context.session.model));
  },

  async adopt(context) {
    const pane = await context.panes.find(MAIN_ROLE);
    if (!pane) throw new HeroError('unavailable', "Claude Code's pane is gone.");

    // Nothing is stored here, so this works on a full disk.
    const recorder = await openRecorder(context, true);

    for (const { id, hookPid } of recorder.state.requests) {
      const isStillListed = (await readUntrusted(join(recorder.paths.inbox, id), 0)) !== undefined;
      const decision = await decisionOn(recorder.paths, id);
      // Its end was stored once, in a part of the database that is lost.
      if (!isStillListed && !isAlive(hookPid)) {
        recorder.stage((change) => {
          closeRequests(change, 'unknown', (request) => request.id === id);
          if (change.state.turn) change.state.turn.hasGap = true;
        });
      } else if (decision) recorder.outcomes.set(id, decision);
    }
    await rm(recorder.paths.typingFlag, { force: true });
    return new ClaudeDriver(recorder, pane);
  },

  async flushOutput(context) {
    await recorderAfterExit(context, 'interrupted');
  },
};

/** The recorder for a Claude Code that is gone. Reports what it left unread, and ends its turn with `outcome`. */
async function recorderAfterExit(
  context: RuntimeContext,
  outcome: 'lost' | 'interrupted',
): Promise<ClaudeRecorder> {
  const recorder = await openRecorder(context, false);
  // A turn that the session manager has already given up on cannot be named again.
  recorder.stage(({ state }) => {
    if (state.turn?.id !== context.session.turnId) state.turn = undefined;
  });
  await recorder.readHooks();

  const last = recorder.state.hasGap ? await lastConversation(recorder) : undefined;
  const transcript = last && (await findTranscript(context, last));
  recorder.commit((change) => {
    if (transcript) followConversation(change, { id: last, transcript });
    closeRequests(change, 'withdrawn', () => true);
    endTurn(change, { outcome });
  });
  return recorder;
}

async function openRecorder(context: RuntimeContext, isLive: boolean): Promise<ClaudeRecorder> {
  const recorder = new ClaudeRecorder(context);
  if (recorder.isDamaged) await repair(recorder, isLive);

  // A folder's name can be among the values that redaction hides.
  const { conversation } = recorder.state;
  if (conversation?.transcript.includes('[redacted')) {
    const transcript = await findTranscript(context, conversation.id);
    recorder.stage(({ state }) => {
      state.conversation = { ...conversation, transcript };
    });
  }
  return recorder;
}

/** Starts from the conversation's id. Reading the inbox from its start then finds a gap, which settles the rest. */
async function repair(recorder: ClaudeRecorder, isLive: boolean): Promise<void> {
  const { context, paths } = recorder;
  const { checkpoint, session } = context;
  const [field, named] = salvage(checkpoint, /"(conversation|local)":\{[^{}]{0,5000}?"id":"([\w-]{36})"/);
  const id = z.guid().safeParse(named).data ?? (await lastConversation(recorder));
  const found = id && { id, transcript: await findTranscript(context, id) };
  const goesOn = isLive || (found && (await readUntrusted(found.transcript, 0)) !== undefined);
  const dialogId = await readFile(paths.lastDialog, 'utf8').catch(() => undefined);

  recorder.stage(({ state, emit }) => {
    if (found && goesOn) {
      if (field === 'local' && !isLive) state.local = found;
      else state.conversation = conversationOf(found);
    }
    state.planning = salvage(checkpoint, /"planning":(true)/).length > 0;
    if (session.turnId) state.turn = { id: session.turnId, startedAt: 0, unfinished: [], hasGap: true };
    if (dialogId) emit({ kind: 'request.closed', requestId: dialogId, how: 'unknown' });
    emit(warning(goesOn ? FOUND : NOT_FOUND));
  });
}

/** The one that the status line was last run for. */
async function lastConversation({ paths }: ClaudeRecorder): Promise<string | undefined> {
  return z.guid().safeParse((await readJson(statusLineSchema, paths.usage))?.session_id).data;
}

/** Settles how a session that mirrored a local conversation goes on with it. */
async function takeOverLocal(recorder: ClaudeRecorder): Promise<void> {
  const { local } = recorder.state;
  if (!local) return;
  const exists = (await readUntrusted(local.transcript, 0)) !== undefined;
  const forks = exists && (await isOpen(local.id, recorder.context.env));
  const at = await machineTime(recorder.context.dir);
  recorder.commit(({ state, emit }) => {
    state.local = undefined;
    state.wasMirrored = exists;
    if (forks) state.forkOf = { id: local.id, at };
    else state.conversation = { ...conversationOf({ ...local, since: at }), prompted: true };
    if (exists) emit(forks ? forkNotice(recorder.context.session.id, true) : resumeNotice());
  });
}

/** The user may have resumed a stopped session's conversation at their desk. Claude Code would let both write to it. */
async function forkIfOpenElsewhere(recorder: ClaudeRecorder): Promise<void> {
  const { conversation, pid, formerPid } = recorder.state;
  const { env, dir, session } = recorder.context;
  if (!conversation?.prompted) return;
  const holders = await holdersOf(conversation.id, env);
  if (!holders?.some((holder) => holder.isSure && holder.pid !== pid && holder.pid !== formerPid)) return;

  const at = await machineTime(dir);
  recorder.commit(({ state, emit }) => {
    state.forkOf = { id: conversation.id, at };
    state.conversation = undefined;
    emit(forkNotice(session.id, false));
  });
}
