import { setTimeout as delay } from 'node:timers/promises';
import { ago, columns, entryInWords, requestInWords, stateInWords } from '../../api/describe.js';
import { acceptsConnections } from '../../config/sockets.js';
import { messageOf } from '../../domain/errors.js';
import { AUDIT_ONLY_KINDS, type Entry } from '../../domain/events.js';
import { isStarting, type Session, sessionData, takesInput } from '../../domain/session.js';
import type { Pane, PaneDetails } from '../../host/tmux/panes.js';
import type { Driver } from '../../runtimes/kit/runtime.js';
import { hostCards } from '../sessions/host-cards.js';
import type { StoredRequest } from '../store.js';
import { sessionVerb } from './command.js';

const RECENT_ENTRIES = 8;
const CHECK_MS = 10_000;
const ROUTINE = [...AUDIT_ONLY_KINDS, 'command', 'session.changed', 'input.accepted'];

export const inspect = sessionVerb({
  name: 'inspect',
  summary: 'Say what it is doing, or why it is stuck',
  access: 'owner',
  readOnly: true,
  async run({ store, sessions, session, threads, settings }) {
    const { id } = session;
    const driver = takesInput(session.state) ? sessions.worker(id).program.driver : undefined;
    const socket = settings().paths.controlSocket;
    const [found, ofDriver, isReachable] = await Promise.all([
      findPane(sessions.worker(id).program.findPane()),
      driver && checkDriver(driver),
      acceptsConnections(socket),
    ]);
    const { pane } = found;
    const broken = [...found.broken, ...(ofDriver ?? [])];
    if (!isReachable) {
      broken.push(
        `The \`hero\` command and agents' bridges cannot reach Hero at \`${socket}\`. If that lasts, restart Hero.`,
      );
    }
    const requests = store.requests.blocking(id);
    const waiting = store.inputs.waiting(id);
    const entries = store.journal.read({ sessionId: id, newestFirst: true, limit: 40 });
    const delivered = entries.flatMap(({ event }) => (event.kind === 'input.accepted' ? event.inputId : []));
    const recent = entries.filter(({ event }) =>
      event.kind === 'notice' ? event.level !== 'info' : !ROUTINE.includes(event.kind),
    );
    const delivery = threads.backlog(id);
    const hosts = hostCards({ store, id }).map(
      ({ request, id: card }) =>
        `The card "${request.type === 'proposal' && request.title}" is open: \`hero confirm ${id} ${card}\`.`,
    );
    const diagnosis = [...broken, diagnose(session, found, requests, broken.length > 0), ...hosts]
      .join(' ')
      .trim();

    const facts = [
      ['state', stateInWords(session)],
      ['runtime', session.runtime],
      ['repo', `${session.repo} (${session.cwd})`],
      ['pane', pane ? paneInWords(pane) : 'none'],
      [
        'input',
        waiting[0] ? `${waiting.length} waiting (${waiting[0].held ?? waiting[0].status})` : 'none waiting',
      ],
      ['channels', broken.length > 0 ? `${broken.length} broken` : 'none broken'],
      [threads.name.toLowerCase(), session.origin ? (delivery ?? 'up to date') : 'no thread'],
      ['attach', `hero attach ${id}`],
    ];
    const history = recent
      .slice(0, RECENT_ENTRIES)
      .reverse()
      .map((entry) => [ago(entry.at), entry.event.kind, wordsFor(entry, delivered).slice(0, 60)]);
    return {
      text: `\`${id}\`: ${diagnosis}${delivery ? ` ${delivery}` : ''}`,
      block: `${columns(facts)}\n\n${columns(history)}`,
      data: { ...sessionData(session), diagnosis, pane, waiting: waiting.length, delivery, broken },
    };
  },
});

interface FoundPane {
  pane?: PaneDetails;
  /** If there is no pane and this is not empty, tmux did not answer. */
  broken: string[];
}

async function findPane(finding: Promise<Pane | undefined>): Promise<FoundPane> {
  try {
    const pane = await withTimeout(finding.then((found) => found?.status()));
    if (!pane || pane.dead || pane.piped) return { pane, broken: [] };
    const text =
      'Its output is not captured, because the spool writer has died. Hero starts it again at the next heartbeat, or once the disk has room.';
    return { pane, broken: [text] };
  } catch (error) {
    return { broken: [`tmux cannot be reached: ${messageOf(error)}`] };
  }
}

async function checkDriver(driver: Driver): Promise<string[]> {
  try {
    return await withTimeout(driver.checkChannels?.() ?? Promise.resolve([]));
  } catch (error) {
    return [`The channels to its program could not be tried: ${messageOf(error)}`];
  }
}

function withTimeout<Result>(work: Promise<Result>): Promise<Result> {
  const late = delay(CHECK_MS, undefined, { ref: false }).then(() => {
    throw new Error(`No answer in ${CHECK_MS / 1000} seconds. Run \`hero doctor\`.`);
  });
  return Promise.race([work, late]);
}

/** An input that was not delivered may be a password, and so may the text that a confirmation shows. */
function wordsFor(entry: Entry, delivered: number[]): string {
  const { event } = entry;
  if (event.kind === 'input.queued' && !delivered.includes(event.inputId)) return `inputId=${event.inputId}`;
  if (event.kind === 'request.opened') return requestInWords(event.request);
  return entryInWords(entry);
}

function diagnose(session: Session, found: FoundPane, [open]: StoredRequest[], isBroken: boolean): string {
  const { pane } = found;
  const { state, reason = '' } = session;
  if (session.endedAt) return 'It has ended.';
  if (session.mirror) return 'It mirrors a local session. A reply continues the conversation under Hero.';
  if (state === 'closed') return 'It is stopped. A reply revives it.';
  if (state === 'closing') return 'Its processes are being ended.';
  if (state === 'error') return `${reason} \`!resume\` tries again.`;
  if (state === 'degraded') return `${reason} Hero is about to start it again.`;
  if (state === 'paused') return 'It is paused. `!resume` continues it.';
  if (open) return `It waits for ${requestInWords(open.request)}. Replies are held until that is answered.`;
  if (isStarting(state)) return 'It is starting. If that takes long, `!screen` shows why.';
  if (!pane && found.broken.length > 0) return '';
  if (!pane || pane.dead) return 'Its pane is gone. The next heartbeat starts it again.';
  if (state !== 'running')
    return isBroken ? 'It waits for a reply.' : 'Nothing is stuck: it waits for a reply.';
  return `It is working, and was last heard ${ago(session.activeAt)}. \`!screen\` shows it; \`!interrupt\` stops it.`;
}

function paneInWords({ paneId, pid, command, dead, piped, attached }: PaneDetails): string {
  const notes = [dead && 'dead', !piped && 'not captured', attached > 0 && `${attached} attached`];
  return [paneId, `pid ${pid}`, command, ...notes].filter(Boolean).join(', ');
}
