import { handleOf } from '../pings.js';
import { textOf } from '../reader.js';
import { Violation } from '../refusal.js';
import { TEAM } from '../workspace.js';
import { permalinkOf } from './chat.js';
import { describeChannel } from './conversations.js';

const dayOf = (message) => new Date(Number(message.ts) * 1000).toISOString().slice(0, 10);

/** Dates are whole days, in UTC, and `after:` and `before:` leave out the day they name. */
function matcher(term, caller) {
  const [, modifier, value] = /^(?:(after|before|on|in|from|to|is):)?(.*)$/.exec(term);
  const bare = value.replace(/^<?[#@]?|(\|.*)?>$/g, '');
  const direct = (_, channel) => channel.kind === 'im';
  if (['after', 'before', 'on'].includes(modifier) && !/^\d{4}-\d\d-\d\d$/.test(value))
    throw new Violation('invalid_arguments', `the stand-in reads dates as YYYY-MM-DD, not "${value}"`);
  return {
    after: (message) => dayOf(message) > value,
    before: (message) => dayOf(message) < value,
    on: (message) => dayOf(message) === value,
    in: (_, channel) => [channel.id, channel.name].includes(bare),
    from: (message) => message.user === (bare === 'me' ? caller.user : bare),
    to: (message, channel) => direct(message, channel) && message.user !== caller.user,
    is: value === 'thread' ? (message) => Boolean(message.thread_ts) : direct,
    word: (message) => textOf(message).toLowerCase().includes(value.toLowerCase()),
  }[modifier ?? 'word'];
}

/** A match has no `thread_ts`: only its permalink tells of the thread. */
function searchMessages({ workspace, caller, args }) {
  const matchers = args.query
    .trim()
    .split(/\s+/)
    .map((term) => matcher(term, caller));
  const found = [...workspace.channels.values()]
    .filter((channel) => channel.kind === 'channels' || channel.members.has(caller.user))
    .flatMap((channel) =>
      channel.messages.filter((each) => matchers.every((matches) => matches(each, channel))),
    )
    .sort((a, b) => a.ts.localeCompare(b.ts) * (args.sort_dir === 'asc' ? 1 : -1));
  const count = Math.min(Number(args.count) || 20, 100, workspace.options.pageSize);
  const page = Number(args.page) || 1;
  const matches = found.slice((page - 1) * count, page * count).map((message) => {
    const { user, ts, text, blocks } = message;
    // Slack's reference marks a match in a DM by its type, and shows no `is_im`.
    const { is_im, ...channel } = describeChannel(workspace.channel(message.channel), caller);
    const named = { type: is_im ? 'im' : 'message', channel: { name: channel.user, ...channel } };
    return {
      ...named,
      team: TEAM.id,
      user,
      username: handleOf(user),
      ts,
      text,
      blocks,
      permalink: permalinkOf(message),
    };
  });
  const total = found.length;
  const pages = Math.ceil(total / count);
  const pagination = { total_count: total, page, per_page: count, page_count: pages };
  return {
    query: args.query,
    messages: { total, matches, pagination, paging: { count, total, page, pages } },
  };
}

export const searchMethods = {
  'search.messages': { tokens: ['user'], tier: 2, needs: ['query'], run: searchMessages },
};
