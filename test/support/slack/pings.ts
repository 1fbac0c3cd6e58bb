import { nodesIn } from './block-kit.js';

const TOKEN = /<(?:@([UW]\w+)|!(channel|here|everyone)|!subteam\^(\w+))(?:\|[^>]*)?>/g;
const BARE_NAME = /(?<![\w<&/])@([\w-]+)/g;
const BROADCASTS = ['channel', 'here', 'everyone'];

export const handleOf = (user) => user.slice(1).toLowerCase();

/**
 * Who a message notifies: user ids, group ids, and `channel`, `here` or `everyone`.
 * Tokens count inside code fences too, since Slack is not known to disarm them there.
 */
export function pingsOf(message, users) {
  const pinged = new Set();
  const scan = (text, autoParsed) => {
    for (const [, user, broadcast, group] of text.matchAll(TOKEN)) pinged.add(user ?? broadcast ?? group);
    if (!autoParsed) return;
    for (const [, name] of text.matchAll(BARE_NAME)) {
      const target = BROADCASTS.includes(name) ? name : users.find((user) => handleOf(user) === name);
      if (target) pinged.add(target);
    }
  };
  scan(message.text ?? '', message.link_names);
  for (const node of nodesIn(message.blocks)) {
    if (node.type === 'mrkdwn') scan(node.text, !node.verbatim);
    if (node.type === 'markdown') scan(node.text, false);
    if (node.type === 'user') pinged.add(node.user_id);
    if (node.type === 'usergroup') pinged.add(node.usergroup_id);
    if (node.type === 'broadcast') pinged.add(node.range);
  }
  return [...pinged];
}
