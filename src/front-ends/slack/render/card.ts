import type { types } from '@slack/bolt';
import { offers, stateInWords } from '../../../api/describe.js';
import { isLive, type Session, type State } from '../../../domain/session.js';
import { oneLine, shorten } from '../../../domain/text.js';
import {
  aside,
  bold,
  buttonRow,
  commandButton,
  escapeText,
  nameOf,
  type Rendered,
  section,
  summary,
  words,
} from './blocks.js';

const ICONS: Record<State, string> = {
  creating: '⏳',
  ready: '🟢',
  running: '🔵',
  idle: '🟢',
  paused: '⏸️',
  closing: '⏳',
  closed: '⏹️',
  archived: '📦',
  degraded: '🟠',
  recovering: '🟠',
  error: '🔴',
};

const SHARED_CHECKOUT =
  '⚠️ Started in the same checkout as another live session, so their edits can collide. `--worktree` gives a session its own.';

const MIRROR =
  'This thread mirrors a local session. Reply to continue the conversation under Hero. While its terminal is still open, that forks it: the terminal will not see what is said here.';

/** Inline code. A backtick would end it early. */
const literal = (text: string): string => `\`${escapeText(oneLine(text, 100)).replaceAll('`', "'")}\``;

/** As mrkdwn. */
export function headlineOf(session: Session): string {
  const { runtime, repo, branch } = session;
  const [icon, state] = [session.phase === 'mirrored' ? '💻' : ICONS[session.state], stateOf(session)];
  const place = branch ? `${literal(repo)} on ${literal(branch)}` : literal(repo);
  return `${icon} *${escapeText(runtime)}* in ${place} · *${state}*`;
}

function stateOf(session: Session): string {
  return session.phase === 'mirrored' ? 'local' : stateInWords(session);
}

/** `chainHead` is the journal's hash at the session's end. */
export function renderCard(session: Session, chainHead?: string): Rendered {
  const { id, runtime, repo, model, state, reason, title } = session;
  const facts = [
    `Session ${literal(id)}`,
    ...(session.machine ? [`on ${literal(session.machine)}`] : []),
    ...(session.parentId ? [`worker of ${literal(session.parentId)}`] : []),
    ...(session.startedBy ? ['started by an MCP client'] : []),
    `owner ${nameOf(session.owner)}`,
    ...(model ? [`model ${literal(model)}`] : []),
    ...(session.mirror ? [] : [`profile ${literal(session.profile)}`]),
    ...(session.confined ? [] : ['*unconfined*']),
  ];
  const buttons = buttonsOf(session);
  return {
    text: summary(
      `${title ? `${shorten(title, 60)} · ` : ''}${runtime} in ${repo}: ${stateOf(session)} (session ${id})`,
    ),
    blocks: [
      ...(title ? [bold(title)] : []),
      section(headlineOf(session)),
      ...(reason ? [words(shorten(reason, 1000))] : []),
      ...(session.sharesCheckout && isLive(state) ? [words(SHARED_CHECKOUT)] : []),
      aside(`${facts.join(' · ')}\n${hintOf(session)}`),
      ...(chainHead
        ? [aside(`To check later that its record is unchanged: \`hero audit verify --head ${chainHead}\``)]
        : []),
      ...(buttons.length > 0 ? [buttonRow(buttons)] : []),
    ],
  };
}

function hintOf({ id, state, endedAt, inputKind, mirror }: Session): string {
  if (endedAt || state === 'archived') return 'This session has ended. `/hero start` opens a new one.';
  if (mirror) return MIRROR;
  if (state === 'closed') return 'Stopped. A reply in this thread revives it.';
  const reply = inputKind === 'commands' ? 'run a command' : 'send a prompt';
  return `Reply in this thread to ${reply}, or \`!help\`. At a terminal: ${literal(`hero attach ${id}`)}`;
}

export function buttonsOf(session: Session): types.Button[] {
  const controls = [
    { verb: 'pause', label: 'Pause' },
    { verb: 'resume', label: session.state === 'error' ? 'Retry' : 'Resume', style: 'primary' as const },
    { verb: 'stop', label: 'Stop', style: 'danger' as const },
  ];
  return controls
    .filter(({ verb }) => offers(session, verb))
    .map(({ verb, label, style }) => commandButton(label, verb, { session: session.id }, style));
}
