import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { until } from '../support/until.js';

const PROGRAM = fileURLToPath(new URL('./fake-backend.mjs', import.meta.url));

/** The Slack behind fake-backend.mjs. The user is UME, and their DM with themself is DSELF. */
export function fakeAccount() {
  const folder = mkdtempSync(join(tmpdir(), 'fake slack-'));
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  const lines = (name) =>
    read(name)
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  for (const name of ['messages', 'calls']) writeFileSync(join(folder, name), '');
  let count = 0;

  const account = {
    command: `"${process.execPath}" "${PROGRAM}" "${folder}"`,
    env: () => JSON.parse(read('env')),
    calls: (name) => lines('calls').filter((call) => call.name === name),
    fault: (tool, kind) => writeFileSync(join(folder, `fault-${tool}`), kind),

    /** By default a DM from `user`, in a channel of their own. */
    say(user, text, { thread, ...fields } = {}) {
      const channel = fields.channel ?? thread?.channel ?? (user === 'UME' ? 'DSELF' : `D${user}`);
      const message = {
        workspace: 'T1',
        channel,
        ts: `${(Date.now() / 1000).toFixed(3)}${`${count++ % 999}`.padStart(3, '0')}`,
        thread_ts: thread?.ts,
        user,
        text,
        is_dm: channel.startsWith('D'),
        is_self: user === 'UME',
        is_self_dm: channel === 'DSELF',
        ...fields,
      };
      appendFileSync(join(folder, 'messages'), `${JSON.stringify(message)}\n`);
      return message;
    },

    /** What Hero has sent in that message's channel. */
    sent: ({ channel }) => lines('messages').filter((each) => each.sent && each.channel === channel),
    drafts: ({ channel }) =>
      account
        .calls('slack_create_draft')
        .map(({ args }) => args)
        .filter((args) => args.channel === channel),
    /** Resolves with the match in the first of Hero's notes that has one. */
    note: (pattern) =>
      until(
        () => `${pattern} in ${JSON.stringify(account.sent({ channel: 'DSELF' }))}`,
        () =>
          account
            .sent({ channel: 'DSELF' })
            .map(({ text }) => pattern.exec(text))
            .find(Boolean),
        90_000,
      ),
    /** Resolves once the cursor has passed every message so far. */
    swept() {
      const newest =
        lines('messages')
          .map(({ ts }) => ts)
          .sort()
          .at(-1) ?? '';
      const known = account.calls('slack_sweep_messages').length;
      return until(
        'a sweep',
        () =>
          account
            .calls('slack_sweep_messages')
            .slice(known)
            .some(({ args }) => args.after_ts >= newest),
        60_000,
      );
    },
    close: () => rmSync(folder, { recursive: true, force: true }),
  };
  return account;
}
