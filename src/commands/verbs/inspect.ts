import { z } from 'zod';
import type { Entry } from '../../domain/events.js';
import { isStarting } from '../../domain/lifecycle.js';
import type { Session } from '../../domain/session.js';
import type { StoredRequest } from '../../store/request-table.js';
import type { PaneDetails } from '../../tmux/panes.js';
import { sessionCommand } from '../command.js';
import { ago, columns, requestInWords, sessionData, stateInWords } from '../describe.js';
import { entryInWords } from '../entry-words.js';

const RECENT_ENTRIES = 8;
const ROUTINE = ['slack.received', 'slack.sent', 'command', 'session.changed', 'input.accepted'];

export const inspect = sessionCommand({
  name: 'inspect',
  summary: 'Say what it is doing, or why it is stuck',
  access: 'owner',
  readOnly: true,
  input: z.object({}),
  async run({ store, sessions, session, backlog }) {
    const { id } = session;
    const pane = await (await sessions.paneOf(id))?.status();
    const requests = store.requests.pending(id);
    const waiting = store.inputs.waiting(id);
    const recent = store.journal.read({ sessionId: id, newestFirst: true, limit: 40 }).filter(isTelling);
    const delivery = backlog(id);
    const diagnosis = diagnose(session, pane, requests);

    const facts = [
      ['state', stateInWords(session)],
      ['runtime', session.runtime],
      ['repo', `${session.repo} (${session.cwd})`],
      ['pane', pane ? paneInWords(pane) : 'none'],
      [
        'input',
        waiting[0] ? `${waiting.length} waiting (${waiting[0].held ?? waiting[0].status})` : 'none waiting',
      ],
      ['slack', session.channel ? (delivery ?? 'up to date') : 'no thread'],
      ['attach', `hero attach ${id}`],
    ];
    const history = recent
      .slice(0, RECENT_ENTRIES)
      .reverse()
      .map((entry) => [ago(entry.at), entry.event.kind, entryInWords(entry).slice(0, 60)]);
    return {
      text: `\`${id}\`: ${diagnosis}${delivery ? ` Slack is behind: ${delivery}.` : ''}`,
      block: `${columns(facts)}\n\n${columns(history)}`,
      data: { ...sessionData(session), diagnosis, pane, waiting: waiting.length, delivery },
    };
  },
});

function diagnose(session: Session, pane: PaneDetails | undefined, [open]: StoredRequest[]): string {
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
  if (!pane || pane.dead) return 'Its pane is gone. The next heartbeat starts it again.';
  if (state !== 'running') return 'Nothing is stuck: it waits for a reply.';
  return `It is working, and was last heard ${ago(session.activeAt)}. \`!screen\` shows it; \`!interrupt\` stops it.`;
}

function paneInWords({ paneId, pid, command, dead, piped, attached }: PaneDetails): string {
  const notes = [dead && 'dead', !piped && 'not captured', attached > 0 && `${attached} attached`];
  return [paneId, `pid ${pid}`, command, ...notes].filter(Boolean).join(', ');
}

function isTelling({ event }: Entry): boolean {
  if (event.kind === 'notice') return event.level !== 'info';
  return !ROUTINE.includes(event.kind);
}
