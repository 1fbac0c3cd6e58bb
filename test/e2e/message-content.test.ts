import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, it } from 'vitest';
import { DUMMY_TOKENS } from '../support/dummy-secrets.js';
import { threadOf } from '../support/hero.js';
import { until } from '../support/until.js';
import { openAgent, sharedHero, toldTo } from './agent-thread.js';

const hero = sharedHero({ slack: { profiles: { UMEMBER: { profile: { display_name: 'The member' } } } } });
const mrkdwn = (text) => ({ type: 'mrkdwn', text });
const plain = (text) => ({ type: 'plain_text', text });
const richText = (text) => ({
  type: 'rich_text',
  elements: [{ type: 'rich_text_section', elements: [{ type: 'text', text }] }],
});

/** The prompt that has this text, split at the fence. */
async function promptWith(text) {
  const prompt = await until(text, () => hero.model.prompts.find((each) => each.includes(text)), 45_000);
  const [own, fenced = '', after = ''] = prompt.split(/<\/?untrusted-messages>/);
  const quotes = fenced.trim() ? fenced.trim().split('\n').map(JSON.parse) : [];
  const paths = [...prompt.matchAll(/^- `(\/.+)`$/gm)].map(([, path]) => path);
  const files = Object.fromEntries(paths.map((path) => [path.split('/').at(-1), readFileSync(path, 'utf8')]));
  return { prompt, own, quotes, after, files };
}

describe("a reply in an agent's thread", () => {
  let thread;
  beforeAll(async () => {
    thread = await openAgent(hero, 'claude app');
  });
  const forward = (fields) => ({
    is_share: true,
    is_msg_unfurl: true,
    author_id: 'USTRANGER',
    author_name: 'Support',
    channel_name: 'bugs',
    ...fields,
  });

  it('brings a forwarded message fenced, once, with its files', async () => {
    const text = 'Checkout gives 502';
    const message_blocks = [{ message: { blocks: [richText(text)] } }];
    const files = [{ name: 'gateway.log', content: 'upstream timed out' }];
    thread.say('can you look', { attachments: [forward({ text, fallback: text, message_blocks, files })] });

    const got = await promptWith('can you look');
    expect(got.own).not.toContain('502');
    expect(got.quotes).toEqual([
      { author: 'Support (USTRANGER), forwarded from #bugs', text: `${text}\n(file: gateway.log)` },
    ]);
    expect(got.files).toEqual({ 'gateway.log': 'upstream timed out' });
    expect(got.after).toContain('gateway.log');
  });

  it('takes a forward with no comment, and gives one too long for the fence as a file too', async () => {
    const text = `Long report ${'word '.repeat(2000)}the very end`;
    thread.say('', { raw: true, attachments: [forward({ text })] });
    const { files, quotes } = await promptWith('Long report');
    expect(quotes[0].text).not.toContain('the very end');
    expect(JSON.parse(files['all-messages.jsonl']).text).toBe(text);
  });

  it('waits for the preview of a link to another message', async () => {
    const link = 'https://hero-test.slack.com/archives/C000000001/p1700000000000100';
    const message = thread.say(`what about ${link}`);
    await until('the event to be stored', () => hero.slack.unacked.length === 0);
    hero.slack.unfurl(message, forward({ is_share: undefined, from_url: link, text: 'Refunds hang' }));
    expect((await promptWith('what about')).quotes[0].text).toBe(`Refunds hang\n${link}`);
  });

  it('takes a pasted table for the words of its sender', async () => {
    const rows = [
      [{ type: 'raw_text', text: 'plan' }, richText('a & b')],
      [
        { type: 'raw_text', text: 'pro' },
        { type: 'raw_number', value: 12 },
      ],
    ];
    const attachments = [{ fallback: '[no preview available]', blocks: [{ type: 'table', rows }] }];
    thread.say('which is cheaper', { attachments });
    expect((await promptWith('which is cheaper')).prompt).toBe(
      'which is cheaper\n| plan | a & b |\n| pro | 12 |',
    );
  });

  it('names each file that cannot be fetched, and sends the rest', async () => {
    const link = 'https://docs.example.com/d/1';
    thread.say('read them all', {
      files: [
        { name: 'good.txt', content: 'fine' },
        { name: 'connect.txt', content: 'shared', inEvent: { file_access: 'check_file_info' } },
        { name: 'Spec', inEvent: { name: 'Spec', is_external: true, url_private: link } },
        { name: 'old.png', inEvent: { mode: 'hidden_by_limit' } },
        { name: 'lost.txt', url_private_download: `${hero.slack.url}../files-pri/none` },
      ],
    });
    const { files, prompt } = await promptWith('read them all');
    expect(files).toEqual({ 'good.txt': 'fine', 'connect.txt': 'shared' });
    expect(prompt).toContain(`- \`Spec\`: it is kept outside Slack: ${link}`);
    const told = hero.slack.textOf(await thread.sees('Left out `Spec`'));
    expect(told).toContain('Slack no longer has it');
    expect(told).toContain('`lost.txt`');
  });

  it('takes the words of a voice clip, which Slack writes out a moment later', async () => {
    const clip = { name: 'audio.m4a', content: 'sound' };
    const transcription = { status: 'complete', preview: { content: 'Please fix the login.' } };
    const inEvent = { name: clip.name, transcription: { status: 'processing' }, url_private: 'later' };
    thread.say('', { raw: true, files: [{ ...clip, transcription, inEvent }] });
    expect((await promptWith('Please fix the login.')).files).toEqual({ 'audio.m4a': 'sound' });
  });

  it('takes what its owner posts through another app, and nothing that a bot posts', async () => {
    hero.slack.botSays({ thread: thread.card, text: 'from a bot' });
    const blocks = [{ type: 'section', text: mrkdwn('sent by a shortcut') }];
    hero.slack.botSays({ thread: thread.card, user: 'UOWNER', text: 'New message', blocks });
    expect((await promptWith('sent by a shortcut')).prompt).toBe('sent by a shortcut');
    expect(hero.model.prompts.join()).not.toContain('from a bot');
    expect(toldTo(hero, 'UOTHERBOT')).toBe('');
  });

  it('is no prompt if it begins by mentioning a colleague, and else says who is meant', async () => {
    thread.say('<@UMEMBER> is this right?');
    thread.say('<!here> anyone?', { raw: true });
    thread.say('<@UOWNER> it is', { user: 'UMEMBER' });
    thread.say('ask <@UMEMBER> for a review');
    const { quotes } = await promptWith('for a review');
    expect(quotes).toEqual([{ author: 'The member (UMEMBER)', text: '(mentioned above as @UMEMBER)' }]);
    expect(hero.model.prompts.join()).not.toMatch(/is this right|anyone\?|it is$/);
    expect(toldTo(hero, 'UMEMBER')).toBe('');
  });
});

it('brings an alert whole, with the files of its thread, and later only what is new there', async () => {
  const { slack } = hero;
  const alert = slack.botSays({
    legacy: true,
    username: 'Monitor',
    text: 'Alert',
    blocks: [
      { type: 'header', text: plain('Error rate <high>') },
      { type: 'section', fields: [mrkdwn('*Region* eu-1')] },
      { type: 'context', elements: [mrkdwn('since 09:14')] },
      {
        type: 'actions',
        elements: [{ type: 'button', text: plain('Graph'), value: 'unseen', url: 'https://example.com/g' }],
      },
      { type: 'card', title: plain('On call'), body: mrkdwn('payments') },
    ],
    attachments: [
      { pretext: 'Firing', title: 'checkout', fields: [{ title: 'Status', value: '502' }], footer: 'rule 7' },
      { fallback: 'unseen', blocks: [{ type: 'section', text: mrkdwn('p99 is 9 s') }] },
    ],
  });
  const files = [
    { name: 'trace.log', content: 'ECONNRESET' },
    { name: 'env.txt', content: `TOKEN=${DUMMY_TOKENS.github}\n` },
  ];
  slack.say({ thread: alert, user: 'UMEMBER', text: 'the log', files });
  slack.say({ thread: alert, text: `<@${slack.botUserId}> find the cause` });

  const first = await promptWith('find the cause');
  expect(first.quotes[0].author).toBe('Monitor');
  expect(first.quotes[0].text.split('\n')).toEqual([
    ...[
      'Alert',
      'Error rate <high>',
      '*Region* eu-1',
      'since 09:14',
      'Graph',
      'https://example.com/g',
      'On call',
    ],
    ...['payments', 'Firing', 'checkout', 'Status: 502', 'rule 7', 'p99 is 9 s'],
  ]);
  expect(first.quotes[1].author).toBe('The member (UMEMBER)');
  expect(first.files).toEqual({ 'trace.log': 'ECONNRESET' });
  const thread = threadOf(hero, undefined, alert);
  await thread.sees('Left out `env.txt`: it looks like it holds a credential');

  slack.say({
    thread: alert,
    user: 'UMEMBER',
    text: 'it is back',
    files: [{ name: 'new.log', content: 'again' }],
  });
  // A command brings nothing along, so it hides nothing from the next mention.
  thread.say(`<@${slack.botUserId}> !status`);
  thread.say(`<@${slack.botUserId}> see the news`);
  const second = await promptWith('see the news');
  expect(second.quotes.map(({ text }) => text)).toEqual(['it is back\n(file: new.log)']);
  expect(second.files).toEqual({ 'new.log': 'again' });
});

it("brings a colleague's file into a session's own thread too, at a mention", async () => {
  const { slack } = hero;
  const thread = await hero.open('claude app');
  const files = [{ name: 'own.log', content: 'inside' }];
  thread.say('<@UOWNER> look at this', { user: 'UMEMBER', files });
  thread.say(`<@${slack.botUserId}> read their log`);
  expect((await promptWith('read their log')).files).toEqual({ 'own.log': 'inside' });
});

it('works in a group DM, also for what is said there while it is down', async () => {
  const { slack } = hero;
  const channel = slack.groupDm('UOWNER', 'UMEMBER');
  const thread = await hero.open('shell app', { channel });
  thread.say('echo heard-$((1+1))');
  await thread.sees('heard-2');

  await hero.kill();
  slack.loseEvents(true);
  slack.say({ channel, text: 'just between us' });
  const mention = slack.say({ channel, text: `<@${slack.botUserId}> !start shell app echo late-$((1+2))` });
  slack.loseEvents(false);
  await hero.start();
  await threadOf(hero, undefined, mention).sees('late-3');
  expect(slack.messages(channel).filter(({ reply_count }) => reply_count)).toHaveLength(2);
});

it('tells the sender of a direct message that a mention at its start kept it from the session', async () => {
  const thread = await hero.open('shell app', { channel: hero.slack.dm() });
  thread.say('<@UMEMBER> echo never');
  await until('a private word', () => toldTo(hero, 'UOWNER').includes('begins by mentioning someone'));
  thread.say('echo ran-$((2+2))', { attachments: [{ is_share: true, text: 'rm -rf x' }] });
  await thread.sees('ran-4');
  await thread.sees('A shell gets only the words that you typed');
  expect(thread.text()).not.toMatch(/never|rm -rf/);
});
