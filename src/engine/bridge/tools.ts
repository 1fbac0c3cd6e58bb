import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { descendantsOf, type Session } from '../../domain/session.js';
import { currentBranch } from '../../host/git/git.js';
import { MAX_WORKER_DEPTH, MAX_WORKERS, reaches, widestProfile } from '../../policy/bridge.js';
import { globalVerb, ownSession, sessionVerb, type Verb } from '../commands/command.js';
import { sendFile, workspaceFile } from '../commands/files-out.js';
import { redactedScreen } from '../commands/terminal.js';
import { screenshotTool } from '../preview/screenshot.js';
import { SHIPPING_TOOLS } from '../shipping/bridge-tools.js';
import type { Store } from '../store.js';
import { assertNotOwn, sessionField, summaryOf, textUpTo } from './guards.js';
import { sendKeys } from './send-keys.js';
import { startSession } from './start-session.js';
import { waitForOutput } from './wait-for-output.js';

/** Read beyond what is asked for, so that a private key which begins further up is still known as one. */
const MARGIN_LINES = 120;
const MAX_NOTE_BYTES = 2500;
const LINES = { least: 1, usual: 80, most: 500 };
const range = `must be a whole number from ${LINES.least} to ${LINES.most}`;

const workspaceStatus = globalVerb({
  name: 'workspace_status',
  summary: 'Show your own Hero session, where you may start workers, and the workers that you have.',
  access: 'member',
  via: ['bridge'],
  readOnly: true,
  input: z.strictObject({}),
  async run(context) {
    const { store, caller, settings, runtimes } = context;
    const own = ownSession(context);
    const repos = settings().repos.filter(({ name, bridge }) => bridge && (!own || own.repo === name));
    const workspaces = repos.map(async (repo) => ({
      repo: repo.name,
      path: own?.cwd ?? repo.path,
      branch: await currentBranch(own?.cwd ?? repo.path),
      profile: widestProfile(repo, own),
    }));
    const workers = reachableSessions(store, caller.actor.id).filter(({ id }) => id !== own?.id);
    return {
      text: '',
      data: {
        you: own ? summaryOf(store, own) : null,
        workspaces: await Promise.all(workspaces),
        runtimes: [...runtimes.keys()],
        workers: workers.map((worker) => summaryOf(store, worker)),
        limits: { live_workers: MAX_WORKERS, depth: MAX_WORKER_DEPTH },
      },
    };
  },
});

const listSessions = globalVerb({
  name: 'tmux_list_sessions',
  summary: 'List your own session and your workers, with their states.',
  access: 'member',
  via: ['bridge'],
  readOnly: true,
  input: z.strictObject({}),
  run({ store, caller }) {
    const sessions = reachableSessions(store, caller.actor.id).map((session) => ({
      ...summaryOf(store, session),
      you: session.id === caller.sessionId || undefined,
    }));
    return { text: '', data: { sessions } };
  },
});

const capturePane = sessionVerb({
  name: 'tmux_capture_pane',
  summary: "Read the last lines of a session's pane, with secrets redacted. Do this before you type into it.",
  access: 'owner',
  via: ['bridge'],
  readOnly: true,
  input: z.strictObject({
    session: sessionField,
    lines: z.int(range).min(LINES.least, range).max(LINES.most, range).default(LINES.usual),
  }),
  async run(context, { lines }) {
    const screen = await redactedScreen(context, lines + MARGIN_LINES);
    const output = screen.trimEnd().split('\n').slice(-lines).join('\n');
    return { text: '', data: { ...summaryOf(context.store, context.session), output } };
  },
});

const stopSession = sessionVerb({
  name: 'stop_session',
  summary: 'Stop a worker and its own workers, ending all their processes.',
  access: 'owner',
  via: ['bridge'],
  input: z.strictObject({ session: sessionField }),
  async run(context) {
    const { store, sessions, session, caller } = context;
    assertNotOwn(context, 'stop');
    const stopped = [session, ...descendantsOf(session.id, store.sessions.current())]
      .filter(({ state }) => state !== 'closed' && state !== 'archived')
      .map(({ id }) => id);
    await Promise.all(stopped.map((id) => sessions.stop(id, caller, 'Stopped through the bridge.')));
    return { text: '', data: { ...summaryOf(store, store.sessions.get(session.id) ?? session), stopped } };
  },
});

const notify = globalVerb({
  name: 'notify',
  summary: "Post a short note, a file from the workspace, or both to your own session's thread.",
  access: 'member',
  via: ['bridge'],
  queuesText: true,
  input: z.strictObject({
    text: textUpTo(MAX_NOTE_BYTES).optional().describe(`Plain text, up to ${MAX_NOTE_BYTES} bytes`),
    file: z
      .string()
      .min(1, 'is empty')
      .max(4096, 'is too long')
      .optional()
      .describe('A path in the workspace'),
  }),
  async run(context, { text, file }) {
    const { store, caller } = context;
    const session = ownSession(context);
    if (!text && !file) throw new HeroError('invalid_input', 'Give `text`, `file` or both.');
    if (!session?.origin) {
      throw new HeroError('wrong_state', 'You have no thread to post to. Say it in your answer instead.');
    }

    if (file) await sendFile({ ...context, session }, await workspaceFile({ ...context, session }, file));
    if (text) {
      // Labelled, so that it cannot pass for Hero's own words.
      const note = `Note from the agent: ${text}`;
      store.journal.append(session.id, { kind: 'notice', level: 'info', text: note }, caller);
    }
    return { text: '', data: { session: session.id, result: 'Queued for the thread.' } };
  },
});

/** The only verbs that the bridge reaches. Each is the MCP tool of its name, and answers with `data`. */
export const BRIDGE_TOOLS: readonly Verb[] = [
  workspaceStatus,
  listSessions,
  capturePane,
  sendKeys,
  startSession,
  waitForOutput,
  stopSession,
  notify,
  screenshotTool,
  ...SHIPPING_TOOLS,
];

function reachableSessions(store: Store, callerId: string): Session[] {
  return store.sessions.current().filter((each) => reaches(callerId, each, store.sessions));
}
