import { describe, expect, test } from 'vitest';
import { until } from '../until.js';
import { outcome, rig } from './rig.js';

const errors = (slack) => slack.violations.map((violation) => violation.error);
const texts = (messages) => messages.map((message) => message.text);
const metadata = { event_type: 'hero_post', event_payload: { key: 'k' } };

describe('access', () => {
  test('each token works only for its own methods, until it is revoked', async () => {
    const { slack, bot, clientFor } = await rig();
    expect(await outcome(clientFor('xoxb-wrong').auth.test())).toBe('invalid_auth');
    expect(await outcome(bot.apps.connections.open())).toBe('not_allowed_token_type');
    expect(await outcome(bot.search.messages({ query: 'x' }))).toBe('not_allowed_token_type');
    expect(await outcome(bot.apiCall('chat.startStream'))).toBe('unknown_method');
    slack.revokeToken();
    expect(await outcome(bot.auth.test())).toBe('token_revoked');
    expect(await clientFor(slack.userToken).auth.test()).toMatchObject({ user_id: 'UOWNER' });
  });

  test('scopes come from the manifest, and only a scope it lacks is a violation', async () => {
    const { slack, bot, channel } = await rig();
    const scopes = async () => (await bot.auth.test()).response_metadata.scopes;
    expect(await scopes()).toContain('chat:write');
    slack.withoutScope('chat:write');
    expect(await scopes()).not.toContain('chat:write');
    expect(await outcome(bot.chat.postMessage({ channel, text: 'x' }))).toBe('missing_scope');
    expect(errors(slack)).toEqual([]);
    expect(await outcome(bot.conversations.create({ name: 'public' }))).toBe('missing_scope');
    expect(errors(slack)).toEqual(['missing_scope']);
  });

  test('the bot posts only where it is a member', async () => {
    const { slack, bot } = await rig();
    const post = (channel) => outcome(bot.chat.postMessage({ channel, text: 'x' }));
    const open = slack.createChannel({ name: 'open', botIsMember: false });
    expect(await post(slack.createChannel({ name: 'shut', private: true, botIsMember: false }))).toBe(
      'channel_not_found',
    );
    expect(await post(slack.dm('UOWNER', 'UMEMBER'))).toBe('channel_not_found');
    expect(await post(open)).toBe('not_in_channel');
    await bot.conversations.join({ channel: open });
    expect(await post(open)).toBe('ok');
    slack.archive(open);
    expect(await post(open)).toBe('is_archived');
    expect(errors(slack)).toEqual([]);
  });

  test('the bot makes a private channel, invites people and opens a DM', async () => {
    const { slack, bot } = await rig();
    const create = (name) => bot.conversations.create({ name, is_private: true });
    const channel = (await create('repo')).channel.id;
    await bot.conversations.invite({ channel, users: 'UOWNER' });
    expect(await outcome(bot.conversations.invite({ channel, users: 'UOWNER' }))).toBe('already_in_channel');
    expect([...slack.channelNamed('repo').members]).toEqual([slack.botUserId, 'UOWNER']);
    expect(await outcome(create('repo'))).toBe('name_taken');
    expect(await outcome(create('My Repo'))).toBe('invalid_name_specials');
    expect((await bot.conversations.list()).channels.map((each) => each.name)).toEqual(['general']);
    expect((await bot.conversations.list({ types: 'private_channel' })).channels[0].id).toBe(channel);
    expect((await bot.conversations.open({ users: 'UMEMBER' })).channel.id).toBe(slack.dm('UMEMBER'));
  });
});

describe('messages', () => {
  test('long text is split when posted and refused when updated', async () => {
    const { slack, bot, channel } = await rig();
    const { ts } = await bot.chat.postMessage({ channel, text: 'x'.repeat(4001) });
    expect(texts(slack.messages()).map((text) => text.length)).toEqual([4000, 1]);
    expect(await outcome(bot.chat.update({ channel, ts, text: 'x'.repeat(4001) }))).toBe('msg_too_long');
    expect(errors(slack)).toEqual(['text_split', 'msg_too_long']);
  });

  test('an update keeps the blocks and metadata that it leaves out', async () => {
    const { slack, bot, channel } = await rig();
    const { ts } = await bot.chat.postMessage({ channel, markdown_text: '# Old', metadata });
    const [message] = slack.messages();
    await bot.chat.update({ channel, ts, text: 'new' });
    expect([slack.textOf(message), message.metadata, errors(slack)]).toEqual([
      '# Old',
      metadata,
      ['blocks_omitted'],
    ]);
    await bot.chat.update({ channel, ts, text: 'new', blocks: [] });
    expect(slack.textOf(message)).toBe('new');
    const theirs = slack.say({ text: 'mine' });
    expect(await outcome(bot.chat.update({ channel, ts: theirs.ts, text: 'x' }))).toBe('cant_update_message');
  });

  test('metadata is read back only on request, and dropped if its type has a dot', async () => {
    const { slack, bot, channel } = await rig();
    await bot.chat.postMessage({ channel, text: 'kept', metadata });
    await bot.chat.postMessage({
      channel,
      text: 'dropped',
      metadata: { ...metadata, event_type: 'hero.post' },
    });
    const read = async (args) =>
      (await bot.conversations.history({ channel, ...args })).messages.map((m) => m.metadata);
    expect(await read({})).toEqual([undefined, undefined]);
    expect(await read({ include_all_metadata: true })).toEqual([undefined, metadata]);
    expect(errors(slack)).toEqual(['invalid_metadata_schema']);
  });

  test('markdown is read back as other blocks', async () => {
    const { bot, channel } = await rig();
    const { message } = await bot.chat.postMessage({
      channel,
      markdown_text: '# A\n\nb\n\n```\nc\n```\n\n---',
    });
    expect(message.blocks.map((block) => block.type)).toEqual(['header', 'rich_text', 'divider']);
  });

  test('replies come in pages after `oldest`, each headed by the root', async () => {
    const { slack, bot, channel } = await rig({ pageSize: 2 });
    const root = slack.say({ text: 'root', ageSeconds: 900 });
    const [first] = ['a', 'b', 'c', 'd'].map((text) => slack.say({ thread: root, text }));
    const pages = [];
    for await (const page of bot.paginate('conversations.replies', {
      channel,
      ts: root.ts,
      oldest: first.ts,
    }))
      pages.push(texts(page.messages).join());
    expect(pages).toEqual(['root,b,c', 'root,d']);
    expect((await bot.conversations.history({ channel })).messages).toMatchObject([{ reply_count: 4 }]);
    expect(Date.now() / 1000 - Number(root.ts)).toBeGreaterThan(899);
  });

  test('a reply to a deleted thread lands in the channel', async () => {
    const { slack, bot, channel } = await rig();
    const { ts } = slack.say({ text: 'root' });
    slack.say({ thread: ts, text: 'reply' });
    slack.deleteThread(channel, ts);
    const { message } = await bot.chat.postMessage({ channel, thread_ts: ts, text: 'stray' });
    expect([message.thread_ts, texts(slack.messages())]).toEqual([undefined, ['stray']]);
    expect(await outcome(bot.conversations.replies({ channel, ts }))).toBe('thread_not_found');
  });

  test("a reaction needs Slack's name for it, and is added and removed once", async () => {
    const { slack, bot, channel } = await rig();
    const { ts: timestamp } = slack.say({ text: 'x' });
    const react = (verb, name) => outcome(bot.reactions[verb]({ channel, timestamp, name }));
    const outcomes = [];
    for (const verb of ['add', 'add', 'remove', 'remove']) outcomes.push(await react(verb, 'robot_face'));
    expect(outcomes).toEqual(['ok', 'already_reacted', 'ok', 'no_reaction']);
    expect([await react('add', 'robot'), await react('add', ':eyes:')]).toEqual([
      'invalid_name',
      'invalid_name',
    ]);
  });

  test("a user token posts as the person, and searches only the person's own conversations", async () => {
    const { slack, clientFor } = await rig();
    const person = clientFor(slack.userToken);
    const channel = slack.dm('UOWNER', 'UMEMBER');
    slack.say({ user: 'UMEMBER', channel: slack.dm('UMEMBER', 'USTRANGER'), text: 'not for the owner' });
    slack.say({ user: 'UMEMBER', channel, text: 'old', ageSeconds: 5 * 86_400 });
    const asked = slack.say({ user: 'UMEMBER', channel, text: 'question' });
    const { message } = await person.chat.postMessage({ channel, thread_ts: asked.ts, text: 'answer' });
    expect(message).toMatchObject({ user: 'UOWNER', bot_id: expect.not.stringMatching(slack.botId) });

    const day = new Date(Date.now() - 2 * 86_400_000).toISOString().slice(0, 10);
    const { matches } = (await person.search.messages({ query: `after:${day}`, sort: 'timestamp' })).messages;
    expect(texts(matches)).toEqual(['answer', 'question']);
    expect(matches[0].permalink).toContain(`thread_ts=${asked.ts}`);
  });
});

describe('files', () => {
  const bytes = Buffer.from([0, 255, 13, 10, 128]);

  test('bytes survive a multipart upload and a raw one', async () => {
    const { slack, bot, channel } = await rig();
    await bot.filesUploadV2({ channel_id: channel, filename: 'multipart.bin', file: bytes });
    const { upload_url, file_id: id } = await bot.files.getUploadURLExternal({
      filename: 'raw.bin',
      length: 5,
    });
    const complete = () =>
      outcome(bot.files.completeUploadExternal({ files: [{ id }], channel_id: channel }));
    expect(await complete()).toBe('file_not_found');
    await fetch(upload_url, { method: 'POST', body: bytes });
    expect(await complete()).toBe('ok');
    expect(slack.files.map((file) => file.bytes)).toEqual([bytes, bytes]);
  });

  test('a download without the token is a sign-in page with status 200', async () => {
    const { slack } = await rig();
    const [{ url_private_download: url }] = slack.say({
      files: [{ name: '../a b.png', content: bytes }],
    }).files;
    const refused = await fetch(url);
    expect([refused.status, await refused.text()]).toEqual([200, expect.stringContaining('Sign in')]);
    const allowed = await fetch(url, { headers: { authorization: `Bearer ${slack.botToken}` } });
    expect(Buffer.from(await allowed.arrayBuffer())).toEqual(bytes);
  });
});

describe('rate limits', () => {
  const accepted = async (count, call) =>
    (await Promise.all(Array.from({ length: count }, () => outcome(call())))).filter((o) => o === 'ok')
      .length;

  test.each([
    [1, 20],
    [2, 40],
  ])('at scale %i, tier 2 takes %i calls a minute', async (rateScale, limit) => {
    const { slack, bot } = await rig({ rateScale });
    expect(await accepted(limit, () => bot.conversations.list())).toBe(limit);
    await expect(bot.conversations.list()).rejects.toMatchObject({ retryAfter: expect.any(Number) });
    expect(errors(slack)).toEqual(['ratelimited']);
  });

  test('a burst of posts is limited in its own channel only, and the limit wears off', async () => {
    const { slack, bot, channel } = await rig();
    const post = (where) => bot.chat.postMessage({ channel: where, text: 'x' });
    expect(await accepted(40, () => post(channel))).toSatisfy((count) => count >= 10 && count < 40);
    expect(await outcome(post(slack.dm()))).toBe('ok');
    await until('a post to pass', async () => (await outcome(post(channel))) === 'ok');
  });
});

describe('faults', () => {
  test.each([
    [429, 'slack_webapi_rate_limited_error', 0],
    [500, 'slack_webapi_http_error', 0],
    ['drop-request', 'slack_webapi_request_error', 0],
    ['drop-response', 'slack_webapi_request_error', 2],
    ['restricted_action', 'restricted_action', 0],
  ])('%s gives %s and stores %i of two posts', async (kind, error, stored) => {
    const { slack, bot, channel } = await rig();
    const post = () => outcome(bot.chat.postMessage({ channel, text: 'x' }));
    slack.fail('chat.postMessage', kind, { times: 2 });
    expect([await post(), await post(), slack.messages().length]).toEqual([error, error, stored]);
    expect([await post(), errors(slack)]).toEqual(['ok', []]);
  });

  test('a stalled post is stored at once and answered on release', async () => {
    const { slack, bot, channel } = await rig();
    const order = [];
    slack.onChange(({ kind }) => kind === 'post' && order.push('stored'));
    const stall = slack.fail('chat.postMessage', 'stall');
    const posting = bot.chat.postMessage({ channel, text: 'x' }).then(() => order.push('answered'));
    await until('the stall', () => stall.hits);
    await bot.auth.test();
    order.push('released');
    stall.release();
    await posting;
    expect(order).toEqual(['stored', 'released', 'answered']);
  });

  test('an outage drops every call until it ends', async () => {
    const { slack, bot } = await rig();
    slack.outage(true);
    expect(await outcome(bot.auth.test())).toBe('slack_webapi_request_error');
    slack.outage(false);
    expect(await outcome(bot.auth.test())).toBe('ok');
  });
});
