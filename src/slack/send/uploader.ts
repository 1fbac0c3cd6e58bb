import { z } from 'zod';
import { renderNotice } from '../render/notice.js';
import { byteSize } from '../render/text.js';
import { failureOf, mayHaveWorked } from './failure.js';
import type { Link } from './link.js';
import type { Content, OutputRange, Part } from './parts.js';

type File = Extract<Content, { type: 'file' }>;

/** A file is in memory while it is sent, so these two bound what uploads take. */
const MOST_AT_ONCE = 2;
const MOST_BYTES = 32 * 1024 * 1024;

const slotSchema = z.object({ upload_url: z.string(), file_id: z.string() });

export class Uploader {
  private running = 0;

  get busy(): boolean {
    return this.running >= MOST_AT_ONCE;
  }

  async upload(link: Link, part: Part, file: File): Promise<void> {
    this.running += 1;
    try {
      const content = await contentOf(link, file);
      if (content) await send(link, part, file, content);
      else sayInstead(link, part, `The file \`${file.name}\` waited too long and is gone. Ask for it again.`);
    } catch (error) {
      link.signal.throwIfAborted();
      const failure = failureOf(error);
      if (!mayHaveWorked(failure)) link.parts.amend(part, { attempt: undefined });
      if (failure.kind !== 'rejected' && failure.error !== 'missing_scope') throw error;
      const rest = snapshotOf(file)
        ? '. `hero get` and `hero diff` work without Slack.'
        : `, so the thread has only part of it. \`hero audit --session ${link.session.id} --json\` has it all.`;
      sayInstead(link, part, `Slack refused the file \`${file.name}\` (${failure.error})${rest}`);
    } finally {
      this.running -= 1;
    }
    discardSnapshot(link, part);
  }
}

/** For a part that Slack has, or will never take. */
export function discardSnapshot({ store }: Link, { sessionId, content }: Part): void {
  const snapshot = content.type === 'file' && snapshotOf(content);
  if (snapshot) void store.snapshots.discard(sessionId, snapshot);
}

function snapshotOf({ source }: File): string | undefined {
  return typeof source === 'object' && 'snapshot' in source ? source.snapshot : undefined;
}

function sayInstead({ parts }: Link, part: Part, warning: string): void {
  const content = { type: 'message' as const, ...renderNotice({ text: `⚠️ ${warning}` }) };
  parts.wish(part.sessionId, part.key, { content, urgency: part.urgency });
}

async function contentOf(link: Link, { source }: File): Promise<Blob | undefined> {
  if (typeof source === 'string') return new Blob([source]);
  if (!('snapshot' in source)) return readOutput(link, source);
  const content = await link.store.snapshots.read(link.session.id, source.snapshot);
  link.signal.throwIfAborted();
  return content && new Blob([new Uint8Array(content)]);
}

/** Nothing shows in Slack before the last call, so only that one needs its intent stored. */
async function send(link: Link, part: Part, { name, title }: File, content: Blob): Promise<void> {
  const { api, signal } = link;
  const slot = slotSchema.parse(
    await api.call('files.getUploadURLExternal', { filename: name, length: content.size }, signal),
  );
  await api.upload(slot.upload_url, content, name);
  signal.throwIfAborted();

  link.parts.amend(part, { attempt: { tag: slot.file_id, at: Date.now(), hash: part.hash } });
  const args = {
    files: [{ id: slot.file_id, title }],
    channel_id: link.channel,
    thread_ts: link.session.threadTs,
  };
  await link.change('files.completeUploadExternal', args, [part], () =>
    link.parts.delivered(part, part.hash),
  );
}

async function readOutput(
  { store, session, signal }: Link,
  { fromSeq, toSeq, bytes }: OutputRange,
): Promise<Blob> {
  const query = {
    sessionId: session.id,
    kinds: ['output', 'output.skipped'],
    after: fromSeq - 1,
    before: toSeq + 1,
  };
  const pieces: { blob: Blob; printed: number }[] = [];
  let kept = 0;
  for await (const { event } of store.journal.scan(query)) {
    signal.throwIfAborted();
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
