import type { HeroEvent } from '../domain/events.js';
import type { SessionId } from '../domain/session.js';
import type { Journal } from '../engine/journal/journal.js';
import { requestInWords } from './describe.js';

/** The normalised transcript: what was sent and said, as redacted plain text. */
export async function* transcriptOf(journal: Journal, sessionId: SessionId): AsyncGenerator<string> {
  const queued = new Map<number, string>();
  for await (const { event } of journal.scan({ sessionId })) {
    // An input stands where it took effect, which in a burst is well after it was queued.
    if (event.kind === 'input.queued') queued.set(event.inputId, event.text);
    else if (event.kind === 'input.dispatched' && queued.has(event.inputId)) {
      yield quoted(queued.get(event.inputId) ?? '');
      queued.delete(event.inputId);
    } else yield textOf(event);
  }
}

function textOf(event: HeroEvent): string {
  switch (event.kind) {
    case 'prompt.typed':
      return quoted(event.text);
    case 'output':
      return event.text;
    case 'message':
      return `${event.markdown}\n`;
    case 'step':
      return event.status === 'running' ? '' : `[${event.status}: ${event.title}]\n`;
    case 'request.opened':
      return `[asks for ${requestInWords(event.request)}]\n`;
    case 'request.answered':
      return `[answered: ${event.answer.type}]\n`;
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
      return '';
  }
}

function quoted(text: string): string {
  return `${text.replace(/^/gm, '> ')}\n`;
}
