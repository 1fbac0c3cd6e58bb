import { restoreEmoji } from './emoji.js';

const ENTITIES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>' };

/** A link or a mention. Slack escapes every other angle bracket. */
const TOKEN = /(<(?:[@#!]|[a-zA-Z][a-zA-Z0-9+.-]*:)[^<>]*>)/;

/** What was typed, as far as a message's `text` shows it. */
export function fromMrkdwn(text: string): string {
  return text
    .split(TOKEN)
    .map((part, index) => (index % 2 === 1 ? fromToken(part) : restoreEmoji(decode(part))))
    .join('');
}

/** The names that `text` gives for channels, groups and people, by id. Blocks carry only the ids. */
export function mentionLabels(text: string): Map<string, string> {
  const mentions = text.matchAll(/<(?:[@#]|!subteam\^)(\w+)\|[@#]?([^<>]+)>/g);
  return new Map([...mentions].map(([, id = '', label = '']) => [id, decode(label)]));
}

/** A link that Slack made by itself gives back its label; one that a person labelled keeps both halves. */
export function typedLink(url: string, label?: string): string {
  if (!label) return url.replace(/^mailto:/, '');
  const bare = (address: string): string => address.replace(/^(https?:\/\/|mailto:)|\/$/gi, '').toLowerCase();
  if (bare(url) === bare(label) || url.startsWith('tel:')) return label;
  // Slack shortens the label of a long pasted address.
  if (label.includes('…') && bare(url).startsWith(bare(label.slice(0, label.indexOf('…'))) || ' '))
    return url;
  return `${label} (${url})`;
}

function fromToken(token: string): string {
  const [target = '', ...rest] = decode(token.slice(1, -1)).split('|');
  const label = rest.join('|');
  const sigil = target.charAt(0);
  if (sigil === '@' || sigil === '#') return sigil + (label.replace(/^[@#]/, '') || target.slice(1));
  if (target.startsWith('!date^')) return label;
  if (sigil === '!') return `@${label.replace(/^@/, '') || target.replace(/^!(subteam\^)?/, '')}`;
  return typedLink(target, label);
}

/** One pass, so that a typed `&lt;` stays as typed. */
function decode(text: string): string {
  return text.replace(/&(?:amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity);
}
