import { controlsOf, optionsOf } from './block-kit.js';
import { handleOf } from './pings.js';

const ENTITIES = { amp: '&', lt: '<', gt: '>' };
const decode = (text) => text.replace(/&(amp|lt|gt);/g, (_, name) => ENTITIES[name]);

function readToken(token, target, label) {
  if (target.startsWith('@')) return target;
  if (target.startsWith('#')) return label ? `#${label}` : target;
  if (target.startsWith('!')) return label ?? `@${target.slice(1)}`;
  return /^[a-z][\w+.-]*:/i.test(target) ? (label ?? target) : token;
}

const readMrkdwn = (text) => decode(text.replace(/<([^<>|\s]+)(?:\|([^<>]*))?>/g, readToken));
const readAll = (nodes, separator) => nodes.map(read).filter(Boolean).join(separator);

function read(node) {
  switch (node?.type) {
    case 'mrkdwn':
      return readMrkdwn(node.text);
    case 'plain_text':
    case 'markdown':
      return decode(node.text);
    case 'raw_text':
      return node.text;
    case 'text':
      return node.style?.code ? `\`${node.text}\`` : node.text;
    case 'link':
      return node.text ?? node.url;
    case 'emoji':
      return `:${node.name}:`;
    case 'user':
    case 'usergroup':
    case 'broadcast':
      return `@${node.user_id ?? node.usergroup_id ?? node.range}`;
    case 'channel':
      return `#${node.channel_id}`;
    case 'date':
      return node.fallback;
    case 'section':
    case 'header':
      return readAll([node.text, ...(node.fields ?? [])], '\n');
    case 'context':
      return readAll(node.elements, ' ');
    case 'input':
      return readAll([node.label, node.hint], '\n');
    case 'divider':
      return '---';
    case 'table':
      return node.rows.map((row) => row.map(read).join(' | ')).join('\n');
    case 'rich_text':
      return readAll(node.elements, '\n');
    case 'rich_text_section':
      return readAll(node.elements, '');
    case 'rich_text_quote':
      return readAll(node.elements, '').replace(/^/gm, '> ');
    case 'rich_text_preformatted':
      return `\`\`\`\n${readAll(node.elements, '')}\n\`\`\``;
    case 'rich_text_list':
      return node.elements.map((item) => `• ${read(item)}`).join('\n');
    default:
      return '';
  }
}

/** What a reader sees of a message or a view. Markers such as `*` and code fences are left in. */
export function textOf(message) {
  return message.blocks?.length ? readAll(message.blocks, '\n') : readMrkdwn(message.text ?? '');
}

export const labelOf = (thing) => read(thing.text ?? thing.placeholder);

const controlsIn = (message) => (message.blocks ?? []).flatMap(controlsOf);

export function buttonsOf(message) {
  return controlsIn(message)
    .filter((element) => element.type === 'button')
    .map(labelOf);
}

function drawControl(element) {
  if (element.type === 'button') return `[${labelOf(element)}]`;
  return `(${optionsOf(element).map(labelOf).join(' / ') || labelOf(element) || '…'})`;
}

export function renderMessage(message) {
  const lines = [
    textOf(message),
    controlsIn(message).map(drawControl).join(' '),
    ...(message.files ?? []).map((file) => `file: ${file.name} (${file.size} bytes)`),
    (message.reactions ?? []).map((reaction) => `:${reaction.name}:`).join(' '),
  ];
  const author = message.user ? handleOf(message.user) : message.type;
  return `${author}:\n${lines.filter(Boolean).join('\n').replace(/^/gm, '  ')}`;
}
