import type { SessionId } from '../domain/session.js';
import { type ConversationEvent, saidIn } from './conversation.js';
import { requestInWords } from './describe.js';
import type { Engine } from './engine.js';
import { conversationAfter } from './journal-reader.js';

/** The normalised transcript: what was sent and said, as redacted plain text. */
export async function* transcriptOf(
  engine: Pick<Engine, 'follow'>,
  sessionId: SessionId,
): AsyncGenerator<string> {
  for await (const { event } of conversationAfter(engine, { sessionId, after: 0 })) yield textOf(event);
}

function textOf(event: ConversationEvent): string {
  switch (event.kind) {
    case 'prompt.typed':
      return quoted(event.text);
    case 'input.sent':
      return quoted(event.queued.event.text);
    case 'step':
      return event.status === 'running' ? '' : `[${event.status}: ${event.title}]\n`;
    case 'request.opened':
      return `[asks for ${requestInWords(event.request)}]\n`;
    case 'request.settled':
      return event.given && !event.how ? `[answered: ${event.given.answer.type}]\n` : '';
    case 'input.refused':
    case 'input.uncertain':
      return `[${event.kind.replace('.', ' ')}: ${event.why}]\n`;
    case 'output.skipped':
      return `[${event.bytes} bytes skipped]\n`;
    case 'journal.pruned':
      return `[${event.bytes} bytes of older text removed]\n`;
    case 'turn.ended':
      if (event.outcome !== 'done') return `[${[event.outcome, event.error].filter(Boolean).join(': ')}]\n`;
      return event.exitCode ? `[exit ${event.exitCode}]\n` : '';
    default:
      return saidIn(event);
  }
}

function quoted(text: string): string {
  return `${text.replace(/^/gm, '> ')}\n`;
}
