// All that a reader sees in a Slack message, wherever in its JSON that stands.

import { z } from 'zod';
import { escapeText } from '../render/blocks.js';
import { fromMrkdwn, fromRichText } from './typed-text.js';

/** Slack's own blocks nest about ten deep, counting their arrays. */
const DEEPEST = 30;

/**
 * The fields that hold something to read, in reading order. Slack keeps adding kinds of block, and these names
 * are common to them.
 */
const SHOWN_FIELDS = [
  ...['pretext', 'label', 'title', 'subtitle', 'text', 'body', 'description', 'details', 'output', 'caption'],
  ...['fields', 'element', 'elements', 'options', 'child_blocks', 'blocks', 'tasks', 'sources', 'chart'],
  ...['accessory', 'hero_image', 'alt_text', 'actions', 'subtext', 'footer'],
];
const LINK_FIELDS = ['url', 'title_link', 'title_url', 'image_url', 'video_url'];

const FORWARDED = 'forwarded';

const words = z.string().nullish().catch(undefined);
const list = z.array(z.unknown()).catch([]);

const fileSchema = z.object({
  id: words,
  name: words,
  title: words,
  mode: words,
  size: z.number().nullish(),
  url_private_download: words,
  url_private: words,
  is_external: z.boolean().nullish(),
  external_url: words,
  /** For a voice or video clip. */
  transcription: z
    .object({ status: words, preview: z.object({ content: words }).nullish() })
    .nullish()
    .catch(undefined),
  vtt: words,
});

const attachmentSchema = z.looseObject({
  author_id: words,
  author_name: words,
  service_name: words,
  channel_name: words,
  from_url: words,
  original_url: words,
  fallback: words,
  is_share: z.boolean().nullish(),
  is_msg_unfurl: z.boolean().nullish(),
  is_app_unfurl: z.boolean().nullish(),
  blocks: list,
  message_blocks: z.array(z.object({ message: z.unknown() })).catch([]),
  files: z.array(fileSchema).catch([]),
});

/** The fields of a message that say what it holds and who wrote it. */
export const contentSchema = z.object({
  user: words,
  username: words,
  bot_profile: z.object({ name: words }).nullish(),
  /** Slack adds it for someone from another organisation. */
  user_profile: z.object({ display_name: words, real_name: words }).nullish(),
  text: words,
  blocks: list,
  attachments: z.array(attachmentSchema).catch([]),
  files: z.array(fileSchema).catch([]),
});

type Message = z.output<typeof contentSchema>;
type Attachment = z.output<typeof attachmentSchema>;

export interface SharedFile {
  id?: string;
  name: string;
  size?: number;
  /** Slack gives none for a file that the bot may not see, nor in the event of a Slack Connect file. */
  url?: string;
  /** Its address outside Slack, if it is only a link, as to a Google Doc. */
  link?: string;
  /** It is deleted, or hidden by the limits of a free plan. */
  isGone?: boolean;
  /** For a clip: the start of what is said in it, and the address of all of it. Empty while Slack works on it. */
  transcript?: { start?: string; url?: string };
  /** A canvas or an email, which Slack serves as a web page of another size than it names. */
  isPage?: boolean;
  /** It belongs to a message that someone else wrote. */
  quoted?: boolean;
}

/** Someone else's message. With no `author`, the name is to be looked up by `user`. */
export interface Quote {
  user?: string;
  author?: string;
  /** How it came to be here, such as "forwarded from #bugs". */
  via?: string;
  text: string;
}

export interface Content {
  /** The sender's own words, in Slack's two forms. */
  text: string;
  blocks?: unknown;
  /** Forwarded messages and the previews of links. */
  quotes?: Quote[];
  files: SharedFile[];
}

/** What a person has sent: their own words, pasted tables included, apart from those of others. */
export function contentOf(message: Message): Content {
  const richText = message.blocks.filter((block) => typeOf(block) === 'rich_text');
  const foreign = message.attachments.filter(isForeign);
  const rest = linesOf([
    shownIn(message.blocks.filter((block) => typeOf(block) !== 'rich_text')),
    ...message.attachments.filter((each) => !isForeign(each)).map(attachmentText),
  ]);
  // Beside blocks that no person composed, `text` only serves notifications.
  const text = richText.length === 0 && shownIn(message.blocks) ? '' : (message.text ?? '');
  const added = { type: 'rich_text_section', elements: [{ type: 'text', text: fromMrkdwn(rest) }] };
  const blocks = [...richText, ...(rest ? [{ type: 'rich_text', elements: [added] }] : [])];
  return {
    text: linesOf([text, rest]),
    blocks: richText.length > 0 ? blocks : undefined,
    quotes: foreign.length > 0 ? foreign.map(quoteOf) : undefined,
    files: [...message.files.map(sharedFile), ...foreign.flatMap(({ files }) => files.map(quotedFile))],
  };
}

/** A message of someone else's, whole, with its files. */
export function quotedMessage(message: Message): Required<Pick<Content, 'quotes' | 'files'>> {
  const { user, username, bot_profile, user_profile, attachments, files } = message;
  const author = username || bot_profile?.name || user_profile?.display_name || user_profile?.real_name;
  const foreign = attachments.filter(isFromElsewhere);
  const text = fromMrkdwn(linesOf([messageText(message), ...files.map(fileText)]));
  return {
    quotes: [{ user: user ?? undefined, author: author || undefined, text }, ...foreign.map(quoteOf)],
    files: [...files, ...attachments.flatMap((each) => each.files)].map(quotedFile),
  };
}

export function isForward({ via }: Quote): boolean {
  return via?.startsWith(FORWARDED) ?? false;
}

export function parseFile(raw: unknown): SharedFile {
  return sharedFile(fileSchema.parse(raw));
}

function sharedFile(file: z.output<typeof fileSchema>): SharedFile {
  const { id, mode, transcription, is_external: isExternal } = file;
  const url = file.url_private_download ?? file.url_private ?? undefined;
  const isClip = transcription?.status === 'processing' || transcription?.status === 'complete';
  return {
    id: id ?? undefined,
    name: file.name || file.title || 'file',
    size: file.size ?? undefined,
    // An external file's `url_private` is another company's, and must never get the token.
    ...(isExternal || mode === 'external' ? { link: file.external_url ?? url ?? '' } : { url }),
    ...((mode === 'tombstone' || mode === 'hidden_by_limit') && { isGone: true }),
    ...(/^(quip|canvas|email|docs|space)$/.test(mode ?? '') && { isPage: true }),
    ...(isClip && {
      transcript: { start: transcription.preview?.content ?? undefined, url: file.vtt ?? undefined },
    }),
  };
}

function quotedFile(file: z.output<typeof fileSchema>): SharedFile {
  return { ...sharedFile(file), quoted: true };
}

function fileText(file: z.output<typeof fileSchema>): string {
  const { name, link, transcript } = sharedFile(file);
  return escapeText(`(file: ${[name, link, transcript?.start].filter(Boolean).join(', ')})`);
}

/** Only a pasted table is known to be the sender's own words. */
function isForeign(attachment: Attachment): boolean {
  const { blocks } = attachment;
  return (
    isFromElsewhere(attachment) ||
    blocks.length === 0 ||
    blocks.some((block) => !/table$/.test(typeOf(block)))
  );
}

/** Whether it shows another message, or a web page. */
function isFromElsewhere({
  is_share,
  is_msg_unfurl,
  is_app_unfurl,
  from_url,
  original_url,
}: Attachment): boolean {
  return Boolean(is_share || is_msg_unfurl || is_app_unfurl || from_url || original_url);
}

function quoteOf(attachment: Attachment): Quote {
  const { author_id, author_name, service_name, channel_name, from_url, original_url, files } = attachment;
  const isMessage = attachment.is_share || attachment.is_msg_unfurl;
  const address = from_url ?? original_url;
  const place = channel_name ? ` from #${channel_name}` : '';
  return {
    user: author_id ?? undefined,
    author: author_name || service_name || undefined,
    via: isMessage ? FORWARDED + place : address ? 'the preview of a link' : 'attached',
    text: fromMrkdwn(
      linesOf([attachmentText(attachment), ...files.map(fileText), address && escapeText(address)]),
    ),
  };
}

/** An app's `text` may say more than its blocks, or other things. A person's says the same. */
function messageText({ text, blocks, attachments }: Message): string {
  const shown = shownIn(blocks);
  const isComposed = blocks.some((block) => typeOf(block) === 'rich_text');
  const repeats = shown !== '' && (isComposed || shown.includes(text ?? ''));
  return linesOf([
    !repeats && text,
    shown,
    ...attachments.filter((each) => !isFromElsewhere(each)).map(attachmentText),
  ]);
}

function attachmentText({ message_blocks: messages, fallback, ...attachment }: Attachment): string {
  const inner = shownIn(messages.map(({ message }) => message));
  const { text } = attachment;
  const repeats = inner !== '' && typeof text === 'string' && squeezed(inner).includes(squeezed(text));
  const nested = shownIn(attachment.attachments, 1);
  return (
    linesOf([shownIn(repeats ? { ...attachment, text: undefined } : attachment), inner, nested]) ||
    (fallback ?? '')
  );
}

function squeezed(mrkdwn: string): string {
  return fromMrkdwn(mrkdwn).replace(/[^\p{L}\p{N}]/gu, '');
}

/** As mrkdwn, which is what most of these fields hold. */
function shownIn(node: unknown, depth = 0): string {
  if (typeof node === 'string' || typeof node === 'number') return `${node}`;
  if (typeof node !== 'object' || node === null || depth > DEEPEST) return '';
  const inner = (value: unknown): string => shownIn(value, depth + 1);
  if (Array.isArray(node)) return linesOf(node.map(inner));

  const fields: Record<string, unknown> = { ...node };
  const type = typeOf(node);
  const composed = type === 'rich_text' ? fromRichText([node], new Map()) : undefined;
  if (composed !== undefined) return escapeText(composed);
  if (/^(plain_text|raw_text|text|markdown)$/.test(type)) return escapeText(inner(fields.text));
  if (type === 'raw_number') return inner(fields.text ?? fields.value);
  if (/^rich_text_(section|quote|preformatted)$/.test(type))
    return list.parse(fields.elements).map(inner).join('');
  if (typeof fields.user_id === 'string') return `@${fields.user_id}`;
  if (type === 'date') return inner(fields.fallback);
  // An attachment's field. A button's `value` is not shown.
  if (type === '' && 'value' in fields && !('text' in fields))
    return [fields.title ?? fields.label, fields.value].map(inner).filter(Boolean).join(': ');

  const rows = list.parse(fields.rows).map((row) => {
    const cells = list.parse(row).map((cell) => inner(cell).replaceAll('\n', ' '));
    return `| ${cells.join(' | ')} |`;
  });
  const links = LINK_FIELDS.map((name) => escapeText(inner(fields[name])));
  return linesOf([...SHOWN_FIELDS.map((name) => inner(fields[name])), ...rows, ...links]);
}

function typeOf(node: unknown): string {
  return typeof node === 'object' && node !== null && 'type' in node && typeof node.type === 'string'
    ? node.type
    : '';
}

function linesOf(texts: (string | false | null | undefined)[]): string {
  return texts.filter(Boolean).join('\n');
}
