import { describe, expect, test } from 'vitest';
import { PERSONAL_TABLE, personalSettings, splitCommand } from '../../src/config/personal.js';
import { isAfter } from '../../src/domain/personal.js';
import { launchOf } from '../../src/front-ends/personal/client.js';
import { sweepResult, sweptMessage } from '../../src/front-ends/personal/contract.js';
import { requestNote } from '../../src/front-ends/personal/notes.js';
import { scopeOf } from '../../src/front-ends/personal/sweeper.js';
import {
  bearsMarker,
  isCopyOf,
  isNote,
  MARKER,
  notePieces,
  replyPieces,
} from '../../src/front-ends/personal/wording.js';
import { modeFor, modeNow } from '../../src/policy/response-modes.js';

const settings = (keys = {}) => personalSettings(PERSONAL_TABLE.parse(keys));
const message = (fields) =>
  sweptMessage.parse({ channel: 'C1', ts: '1.000001', user: 'U2', text: 'hi', ...fields });
const all = { trigger: 'all', channels: ['C1', '#General'] };

describe('scope', () => {
  test.each([
    ["someone's DM", { is_dm: true }, {}, 'dm'],
    ['a channel, by default', {}, {}, undefined],
    ['a listed channel without the trigger', {}, { channels: ['C1'] }, undefined],
    ['a channel when none is listed', {}, { trigger: 'all' }, undefined],
    ['a channel listed by id', {}, all, 'channel'],
    ['a channel listed by name', { channel: 'C2', channel_name: 'general' }, all, 'channel'],
    ['another channel', { channel: 'C3' }, all, undefined],
    ["the user's own words in a DM", { is_dm: true, is_self: true }, {}, undefined],
    ["the user's own words in a listed channel", { is_self: true }, all, undefined],
    ['the self-DM', { is_dm: true, is_self: true, is_self_dm: true }, {}, 'self'],
    ['another author in the self-DM', { is_dm: true, is_self_dm: true }, {}, undefined],
    ["a bot's DM", { is_dm: true, is_bot: true }, {}, undefined],
    ['Slackbot', { is_dm: true, user: 'USLACKBOT' }, {}, undefined],
    ["another Hero's reply", { is_dm: true, text: replyPieces('ok', true)[0] }, {}, undefined],
    ['a message without text', { is_dm: true, text: undefined }, {}, undefined],
  ])('of %s', (_, fields, keys, scope) => {
    expect(scopeOf(message(fields), settings(keys))).toBe(scope);
  });

  test('each may have its own mode, and auto is auto-send', () => {
    const mixed = settings({ ...all, response_mode: 'Auto', channel_response_mode: 'observe' });
    expect(modeFor({ scope: 'dm', channel: 'D1' }, mixed)).toBe('auto-send');
    expect(modeFor({ scope: 'channel', channel: 'C1' }, mixed)).toBe('observe');
    expect(() => settings({ response_mode: 'direct' })).toThrow('ask-to-send, auto-send');
  });

  test.each([
    ['draft', 'auto-send', 'draft'],
    ['auto-send', 'ask-to-send', 'ask-to-send'],
    ['auto-send', 'acknowledge', 'observe'],
  ])('a message that came under %s, when the mode is now %s, gets %s', (mode, now, meant) => {
    expect(modeNow({ scope: 'dm', channel: 'D1', mode }, settings({ response_mode: now }))).toBe(meant);
  });
});

test('timestamps are compared digit by digit', () => {
  expect(isAfter('9700000000.0000002', '9700000000.0000001')).toBe(true);
  expect(isAfter('1700000000.10', '1700000000.1')).toBe(false);
  expect(isAfter('1700000000.000001', '999999999.999999')).toBe(true);
});

test('a message that cannot be read costs only itself', () => {
  const { messages } = sweepResult.parse({
    messages: [{ ts: 'soon' }, null, { channel: 'C1', ts: '1.5', thread_ts: null }],
  });
  expect(messages).toMatchObject([{ channel: 'C1', ts: '1.5', is_self: false }]);
});

describe('outgoing text', () => {
  test('mentions nobody', () => {
    expect(replyPieces('<!channel> <@U1> @here', false)).toEqual([
      '&lt;!channel&gt; &lt;@U1&gt; @\u2060here',
    ]);
  });

  test('has the marker or the prefix in every piece, and whole fences', () => {
    const long = `\`\`\`\n${'some code\n'.repeat(900)}\`\`\``;
    const pieces = replyPieces(long, true);
    expect(pieces).toHaveLength(3);
    for (const piece of pieces) expect([bearsMarker(piece), piece.split('```').length]).toEqual([true, 3]);
    expect(notePieces(long).map(isNote)).toEqual([true, true, true]);
  });

  test('is known again after Slack has rewritten it', () => {
    expect(isCopyOf('See setup.py 👍', 'See <http://setup.py|setup.py> :+1:')).toBe(true);
    expect(isCopyOf('See setup.py', 'See setup.py\n_Sent using a gateway_')).toBe(true);
    expect(isCopyOf(`See setup.py ${MARKER}`, 'See setup.py')).toBe(false);
  });

  test('offers no code for a request that it cannot show whole', () => {
    const note = (detail) => requestNote({ type: 'approval', title: 'Run', detail }, 's', () => 'bcdfg');
    expect(note('ls \u202e')).toMatch(/ls \\u\{202e\}.*!allow bcdfg/s);
    expect(note('x'.repeat(20_000))).not.toContain('bcdfg');
  });
});

describe("the backend's command", () => {
  test('is split without a shell', () => {
    expect(splitCommand(`run "a b" 'c$d' $HOME *.js --x=1`)).toEqual([
      'run',
      'a b',
      'c$d',
      '$HOME',
      '*.js',
      '--x=1',
    ]);
    expect(() => settings({ mcp_command: 'run | tee log' })).toThrow('without a shell');
  });

  test("needs no hero on the PATH, and gets the user's token but not the bot's", () => {
    const slack = { botToken: 'xoxb-1', appToken: 'xapp-1' };
    const environment = { SLACK_BOT_TOKEN: '"xoxb-1"', SLACK_APP_TOKEN: 'xapp-1', OWN: 'yes' };
    const { command, env } = launchOf('hero personal-backend', {
      slack,
      environment,
      slackUserToken: 'xoxp-1',
    });
    expect(command).toBe(process.execPath);
    expect(env).toMatchObject({ OWN: 'yes', SLACK_USER_TOKEN: 'xoxp-1' });
    expect(JSON.stringify(env)).not.toMatch(/xoxb|xapp/);
  });
});
