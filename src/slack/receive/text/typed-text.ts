import type { Session } from '../../../domain/session.js';
import { fromMrkdwn, mentionLabels } from './mrkdwn.js';
import { fromRichText } from './rich-text.js';

/** Slack has no language tags, so one that was typed or pasted arrives as the code's first line. */
const LANGUAGE_LINE = /^(?:bash|sh|zsh|shell|console|text)\n/i;

interface Reader {
  reads: Session['reads'];
  /** A mention of this user at the start addresses the message, and is not part of it. */
  botUserId?: string;
}

/** Undoes Slack's rewriting of a message, to give what its author typed. */
export function typedText(message: { text: string; blocks?: unknown }, { reads, botUserId }: Reader): string {
  const labels = mentionLabels(message.text);
  let text = (fromRichText(message.blocks, labels) ?? fromMrkdwn(message.text))
    .replaceAll('\u00a0', ' ')
    .replaceAll('\r\n', '\n');

  if (botUserId && /^\s*<@(\w+)/.exec(message.text)?.[1] === botUserId) {
    const mention = `@${labels.get(botUserId) ?? botUserId}`;
    const rest = text.trimStart();
    if (rest.startsWith(mention)) text = rest.slice(mention.length).replace(/^[:,]?\s*/, '');
  }
  return reads === 'commands' ? unwrapCode(text) : text;
}

/** For a shell, to which the backticks around a command would mean something else. */
export function unwrapCode(text: string): string {
  return codeIn(text.trim()) ?? text;
}

/** The code, if `text` is one fenced block or one span of inline code and nothing else. */
function codeIn(text: string): string | undefined {
  const fenced = /^```(.+)```$/s.exec(text)?.[1];
  if (fenced === undefined) return /^`([^`]+)`$/.exec(text)?.[1];
  if (fenced.includes('```')) return undefined;

  // Any other first word could be a command: "```ls\npwd```".
  const code = fenced.replace(/^\n/, '').replace(/\n$/, '');
  return code.replace(LANGUAGE_LINE, '');
}
