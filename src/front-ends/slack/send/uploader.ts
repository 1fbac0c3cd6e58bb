import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { conversationAfter } from '../../../api/journal-reader.js';
import { codeOf } from '../../../domain/errors.js';
import { failureOf, mayHaveWorked } from '../api.js';
import { byteSize } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import type { Content, OutputRange, Part } from './outbox.js';
import type { ThreadClient } from './thread-client.js';

/** A file is in memory while it is sent, so these two bound what uploads take. */
export const MOST_UPLOADS = 2;
const MOST_BYTES = 32 * 1024 * 1024;

type File = Extract<Content, { type: 'file' }>;

const slotSchema = z.object({ upload_url: z.string(), file_id: z.string() });

export async function upload(client: ThreadClient, part: Part, file: File): Promise<void> {
  try {
    const content = await contentOf(client, file);
    if (content) await send(client, part, file, content);
    else sayInstead(client, part, `The file \`${file.name}\` waited too long and is gone. Ask for it again.`);
  } catch (error) {
    client.signal.throwIfAborted();
    const failure = failureOf(error);
    if (!mayHaveWorked(failure)) client.outbox.amend(part, { attempt: undefined });
    if (failure.kind !== 'rejected' && failure.error !== 'missing_scope') throw error;
    const rest = snapshotOf(file)
      ? '. `hero get` and `hero diff` work without Slack.'
      : `, so the thread has only part of it. \`hero audit --session ${client.session.id} --json\` has it all.`;
    sayInstead(client, part, `Slack refused the file \`${file.name}\` (${failure.error})${rest}`);
  }
  discardSnapshot(client, part);
}

/** For a part that Slack has, or will never take. */
export function discardSnapshot(client: ThreadClient, { sessionId, content }: Part): void {
  const snapshot = content.type === 'file' && snapshotOf(content);
  if (snapshot) client.report({ type: 'file', sessionId, snapshot });
}

function snapshotOf({ source }: File): string | undefined {
  return typeof source === 'object' && 'snapshot' in source ? source.snapshot : undefined;
}

function sayInstead({ outbox }: ThreadClient, part: Part, warning: string): void {
  const content = { type: 'message' as const, ...renderNotice({ text: `⚠️ ${warning}` }) };
  outbox.put(part.sessionId, part.key, { content, urgency: part.urgency });
  outbox.amend(part, { isSubstitute: true });
}

async function contentOf(client: ThreadClient, { source }: File): Promise<Blob | undefined> {
  if (typeof source === 'string') return new Blob([source]);
  if (!('snapshot' in source)) return readOutput(client, source);
  const content = await client.context.engine
    .open({ name: 'file', sessionId: client.session.id, snapshot: source.snapshot })
    .then(buffer)
    .catch((error: unknown) => (codeOf(error) === 'not_found' ? undefined : Promise.reject(error)));
  client.signal.throwIfAborted();
  return content && new Blob([new Uint8Array(content)]);
}

/** Nothing shows in Slack before the last call, so only that one needs its intent stored. */
async function send(client: ThreadClient, part: Part, { name, title }: File, content: Blob): Promise<void> {
  const { api, signal } = client;
  const slot = slotSchema.parse(
    await api.call('files.getUploadURLExternal', { filename: name, length: content.size }, signal),
  );
  await api.upload(slot.upload_url, content, name);
  signal.throwIfAborted();

  client.outbox.amend(part, { attempt: { tag: slot.file_id, at: Date.now(), hash: part.hash } });
  const args = {
    files: [{ id: slot.file_id, title }],
    channel_id: client.channel,
    thread_ts: client.session.threadTs,
  };
  await client.change('files.completeUploadExternal', args, [part], () =>
    client.outbox.delivered(part, part.hash),
  );
}

async function readOutput(
  { context, session, signal }: ThreadClient,
  { fromSeq, toSeq, bytes }: OutputRange,
): Promise<Blob> {
  const query = { sessionId: session.id, kinds: ['output', 'output.skipped'], after: fromSeq - 1 };
  const pieces: { blob: Blob; printed: number }[] = [];
  let kept = 0;
  for await (const { entry, event } of conversationAfter(context.engine, query)) {
    signal.throwIfAborted();
    if (entry.seq > toSeq) break;
    if (event.kind === 'output.skipped') {
      pieces.push({ blob: new Blob([`[${byteSize(event.bytes)} skipped: it came too fast]\n`]), printed: 0 });
    } else if (event.kind === 'output') {
      const blob = new Blob([event.text]);
      pieces.push({ blob, printed: blob.size });
      kept += blob.size;
    }
    while (kept > MOST_BYTES) kept -= pieces.shift()?.printed ?? kept;
  }
  const dropped = kept < bytes ? [`[The first ${byteSize(bytes - kept)} was dropped to save space]\n`] : [];
  return new Blob([...dropped, ...pieces.map(({ blob }) => blob)]);
}
