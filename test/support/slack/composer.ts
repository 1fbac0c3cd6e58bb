import { findEmoji } from './emoji.js';

/** Endings that Slack takes for top-level domains, which is why it links `README.md` and `setup.py`. */
const DOMAINS = 'com|org|net|io|dev|ai|app|co|md|py|sh|rs|pl|cc|so|zip';
const LINKS = [
  String.raw`(?<url>https?://[^\s<>|"'\`]*[^\s<>|"'\`.,;:!?)])`,
  String.raw`(?<![\w.+-])(?<mail>[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,})`,
  String.raw`(?<![\w./@-])(?<host>(?:[a-z\d][\w-]*\.)+(?:${DOMAINS}))(?![\w-]|\.\w)`,
].map((source) => source.replaceAll('\\`', '`'));
const PICKED = [
  String.raw`<@(?<user>[UW]\w+)>`,
  String.raw`<#(?<channel>C\w+)(?:\|[^>]*)?>`,
  String.raw`(?<!\w)@(?<range>here|channel|everyone)\b`,
  String.raw`(?<emoji>\p{Extended_Pictographic}\uFE0F?)(?<tone>\p{Emoji_Modifier})?`,
  String.raw`(?<!\w):(?<alias>[\w+-]+):(?!\w)`,
];
const IN_CODE = new RegExp(LINKS.join('|'), 'giu');
const IN_PROSE = new RegExp([...PICKED, ...LINKS].join('|'), 'giu');
const STYLED = /`([^`\n]+)`|(?<=^|\s)([*_~])(?![\s*_~])([^\n`]*?[^\s*_~`])\2(?=$|[\s.,!?])/g;
const STYLES = { '*': 'bold', _: 'italic', '~': 'strike' };

export const escapeText = (text) =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Splits text into the matches of a pattern and the stretches between them. */
function split(text, pattern, onMatch, onGap) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    if (match.index > end) parts.push(onGap(text.slice(end, match.index)));
    parts.push(onMatch(match));
    end = match.index + match[0].length;
  }
  if (end < text.length) parts.push(onGap(text.slice(end)));
  return { wire: parts.map((part) => part.wire).join(''), nodes: parts.flatMap((part) => part.nodes) };
}

const part = (wire, node) => ({ wire, nodes: [node] });
const literal = (text) => part(escapeText(text), { type: 'text', text });

function token(match) {
  const { url, mail, host, user, channel, range, emoji, tone, alias } = match.groups;
  if (url) return part(`<${escapeText(url)}>`, { type: 'link', url });
  if (mail) return part(`<mailto:${mail}|${mail}>`, { type: 'link', url: `mailto:${mail}`, text: mail });
  if (host) return part(`<http://${host}|${host}>`, { type: 'link', url: `http://${host}`, text: host });
  if (user) return part(match[0], { type: 'user', user_id: user });
  if (channel) return part(match[0], { type: 'channel', channel_id: channel });
  if (range) return part(`<!${range}>`, { type: 'broadcast', range });

  const known = findEmoji(emoji ?? alias);
  if (!known) return literal(match[0]);
  const unicode = [...known.emoji, ...(tone ?? '')].map((each) => each.codePointAt(0).toString(16)).join('-');
  const node = { type: 'emoji', name: known.key, unicode };
  if (!tone) return part(`:${known.key}:`, node);
  const skin_tone = tone.codePointAt(0) - 0x1f3f9;
  return part(`:${known.key}::skin-tone-${skin_tone}:`, { ...node, skin_tone });
}

const code = (text) => split(text, IN_CODE, token, literal);
const prose = (text) => split(text, IN_PROSE, token, literal);

function styled([, inCode, marker = '`', inProse]) {
  const { wire, nodes } = inCode ? code(inCode) : prose(inProse);
  const style = { [STYLES[marker] ?? 'code']: true };
  return { wire: marker + wire + marker, nodes: nodes.map((node) => ({ ...node, style })) };
}

function section(text) {
  const { wire, nodes } = split(text, STYLED, styled, prose);
  return part(wire, { type: 'rich_text_section', elements: nodes });
}

function preformatted([, text]) {
  const { wire, nodes } = code(text.replace(/^\n|\n$/g, ''));
  return part(`\`\`\`${wire}\`\`\``, { type: 'rich_text_preformatted', elements: nodes, border: 0 });
}

/** The `text` and `blocks` that Slack's client and server make of what a person typed. */
export function compose(typed) {
  const { wire, nodes } = split(typed.trim(), /```([\s\S]+?)```/g, preformatted, section);
  return wire
    ? { text: wire, blocks: [{ type: 'rich_text', block_id: 'typed', elements: nodes }] }
    : { text: '' };
}
