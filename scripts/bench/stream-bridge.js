// A program: the second baseline, a bridge with no terminal. Each thread has a `claude` on stream-json as its child.
// It has no store, no sandbox and no rate budget, and its sessions end with it. A top-level message starts a session.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { App } from '@slack/bolt';

const FLAGS = ['--print', '--verbose', '--input-format', 'stream-json', '--output-format', 'stream-json'];

const [repo] = process.argv.slice(2);
const sessions = new Map();

const app = new App({
  token: process.env.SLACK_BOT_TOKEN,
  appToken: process.env.SLACK_APP_TOKEN,
  socketMode: true,
  clientOptions: { slackApiUrl: process.env.SLACK_API_URL },
});

function startSession(channel, thread_ts) {
  const claude = spawn('claude', FLAGS, { cwd: repo, stdio: ['pipe', 'pipe', 'ignore'] });
  createInterface({ input: claude.stdout }).on('line', async (line) => {
    const { type, message } = JSON.parse(line);
    const text = type === 'assistant' && message.content.map((block) => block.text ?? '').join('');
    if (text) await app.client.chat.postMessage({ channel, thread_ts, text });
  });
  return claude;
}

app.message(async ({ message: { channel, ts, thread_ts, text } }) => {
  if (!thread_ts) sessions.set(ts, startSession(channel, ts));
  const prompt = { type: 'user', message: { role: 'user', content: text } };
  sessions.get(thread_ts ?? ts)?.stdin.write(`${JSON.stringify(prompt)}\n`);
});

await app.start();
