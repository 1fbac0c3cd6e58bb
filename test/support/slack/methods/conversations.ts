import { isTrue } from '../content.js';
import { pageOf } from '../paging.js';
import { Refusal, Violation } from '../refusal.js';
import { onWire } from '../workspace.js';

const KINDS = { public_channel: 'channels', private_channel: 'groups', im: 'im', mpim: 'mpim' };
const WRITE_SCOPES = { channels: 'channels:manage', groups: 'groups:write', im: 'im:write' };

export function describeChannel(channel, caller) {
  const common = {
    id: channel.id,
    is_im: channel.kind === 'im',
    is_mpim: channel.kind === 'mpim',
    is_archived: channel.archived,
  };
  if (common.is_im)
    return { ...common, user: [...channel.members].find((id) => id !== caller.user) ?? caller.user };
  return {
    ...common,
    name: channel.name,
    is_channel: true,
    is_private: channel.kind !== 'channels',
    is_member: channel.members.has(caller.user),
  };
}

function micros(ts, name) {
  const [, seconds, fraction = ''] = /^(\d+)(?:\.(\d{1,6}))?$/.exec(ts) ?? [];
  if (!seconds) throw new Violation(`invalid_ts_${name}`, `"${ts}" is not a ts`);
  return BigInt(seconds + fraction.padEnd(6, '0'));
}

function inRange(args) {
  const slack = isTrue(args.inclusive) ? 1n : 0n;
  const oldest = args.oldest ? micros(args.oldest, 'oldest') - slack : -1n;
  const latest = args.latest ? micros(args.latest, 'latest') + slack : Number.POSITIVE_INFINITY;
  return ({ ts }) => micros(ts) > oldest && micros(ts) < latest;
}

function readable({ workspace, caller, args }) {
  const channel = workspace.visibleChannel(caller, args.channel);
  workspace.needScope(caller, `${channel.kind}:history`);
  return caller.kind === 'bot' ? workspace.joinedChannel(caller, channel.id) : channel;
}

const shown = (messages, args) =>
  messages.map((message) => onWire(message, { withMetadata: isTrue(args.include_all_metadata) }));

function history(call) {
  const topLevel = (each) =>
    !each.thread_ts || each.thread_ts === each.ts || each.subtype === 'thread_broadcast';
  const newestFirst = readable(call).messages.filter(topLevel).filter(inRange(call.args)).reverse();
  const [page, more] = pageOf(newestFirst, call, 100);
  return { messages: shown(page, call.args), ...more };
}

/** The root heads every page, whatever `oldest` says. */
function replies(call) {
  const { workspace, args } = call;
  const channel = readable(call);
  const root = workspace.find(channel.id, args.ts);
  if (!root) throw new Refusal('thread_not_found');
  const [page, more] = pageOf(workspace.replies(channel.id, root.ts).filter(inRange(args)), call, 1000);
  return { messages: shown([root, ...page], args), ...more };
}

const list = (joinedOnly) => (call) => {
  const { workspace, caller, args } = call;
  const kinds = (args.types ?? 'public_channel').split(',').map((type) => KINDS[type.trim()]);
  if (kinds.includes(undefined)) throw new Violation('invalid_types');
  for (const kind of kinds) workspace.needScope(caller, `${kind}:read`);
  const channels = [...workspace.channels.values()]
    .filter((channel) => kinds.includes(channel.kind) && !(channel.archived && isTrue(args.exclude_archived)))
    .filter((channel) => channel.members.has(caller.user) || (channel.kind === 'channels' && !joinedOnly));
  const [page, { response_metadata }] = pageOf(channels, call, 100);
  return { channels: page.map((channel) => describeChannel(channel, caller)), response_metadata };
};

function inspected({ workspace, caller, args }) {
  const channel = workspace.visibleChannel(caller, args.channel);
  workspace.needScope(caller, `${channel.kind}:read`);
  return channel;
}

const info = (call) => ({ channel: describeChannel(inspected(call), call.caller) });

function members(call) {
  const [page, { response_metadata }] = pageOf([...inspected(call).members], call, 100);
  return { members: page, response_metadata };
}

function join({ workspace, caller, args }) {
  const channel = workspace.visibleChannel(caller, args.channel);
  if (channel.kind !== 'channels') throw new Refusal('method_not_supported_for_channel_type');
  if (channel.archived) throw new Refusal('is_archived');
  const warning = channel.members.has(caller.user) ? { warning: 'already_in_channel' } : {};
  channel.members.add(caller.user);
  return { channel: describeChannel(channel, caller), ...warning };
}

function create({ workspace, caller, args: { name, is_private } }) {
  const kind = isTrue(is_private) ? 'groups' : 'channels';
  workspace.needScope(caller, WRITE_SCOPES[kind]);
  if (name.length > 80) throw new Violation('invalid_name_maxlength');
  if (!/^[\p{Ll}\p{Lo}\d_-]+$/u.test(name)) throw new Violation('invalid_name_specials', name);
  if ([...workspace.channels.values()].some((channel) => channel.name === name))
    throw new Refusal('name_taken');
  return { channel: describeChannel(workspace.addChannel({ name, kind, members: [caller.user] }), caller) };
}

/** Without `force`, one person who cannot be invited fails the whole call. */
function invite({ workspace, caller, args }) {
  const channel = workspace.writableChannel(caller, args.channel);
  if (channel.kind === 'im') throw new Violation('method_not_supported_for_channel_type');
  workspace.needScope(caller, WRITE_SCOPES[channel.kind]);
  const users = args.users.split(',');
  if (users.length > 100) throw new Violation('too_many_users');
  if (users.includes(caller.user)) throw new Violation('cant_invite_self');
  const known = users.filter((user) => workspace.users.includes(user));
  const fresh = known.filter((user) => !channel.members.has(user));
  if (fresh.length === 0 || (fresh.length < users.length && !isTrue(args.force)))
    throw new Refusal(known.length < users.length ? 'user_not_found' : 'already_in_channel');
  for (const user of fresh) channel.members.add(user);
  return { channel: describeChannel(channel, caller) };
}

function open({ workspace, caller, args }) {
  if (args.users.includes(',')) workspace.needScope(caller, 'mpim:write');
  if (!workspace.users.includes(args.users)) throw new Refusal('user_not_found');
  return { channel: describeChannel(workspace.directChannel(caller.user, args.users), caller) };
}

export const conversationMethods = {
  'conversations.history': { tier: 3, needs: ['channel'], run: history },
  'conversations.replies': { tier: 3, needs: ['channel', 'ts'], run: replies },
  'conversations.list': { tier: 2, run: list(false) },
  'users.conversations': { tier: 3, run: list(true) },
  'conversations.info': { tier: 3, needs: ['channel'], run: info },
  'conversations.members': { tier: 4, needs: ['channel'], run: members },
  'conversations.join': { scope: 'channels:join', tier: 3, needs: ['channel'], run: join },
  'conversations.create': { tier: 2, needs: ['name'], run: create },
  'conversations.invite': { tier: 3, needs: ['channel', 'users'], run: invite },
  'conversations.open': { scope: 'im:write', tier: 3, needs: ['users'], run: open },
};
