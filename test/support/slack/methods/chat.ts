import { contentOf, isTrue, metadataOf, TEXT_LIMIT } from '../content.js';
import { findEmoji } from '../emoji.js';
import { Refusal, Violation } from '../refusal.js';
import { authorOf, onWire, TEAM } from '../workspace.js';

const TEXT_CUT = 40_000;

export function permalinkOf(message) {
  const link = `https://${TEAM.domain}.slack.com/archives/${message.channel}/p${message.ts.replace('.', '')}`;
  return message.parent_user_id ? `${link}?thread_ts=${message.thread_ts}&cid=${message.channel}` : link;
}

/** The thread that a post lands in. If the parent is gone, Slack posts in the channel and reports no error. */
export function threadOf(workspace, channel, ts) {
  if (!ts) return {};
  if (!/^\d+\.\d{6}$/.test(ts)) throw new Violation('invalid_thread_ts', `"${ts}" is not a ts`);
  const parent = workspace.find(channel.id, ts);
  if (parent) return { thread_ts: parent.thread_ts ?? parent.ts };
  if (workspace.options.strayReplies) return {};
  throw new Refusal('thread_not_found');
}

function target({ workspace, caller, args }, ts) {
  const message = workspace.find(workspace.writableChannel(caller, args.channel).id, ts);
  if (!message || message.subtype === 'tombstone') throw new Refusal('message_not_found');
  return message;
}

function postMessage({ workspace, caller, args, warn }) {
  const toPerson = workspace.users.includes(args.channel);
  const channel = toPerson
    ? workspace.directChannel(caller.user, args.channel)
    : workspace.writableChannel(caller, args.channel);
  const { text = '', ...content } = contentOf(args);
  const fields = {
    ...authorOf(caller),
    ...content,
    ...metadataOf(args, warn),
    ...threadOf(workspace, channel, args.thread_ts),
  };
  if (fields.thread_ts && isTrue(args.reply_broadcast)) fields.subtype = 'thread_broadcast';
  if (text.length > TEXT_LIMIT)
    workspace.violate('chat.postMessage', 'text_split', `${text.length} characters`);

  const pieces = text.slice(0, TEXT_CUT).match(new RegExp(`.{1,${TEXT_LIMIT}}`, 'gsu')) ?? [''];
  const message = pieces.map((piece) => workspace.post(channel, { ...fields, text: piece })).at(-1);
  return { channel: channel.id, ts: message.ts, message: onWire(message) };
}

const hasRichText = ({ blocks }) => blocks?.some(({ type }) => type === 'rich_text' || type === 'markdown');

function update(call) {
  const { workspace, caller, args, warn } = call;
  if (workspace.joinedChannel(caller, args.channel).archived) throw new Refusal('is_inactive');
  const message = target(call, args.ts);
  if (message.user !== caller.user) throw new Violation('cant_update_message');
  const content = contentOf(args);
  const bytes = Buffer.byteLength(content.text?.replace(/&(?!amp;|lt;|gt;)/g, '&amp;') ?? '');
  if (bytes > TEXT_LIMIT) throw new Violation('msg_too_long', `${bytes} bytes`);
  if (hasRichText(message) && content.blocks?.length > 0 && !hasRichText(content))
    throw new Violation('block_mismatch', 'rich text may not give way to other blocks');
  // Slack once kept the old blocks here, and its documentation now says that it drops them.
  if (message.blocks && !content.blocks)
    workspace.violate('chat.update', 'blocks_omitted', 'send blocks, or []');
  if (content.blocks?.length === 0) content.blocks = undefined;
  const edited = { user: caller.user, ts: workspace.ts() };
  workspace.amend(message, { ...content, ...metadataOf(args, warn), edited });
  return { channel: message.channel, ts: message.ts, text: message.text, message: onWire(message) };
}

function remove(call) {
  const message = target(call, call.args.ts);
  if (message.user !== call.caller.user) throw new Violation('cant_delete_message');
  call.workspace.delete(message);
  return { channel: message.channel, ts: message.ts };
}

function postEphemeral({ workspace, caller, args }) {
  const channel = workspace.writableChannel(caller, args.channel);
  if (!channel.members.has(args.user)) throw new Refusal('user_not_in_channel');
  const content = contentOf(args);
  if (content.text?.length > TEXT_CUT) throw new Violation('msg_too_long');
  const where = { channel: channel.id, user: args.user, thread_ts: args.thread_ts };
  return { message_ts: workspace.showEphemeral({ ...where, ...content }).ts };
}

function getPermalink({ workspace, caller, args }) {
  const message = workspace.find(workspace.visibleChannel(caller, args.channel).id, args.message_ts);
  if (!message) throw new Refusal('message_not_found');
  return { channel: message.channel, permalink: permalinkOf(message) };
}

const react = (adding) => (call) => {
  const { workspace, caller, args } = call;
  const { name } = args;
  if (!/^[\w+-]+$/.test(name) || !findEmoji(name))
    throw new Violation('invalid_name', `no emoji is named ${name}`);
  const message = target(call, args.timestamp);
  const all = message.reactions ?? [];
  const before = all.find((reaction) => reaction.name === name)?.users ?? [];
  if (before.includes(caller.user) === adding) throw new Refusal(adding ? 'already_reacted' : 'no_reaction');

  const users = adding ? [...before, caller.user] : before.filter((user) => user !== caller.user);
  const others = all.filter((reaction) => reaction.name !== name);
  message.reactions = users.length > 0 ? [...others, { name, users, count: users.length }] : others;
  workspace.changed({ kind: 'reaction', message });
  return {};
};

const scope = 'chat:write';
const reaction = { scope: 'reactions:write', needs: ['channel', 'timestamp', 'name'] };

export const chatMethods = {
  'chat.postMessage': { scope, tier: 'post', needs: ['channel'], run: postMessage },
  'chat.update': { scope, tier: 3, needs: ['channel', 'ts'], run: update },
  'chat.delete': { scope, tier: 3, needs: ['channel', 'ts'], run: remove },
  'chat.postEphemeral': { scope, tier: 4, needs: ['channel', 'user'], run: postEphemeral },
  'chat.getPermalink': { needs: ['channel', 'message_ts'], run: getPermalink },
  'reactions.add': { ...reaction, tier: 3, run: react(true) },
  'reactions.remove': { ...reaction, tier: 2, run: react(false) },
};
