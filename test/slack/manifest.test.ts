import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import manifest from '../../slack-manifest.json' with { type: 'json' };
import { EVENT_KINDS } from '../../src/domain/events.js';

const SOURCE = fileURLToPath(new URL('../../src/front-ends/slack', import.meta.url));

const ofEachKind = (what) => ['channels', 'groups', 'im', 'mpim'].map((kind) => `${kind}:${what}`);

/** The bot scopes that Slack asks for, given the kinds of conversation that Hero uses each for. */
const SCOPES_OF_METHOD = {
  'auth.test': [],
  'chat.delete': ['chat:write'],
  'chat.postEphemeral': ['chat:write'],
  'chat.postMessage': ['chat:write'],
  'chat.update': ['chat:write'],
  'conversations.create': ['groups:write'],
  'conversations.history': ofEachKind('history'),
  'conversations.info': ofEachKind('read'),
  'conversations.invite': ['groups:write'],
  'conversations.join': ['channels:join'],
  'conversations.list': ['channels:read', 'groups:read'],
  'conversations.members': ofEachKind('read'),
  'conversations.open': ['im:write'],
  'conversations.replies': ofEachKind('history'),
  'files.completeUploadExternal': ['files:write'],
  'files.delete': ['files:write'],
  'files.getUploadURLExternal': ['files:write'],
  'files.info': ['files:read'],
  'reactions.add': ['reactions:write'],
  'users.conversations': ofEachKind('read'),
  'users.info': ['users:read'],
  'views.open': [],
  'views.publish': [],
};

const SCOPES_OF_EVENT = {
  app_home_opened: [],
  app_mention: ['app_mentions:read'],
  'message.channels': ['channels:history'],
  'message.groups': ['groups:history'],
  'message.im': ['im:history'],
  'message.mpim': ['mpim:history'],
};

it('asks for exactly the scopes that the code uses', () => {
  const code = readdirSync(SOURCE, { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => readFileSync(join(SOURCE, name), 'utf8'))
    .join('\n');
  const names = code.match(
    /(?<=')(auth|chat|conversations|files|pins|reactions|team|users|views)\.[\w.]+(?=')/g,
  );
  const methods = names.filter((name) => !EVENT_KINDS.includes(name));
  expect(methods.filter((method) => !SCOPES_OF_METHOD[method])).toEqual([]);

  const used = new Set([
    ...methods.flatMap((method) => SCOPES_OF_METHOD[method]),
    ...manifest.settings.event_subscriptions.bot_events.flatMap((event) => SCOPES_OF_EVENT[event]),
    ...(code.includes('app.command(') ? ['commands'] : []),
    ...(code.includes('url_private') ? ['files:read'] : []),
  ]);
  expect(manifest.oauth_config.scopes.bot.toSorted()).toEqual([...used].sort());
});
