import ms from 'ms';
import type { Finding } from '../domain/errors.js';
import type { AuditEntry } from '../domain/events.js';
import type { Answer, Proposal, Request } from '../domain/request.js';
import { isLive, type Session, type SessionStatus, takesInput } from '../domain/session.js';
import { count, headOf, oneLine, shorten, visible, withoutControls } from '../domain/text.js';

const MAX_CHARACTERS = 160;

export const DAMAGED_ENTRY = 'This entry is damaged, and cannot be read.';

export function ago(time: number): string {
  return `${ms(Math.max(1000, Date.now() - time))} ago`;
}

/** The state, with `closed` as the kind of it that a person would name. */
export function stateInWords(session: SessionStatus): string {
  const { state, endedAt, turnId } = session;
  if (session.phase === 'mirrored') return turnId ? 'local (working)' : 'local';
  if (state !== 'closed') return state;
  return endedAt ? 'ended' : 'stopped';
}

/** Whether it gets no further without a person: it has a request open, has asked in words, or has failed. */
export function needsPerson({ state, awaitsReply }: Session, hasRequest: boolean): boolean {
  return hasRequest || awaitsReply === true || state === 'error';
}

/** Whether a button for this verb can do anything now. The verb has the last word. */
export function offers(session: SessionStatus & Pick<Session, 'worktree'>, verb: string): boolean {
  const { phase, state, endedAt, worktree } = session;
  switch (verb) {
    case 'interrupt':
      return state === 'running';
    case 'pause':
      return takesInput(state);
    case 'resume':
      return !endedAt && phase !== 'mirrored' && (state === 'paused' || !isLive(state));
    case 'stop':
      return phase === 'active' && state !== 'closing';
    case 'discard':
      return worktree !== undefined && state !== 'archived';
    case 'push':
    case 'pr':
    case 'merge':
    case 'undo':
      return state !== 'archived';
    case 'diff':
      return true;
    default:
      return !endedAt;
  }
}

/** The offer on an approval's card. */
export const AUTONOMY = {
  label: 'Switch to autonomous',
  effect:
    'With that profile the agent goes on in the same sandbox, and no longer asks about what stays inside it.',
};

/** Why it needs a person, for a session that does. */
export function needInWords({ state, reason }: SessionStatus, open?: Request): string {
  if (open) return `Waiting for ${requestInWords(open)}`;
  return state === 'error' ? (reason ?? 'It failed.') : 'Waiting for your answer';
}

export function requestTitle(request: Request): string {
  switch (request.type) {
    case 'approval':
    case 'proposal':
      return request.title.trim() || 'Approval needed';
    case 'plan':
      return 'A plan to approve';
    case 'question':
      if (request.form) return `A form from ${oneLine(request.form.server, 100)}`;
      return request.questions.length === 1 ? 'A question' : count(request.questions.length, 'question');
    case 'dialog':
      return 'A dialog in the terminal';
  }
}

/** What a person did with a request. `choice` is the way in which they went ahead with a proposal. */
export function verdictOf(request: Request, answer: Answer): { verdict: string; choice?: string } {
  if (answer.type === 'answers') return { verdict: 'Answered' };
  if (answer.type === 'deny') {
    if (request.type === 'proposal' && !request.decline) return { verdict: 'Cancelled' };
    if (request.type === 'question') return { verdict: 'Declined' };
    return { verdict: request.type === 'plan' ? 'Sent back' : 'Denied' };
  }
  if (request.type === 'proposal') return { verdict: 'Chose', choice: answer.choice ?? request.choices[0] };
  if (request.type === 'plan') return { verdict: 'Approved' };
  return { verdict: answer.scope === 'session' ? 'Allowed for the session' : 'Allowed' };
}

export function requestInWords(request: Request): string {
  if (request.type === 'approval') return `an approval: ${request.title}`;
  if (request.type === 'proposal') return `a decision: ${request.title}`;
  if (request.type === 'question' && request.form) return `a form: ${request.form.message}`;
  if (request.type === 'question')
    return `a question: ${request.questions.map(({ text }) => text).join(' ')}`;
  return request.type === 'plan' ? 'a plan' : 'a dialog on its screen';
}

/** Enough of a request to decide whether to open it: the command, the file, the question. One line. */
export function requestSubject(request: Request): string {
  return oneLine(visible(headOf(subjectOf(request), 10 * MAX_CHARACTERS)), MAX_CHARACTERS);
}

function subjectOf(request: Request): string {
  switch (request.type) {
    case 'approval':
      // The title of a change names its files.
      return request.format === 'diff' ? '' : request.detail;
    case 'proposal':
      return request.text;
    case 'question':
      return request.form?.message ?? request.questions.map(({ text }) => text).join(' ');
    case 'plan':
      return request.markdown.replace(/^[#\s]+/, '');
    case 'dialog':
      return request.screen.split('\n').find((line) => /\p{L}/u.test(line)) ?? '';
  }
}

/** All of a proposal but its buttons, as a heading, a block to show verbatim, and warnings. */
export function proposalInWords({ title, text, block, fields = [], warnings = [] }: Proposal): string[] {
  const shown = [block, ...fields.map(({ label, value }) => `${label}: ${value}`)];
  return [
    `${title}\n${text}`,
    shown.filter(Boolean).join('\n\n'),
    warnings.map((each) => `⚠️ ${each}`).join('\n'),
  ];
}

/** Rows as aligned columns. */
export function columns(rows: string[][]): string {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [index, cell] of row.entries()) widths[index] = Math.max(widths[index] ?? 0, cell.length);
  }
  return rows
    .map((row) =>
      row
        .map((cell, index) => cell.padEnd(widths[index] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export function findingsInWords(findings: Finding[]): string {
  const marks = { ok: '✓', warning: '!', problem: '✗' };
  const lines = findings.map((finding) => {
    const line = `${marks[finding.level]} ${finding.subject}: ${finding.detail}`;
    return finding.level === 'ok' ? line : `${line}\n    Fix: ${finding.fix}`;
  });
  const problems = findings.filter(({ level }) => level === 'problem').length;
  return [...lines, problems === 0 ? 'No problems.' : `${count(problems, 'problem')}.`].join('\n');
}

/** An entry's own fields on one line, with control characters escaped, so that it is safe in a terminal. */
export function entryInWords({ event }: AuditEntry): string {
  try {
    return eventInWords(event);
  } catch {
    // An entry that was altered may lack the fields of its kind.
    return DAMAGED_ENTRY;
  }
}

function eventInWords(event: AuditEntry['event']): string {
  if ('damaged' in event) return DAMAGED_ENTRY;
  if ('pruned' in event)
    return oneLine(withoutControls(`${event.gist ?? ''} (text removed)`), MAX_CHARACTERS);
  if (event.kind === 'session.state') return `${event.from} → ${event.to}`;
  if (event.kind === 'session.created') return `${event.session.runtime} in ${event.session.repo}`;
  const { kind, ...fields } = event;
  const line = Object.entries(fields)
    .filter(([name]) => name !== 'source' && name !== 'turnId')
    .map(([name, value]) => `${name}=${/^[\w.:-]+$/.test(`${value}`) ? value : JSON.stringify(value)}`)
    .join(' ')
    .replace(/\p{Cc}/gu, '\ufffd');
  return shorten(line, MAX_CHARACTERS);
}
