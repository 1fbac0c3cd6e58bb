import { proposalInWords, requestTitle } from '../../api/describe.js';
import type { Delivery, ThreadAddress } from '../../domain/personal.js';
import type { Question, Request } from '../../domain/request.js';
import { visible } from '../../domain/text.js';
import type { PersonalContext } from './context.js';
import { fenced, inert, notePieces, REPLY_CHARS, sendable } from './wording.js';

/** About three messages. */
export const NOTE_CHARS = 10_000;

/** The answer that leaves out a form's optional field. */
export const LEFT_OUT = '-';

/** Room for a whole reply that waits to be confirmed, even once its backticks are parted. */
const LONGEST_NOTE = 2 * REPLY_CHARS;

/** Queues words for the user alone: in a thread of the self-DM, or at its top level. */
export function note({ redact, outbox }: PersonalContext, text: string, thread?: ThreadAddress): void {
  const redacted = redact(text);
  for (const piece of notePieces(inert(redacted.length > LONGEST_NOTE ? excerpt(redacted) : redacted))) {
    outbox.add({ as: 'message', channel: thread?.channel, threadTs: thread?.threadTs, text: piece });
  }
}

/** The verbs speak of the bot's slash command, which does not exist here. */
export function inOwnWords(text: string, block?: string): string {
  return [text.replaceAll('`/hero ', '`!'), block && fenced(excerpt(block))].filter(Boolean).join('\n');
}

export function excerpt(text: string): string {
  if (text.length <= NOTE_CHARS) return text;
  const half = NOTE_CHARS / 2;
  return `${text.slice(0, half)}\n… (the dashboard has all of it) …\n${text.slice(-half)}`;
}

export function whoWrote({ sender, scope, channel, channelName }: Delivery): string {
  return scope === 'dm' ? `${sender} in a DM` : `${sender} in #${channelName ?? channel}`;
}

export function confirmationNote(delivery: Delivery, code: string): string {
  return [
    `${whoWrote(delivery)} wrote:`,
    fenced(delivery.text.slice(0, 1000)),
    'The reply that waits for you:',
    fenced(sendable(delivery.answer ?? '')),
    `\`!allow ${code}\` sends it, and \`!deny ${code}\` discards it. In the dashboard you can reword it.`,
  ].join('\n');
}

/** What cannot be shown whole gets no code, so that nothing is allowed unseen. */
export function requestNote(request: Request, sessionId: string, issueCode: () => string): string {
  const body = bodyOf(request);
  if (body === undefined || body.length > NOTE_CHARS)
    return 'It is too long to show here. Answer it in the dashboard.';
  if (request.type === 'dialog')
    return `${body}\nAnswer it with \`!key ${sessionId} <keys>\`, outside any thread.`;
  const code = issueCode();
  const hasQuestions = request.type === 'question' && request.questions.length > 0;
  const yes = hasQuestions ? `\`!choose ${code} <answer>\`, one line a question,` : `\`!allow ${code}\``;
  return `${body}\nAnswer with ${yes} or \`!deny ${code} [reason]\`.`;
}

function bodyOf(request: Request): string | undefined {
  const parts = partsOf(request);
  // Most of a screen can be blanks at its end, which are dropped. Far more than that is not worth writing out.
  if (parts.join('').length > 3 * NOTE_CHARS) return undefined;
  const [heading = '', block, warning = ''] = parts.map(visible);
  return [heading, block !== undefined && fenced(block), warning].filter(Boolean).join('\n');
}

/** A heading, a block to show verbatim, and a warning. */
function partsOf(request: Request): string[] {
  switch (request.type) {
    case 'approval':
      return [request.title, request.detail, request.warning ?? ''];
    case 'proposal': {
      const [heading = '', ...rest] = proposalInWords(request);
      return [`${heading}\nTo allow it is to choose "${request.choices[0]}".`, ...rest];
    }
    case 'question': {
      const intro = request.form ? [`${requestTitle(request)}: ${request.form.message}`] : [];
      return [[...intro, ...request.questions.map(questionInWords)].join('\n\n')];
    }
    case 'plan':
      return ['A plan:', request.markdown];
    case 'dialog':
      return ['A dialog in the terminal:', request.screen];
  }
}

function questionInWords({ text, options, field }: Question): string {
  const lines = options.map(
    ({ label, description }, index) => `${index + 1}. ${label}${description ? `: ${description}` : ''}`,
  );
  const skip = field?.optional && `Optional: \`${LEFT_OUT}\` leaves it out.`;
  return [text, field?.hint, ...lines, skip].filter(Boolean).join('\n');
}
