// A backend with nothing beyond the contract, written without the SDK. Its Slack is a folder:
// `messages` and `calls` hold a JSON object a line, and a file named `fault-<tool>` spoils that tool's next call.
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const [folder, without] = process.argv.slice(2);
const append = (name, value) => appendFileSync(join(folder, name), `${JSON.stringify(value)}\n`);
const messages = () =>
  readFileSync(join(folder, 'messages'), 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

const tools = {
  slack_sweep_messages: ({ after_ts }) => ({ messages: messages().filter(({ ts }) => ts > after_ts) }),
  slack_read_thread: ({ channel, thread_ts }) => ({
    messages: messages().filter(
      (each) => each.channel === channel && (each.thread_ts ?? each.ts) === thread_ts,
    ),
  }),
  slack_send_message({ channel, thread_ts, text }) {
    const ts = `${(Date.now() / 1000).toFixed(3)}999`;
    const where = {
      workspace: 'T1',
      channel,
      thread_ts,
      is_dm: channel.startsWith('D'),
      is_self_dm: channel === 'DSELF',
    };
    append('messages', { ...where, ts, text, user: 'UME', is_self: true, sent: true });
    return { ts };
  },
  slack_create_draft: () => ({}),
};

function call({ name, arguments: args }) {
  const faultFile = join(folder, `fault-${name}`);
  const fault = existsSync(faultFile) && readFileSync(faultFile, 'utf8');
  if (fault) rmSync(faultFile);
  append('calls', { name, args, fault });
  if (fault === 'die-before') process.exit(1);
  if (fault === 'hang') return undefined;
  if (fault === 'noise') return void console.log('Segmentation fault');
  if (fault === 'error') return { isError: true, content: [{ type: 'text', text: 'ratelimited' }] };
  const text = fault === 'prose' ? 'No new messages!' : JSON.stringify(tools[name](args));
  if (fault === 'die-after') process.exit(1);
  return { content: [{ type: 'text', text }] };
}

const methods = {
  initialize: () => ({
    protocolVersion: '2024-11-05',
    capabilities: { tools: {} },
    serverInfo: { name: 'fake', version: '1' },
  }),
  'tools/list': () => ({
    tools: Object.keys(tools)
      .filter((name) => name !== without)
      .map((name) => ({ name, inputSchema: { type: 'object' } })),
  }),
  'tools/call': call,
};

writeFileSync(join(folder, 'env'), JSON.stringify(process.env));
append('calls', { name: 'start' });
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const result = methods[method]?.(params);
  if (result) console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
}
