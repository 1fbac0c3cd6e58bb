// A program: the baseline. `send-keys`, 200 ms, Enter, and `capture-pane` for each session every 250 ms.
// It has no store, no sandbox and no rate budget. A top-level message names the program that its thread runs.
import { execFile } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { App } from '@slack/bolt';

const ENTER_AFTER_MS = 200;
const POLL_MS = 250;
const PROGRAMS = { shell: 'bash', claude: 'claude' };

const [socket, repo] = process.argv.slice(2);
const tmux = async (...args) => (await promisify(execFile)('tmux', ['-u', '-S', socket, ...args])).stdout;
const nameOf = (channel, ts) => `${channel}-${ts.replace('.', '-')}`;
const linesOf = async (name) => (await tmux('capture-pane', '-p', '-t', `=${name}:`)).split('\n');

const app = new App({
  token: process.env.SLACK_BOT_TOKEN,
  appToken: process.env.SLACK_APP_TOKEN,
  socketMode: true,
  clientOptions: { slackApiUrl: process.env.SLACK_API_URL },
});

/** Posts the lines that the look before did not show. */
async function poll(name) {
  const [channel, ...ts] = name.split('-');
  for (let before = []; ; ) {
    const due = delay(POLL_MS);
    const lines = await linesOf(name);
    const fresh = lines.filter((line) => line.trim() && !before.includes(line));
    before = lines;
    if (fresh.length > 0) {
      await app.client.chat.postMessage({ channel, thread_ts: ts.join('.'), text: fresh.join('\n') });
    }
    await due;
  }
}

app.message(async ({ message: { channel, ts, thread_ts, text } }) => {
  const name = nameOf(channel, thread_ts ?? ts);
  if (!thread_ts) {
    await tmux(
      '-f',
      '/dev/null',
      'new-session',
      '-d',
      '-s',
      name,
      '-x120',
      '-y40',
      '-c',
      repo,
      PROGRAMS[text],
    );
    return void poll(name);
  }
  await tmux('send-keys', '-t', `=${name}:`, '-l', '--', text);
  await delay(ENTER_AFTER_MS);
  await tmux('send-keys', '-t', `=${name}:`, 'Enter');
});

await app.start();
const running = await tmux('list-sessions', '-F', '#{session_name}').catch(() => '');
for (const name of running.split('\n').filter(Boolean)) void poll(name);
