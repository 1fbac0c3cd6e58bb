import { basename } from 'node:path';
import type { Settings } from '../../config/settings.js';
import type { Cause } from '../../domain/actor.js';
import { IMAGE_NAME, imageTypeOf } from '../../domain/images.js';
import { readWorkspaceFile } from '../../host/files/read-file.js';
import { readExactly } from '../../host/files/untrusted-file.js';
import type { SessionRecord } from './record.js';

/** A turn that changes more has rebuilt a set of icons or the like, which the summary of its files covers. */
const MOST_SHOWN = 4;
const MOST_BYTES = 20_000_000;

export async function showImage(
  record: SessionRecord,
  { name, title, content }: { name: string; title: string; content: Buffer },
  cause?: Cause,
): Promise<void> {
  const snapshot = await record.store.snapshots.saveImage(record.id, content);
  record.append({ kind: 'file', name, title, snapshot, bytes: content.length, isImage: true }, cause);
}

/** Shows the images among the files that an agent's turn has changed, unless it has sent them itself. */
export async function showChangedImages(
  record: SessionRecord,
  paths: string[],
  settings: Settings,
  cause: Cause,
): Promise<void> {
  const { store, session } = record;
  const images = paths.filter((path) => IMAGE_NAME.test(path));
  if (session.inputKind !== 'prose' || images.length === 0 || images.length > MOST_SHOWN) return;
  const recent = store.journal.read({ sessionId: record.id, kinds: ['file'], newestFirst: true, limit: 10 });
  for (const path of images) {
    const file = await readWorkspaceFile(session.cwd, path, { settings, redact: store.redact }).catch(
      () => undefined,
    );
    if (!file || !imageTypeOf(file.content)) continue;
    const isSent = recent.some(
      ({ event }) =>
        event.kind === 'file' && event.title === file.path && event.bytes === file.content.length,
    );
    if (!isSent) await showImage(record, { ...file, title: file.path }, cause);
  }
}

/** For one that an agent's own program has saved. */
export async function showImageAt(record: SessionRecord, path: string): Promise<void> {
  const content = await readExactly(path, MOST_BYTES);
  if (typeof content !== 'string' && imageTypeOf(content))
    await showImage(record, { name: basename(path), title: 'An image that the agent made', content });
}
