// The part of `doctor --live` that tries each thing that Hero does in Slack, in one person's direct messages.

import type { EventEmitter } from 'node:events';
import { z } from 'zod';
import { HERO, LOCAL_USER } from '../../domain/actor.js';
import { pollUntil } from '../../domain/async.js';
import type { Finding } from '../../domain/errors.js';
import type { Request } from '../../domain/request.js';
import type { Session } from '../../domain/session.js';
import { count } from '../../domain/text.js';
import { fixFor, fixForNetwork, reasonOf, slackErrorOf } from './api.js';
import { openDirect } from './channels/direct.js';
import { callAudited } from './context.js';
import { ACCEPTED_REACTION, markedMessage, metadataOf, payloadOf } from './metadata.js';
import { contentSchema, quotedMessage } from './receive/content.js';
import { download } from './receive/downloads.js';
import type { InboxContext } from './receive/inbox.js';
import { merge, type Rendered } from './render/blocks.js';
import { renderCard } from './render/card.js';
import { markdownPages } from './render/markdown.js';
import { renderNotice, renderProgress, renderTally } from './render/notice.js';
import { withRichText } from './render/plain-text.js';
import { renderOpenRequest, renderSettledRequest } from './render/request.js';
import { NOTHING_PRINTED, print, renderOutput } from './thread/output.js';

export type Envelopes = EventEmitter<{ envelope: [body: unknown] }>;

const MARK = 'live-check';
/** Each sample says the first of these as it is posted, and the second once it is edited. */
const [FIRST, LAST] = ['first form', 'last form'];
const FILE = { name: 'doctor.txt', text: 'Hero can upload a file: äöü ✓\n' };
const PATIENCE_MS = 10_000;
const POLL_MS = 500;
const REPORT_IT = 'If it happens again, report it as a bug, with the report of `hero doctor --live`.';

const page = z.object({ messages: z.array(z.intersection(markedMessage, contentSchema)) });
const slot = z.object({ upload_url: z.string(), file_id: z.string() });
const echo = z.object({
  event: z.object({ type: z.literal('message'), channel: z.string(), user: z.string() }),
});

type Message = z.output<typeof page>['messages'][number];

/** One of each kind of message, made by the code that makes the real ones. The first is the thread's root. */
function samples(): [kind: string, first: Rendered, last: Rendered][] {
  const spec = { id: 'sample', runtime: 'shell', inputKind: 'commands', repo: 'doctor', cwd: '/' } as const;
  const facts = {
    profile: 'read-only',
    confined: true,
    streaming: 'live',
    createdAt: 0,
    activeAt: 0,
  } as const;
  const session: Session = { ...spec, ...facts, owner: LOCAL_USER, phase: 'active', state: 'idle' };
  const to = { session: session.id, request: 'sample' };

  const root = (text: string): Rendered => renderCard({ ...session, title: `Hero checks itself (${text})` });
  const output = (text: string): Rendered =>
    merge(
      renderOutput({
        printed: print(NOTHING_PRINTED, text, 0),
        unfinished: '',
        final: true,
        remarks: ['✓ Done'],
      }),
    );
  const answer = (text: string): Rendered => {
    const markdown = `## An answer\n\n${text}\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n\`\`\`js\nlet a = 1;\n\`\`\``;
    return { text: 'An answer', blocks: markdownPages(markdown).flat() };
  };
  const card = (kind: string, request: Request): [string, Rendered, Rendered] => [
    kind,
    renderOpenRequest(request, to, ''),
    renderSettledRequest(request, {
      how: 'answered',
      given: { answer: { type: 'deny', reason: LAST }, by: HERO },
    }),
  ];
  const options = [{ label: 'One' }, { label: 'Two' }];
  return [
    ['a card', root(FIRST), root(LAST)],
    ['terminal output', output(FIRST), output(`${'äöü & <b> '.repeat(300)}\n${LAST}`)],
    ['an answer', answer(FIRST), answer(`${'Ещё одно слово. '.repeat(300)}${LAST}`)],
    [
      'a progress line',
      renderProgress({ doing: FIRST, forMs: 1000 }, { session: session.id, turn: 'sample' }),
      renderTally({ steps: 2, failed: 0, latest: LAST }, 2000, 0),
    ],
    [
      'a notice',
      renderNotice({ text: '', list: [{ title: FIRST, url: 'https://example.com/', detail: FIRST }] }),
      renderNotice({ text: LAST, block: LAST }),
    ],
    card('an approval', {
      type: 'approval',
      title: 'A sample',
      format: 'command',
      detail: FIRST,
      sessionScope: 'nothing',
    }),
    card('questions', {
      type: 'question',
      questions: [true, false].map((multiple) => ({ text: FIRST, options, multiple })),
    }),
    card('a plan', { type: 'plan', markdown: `# A plan\n\n1. ${FIRST}` }),
    card('a proposal', {
      type: 'proposal',
      title: 'A sample',
      text: FIRST,
      choices: ['Go'],
      fields: [{ name: 'a', label: 'A field', value: FIRST }],
    }),
  ];
}

export async function trySlack(
  user: string,
  context: InboxContext & { envelopes: Envelopes },
): Promise<Finding[]> {
  const check = new LiveCheck(context);
  const channel = await check.step('open a DM', async () => [
    await openDirect(user, context),
    `with ${context.tables.people.get(user)?.name ?? user}`,
  ]);
  if (channel) await check.run(channel);
  return check.findings;
}

class LiveCheck {
  readonly findings: Finding[] = [];

  constructor(private readonly context: InboxContext & { envelopes: Envelopes }) {}

  /** `work` gives its result and what to say of it. If it throws, that is the finding, and the result is undefined. */
  async step<Result>(
    what: string,
    work: () => Promise<[Result, string]>,
    fix = REPORT_IT,
  ): Promise<Result | undefined> {
    const subject = `Slack, ${what}`;
    try {
      const [result, detail] = await work();
      this.findings.push({ level: 'ok', subject, detail });
      return result;
    } catch (error) {
      const reason = reasonOf(error);
      const known = fixFor(slackErrorOf(error) ?? '') ?? fixForNetwork(reason);
      const detail = slackErrorOf(error) ? `Slack refused it (${reason}).` : `${reason}.`;
      this.findings.push({ level: 'problem', subject, detail, fix: known ?? fix });
      return undefined;
    }
  }

  async run(channel: string): Promise<void> {
    const { envelopes, botUser } = this.context;
    let hasEcho = false;
    const listener = (body: unknown): void => {
      const { event } = echo.safeParse(body).data ?? {};
      hasEcho ||= event?.channel === channel && event.user === botUser.known;
    };
    envelopes.on('envelope', listener);
    const posted = await this.postAll(channel);
    const [root] = posted.keys();
    if (root) {
      const reaction = { channel, timestamp: root, name: ACCEPTED_REACTION };
      await this.step('react', async () => [await this.call('reactions.add', reaction), 'added 👀']);
      const fileId = await this.step('upload', async () => [await this.upload(channel, root), FILE.name]);
      const found = await this.step('read back', () => this.readBack(channel, root, posted, fileId));
      const file = found?.flatMap((each) => quotedMessage(each).files).find(({ id }) => id === fileId);
      if (file) {
        await this.step('download', async () => {
          if ((await download(file, this.context)).toString() !== FILE.text)
            throw new Error('The file came back changed');
          return [true, 'the file came back whole'];
        });
      }
      await this.step(
        'socket',
        async () => {
          if (!(await this.eventually(async () => hasEcho)))
            throw new Error("Hero's own messages did not come back as events, so yours would not either");
          return [true, "Hero's own message came back as an event"];
        },
        "Switch on Socket Mode and the events of slack-manifest.json in the app's settings, reinstall the app, and stop any other Hero that uses it.",
      );
    }
    envelopes.off('envelope', listener);
    await this.step('clean up', () => this.cleanUp(channel), "Delete what is left in Hero's DM by hand.");
  }

  /** By `ts`, what each message should now say. */
  private async postAll(channel: string): Promise<Map<string, string>> {
    const posted = new Map<string, string>();
    for (const [kind, first, last] of samples()) {
      const [root] = posted.keys();
      await this.step(`post and edit ${kind}`, async () => {
        const args = {
          channel,
          thread_ts: root,
          ...first,
          metadata: metadataOf({ id: MARK }),
          unfurl_links: false,
        };
        const { ts = '' } = await this.call('chat.postMessage', args);
        posted.set(ts, FIRST);
        await this.call('chat.update', { channel, ts, ...withRichText(last) });
        posted.set(ts, LAST);
        return [true, 'both were taken'];
      });
      if (posted.size === 0) break;
    }
    return posted;
  }

  private async upload(channel: string, root: string): Promise<string> {
    const { api, signal } = this.context;
    const content = new Blob([FILE.text]);
    const given = slot.parse(
      await api.call('files.getUploadURLExternal', { filename: FILE.name, length: content.size }, signal),
    );
    await api.upload(given.upload_url, content, FILE.name);
    await this.call('files.completeUploadExternal', {
      files: [{ id: given.file_id }],
      channel_id: channel,
      thread_ts: root,
    });
    return given.file_id;
  }

  /** After a crash, Hero finds its own posts by their metadata and its uploads by their ids. */
  private async readBack(
    channel: string,
    root: string,
    posted: Map<string, string>,
    fileId?: string,
  ): Promise<[Message[], string]> {
    const botUserId = await this.context.botUser.id();
    let found: Message[] = [];
    // Slack shares an upload a moment after it has taken it.
    const hasFile = await this.eventually(async () => {
      found = await this.read('conversations.replies', { channel, ts: root });
      return !fileId || found.some(({ files }) => files.some(({ id }) => id === fileId));
    });
    if (!hasFile) throw new Error('The uploaded file is not in the thread');
    for (const [ts, words] of posted) {
      const message = found.find((each) => each.ts === ts);
      if (!message || !quotedMessage(message).quotes[0]?.text.includes(words))
        throw new Error('A message does not say what was sent');
      if (payloadOf(message, botUserId)?.id !== MARK)
        throw new Error("A message has lost Hero's metadata, so a crash could post it twice");
    }
    return [found, `${count(posted.size, 'message')} as they were sent`];
  }

  /** Also removes what an earlier check left, if that was cut short. */
  private async cleanUp(channel: string): Promise<[true, string]> {
    const botUserId = await this.context.botUser.id();
    const latest = await this.read('conversations.history', { channel });
    let removed = 0;
    for (const root of latest.filter((each) => payloadOf(each, botUserId)?.id === MARK)) {
      const thread = await this.read('conversations.replies', { channel, ts: root.ts });
      for (const { ts, files } of thread.filter(({ user }) => user === botUserId).reverse()) {
        await this.call('chat.delete', { channel, ts });
        for (const { id } of files) await this.call('files.delete', { file: id });
        removed += 1;
      }
    }
    return [true, `deleted ${count(removed, 'message')}`];
  }

  private async read(method: string, args: object): Promise<Message[]> {
    const { api, signal } = this.context;
    return page.parse(await api.call(method, { ...args, include_all_metadata: true }, signal)).messages;
  }

  private call(method: string, args: Record<string, unknown>): Promise<{ ts?: string }> {
    return callAudited(method, args, { actor: HERO }, this.context);
  }

  private eventually(isSo: () => Promise<boolean>): Promise<boolean> {
    const { signal } = this.context;
    return pollUntil(
      () => {
        signal.throwIfAborted();
        return isSo();
      },
      PATIENCE_MS,
      POLL_MS,
    );
  }
}
