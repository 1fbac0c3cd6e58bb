import { checkMessageBlocks } from './block-kit.js';
import { Violation } from './refusal.js';

export const TEXT_LIMIT = 4000;

export const isTrue = (value) => [true, 'true', 1, '1'].includes(value);

/** Form posts carry nested arguments as JSON strings; JSON posts carry them as they are. */
export function nested(value, code) {
  if (typeof value !== 'string') return value;
  try {
    return JSON.parse(value);
  } catch {
    throw new Violation(code, 'an argument is not JSON');
  }
}

/** The text and blocks of an outgoing message, checked. What the app left out is left out. */
export function contentOf(args) {
  if (args.markdown_text !== undefined) {
    if (args.text !== undefined || args.blocks !== undefined) throw new Violation('markdown_text_conflict');
    if (args.markdown_text.length > 12_000)
      throw new Violation('msg_too_long', 'markdown_text is over 12,000');
    return {
      text: args.markdown_text,
      blocks: checkMessageBlocks([{ type: 'markdown', text: args.markdown_text }]),
    };
  }
  const content = {};
  if (args.text !== undefined) content.text = String(args.text);
  if (args.blocks !== undefined)
    content.blocks = checkMessageBlocks(nested(args.blocks, 'invalid_blocks_format'));
  if (isTrue(args.link_names) || args.parse === 'full') content.link_names = true;
  if (!content.text && !content.blocks?.length) throw new Violation('no_text');
  return content;
}

/** Slack drops metadata with a bad event type, and only warns. An empty object clears it. */
export function metadataOf(args, warn) {
  if (args.metadata === undefined) return {};
  const metadata = nested(args.metadata, 'invalid_metadata_format');
  if (Object.keys(metadata).length === 0) return { metadata: undefined };
  const { event_type, event_payload } = metadata;
  const hasPayload =
    typeof event_payload === 'object' && event_payload !== null && !Array.isArray(event_payload);
  if (/^[\w-]{1,255}$/.test(event_type ?? '') && hasPayload) return { metadata };
  warn('invalid_metadata_schema', `metadata of type "${event_type}" was dropped`);
  return {};
}
