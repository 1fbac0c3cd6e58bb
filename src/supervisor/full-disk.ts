import type { Logger } from 'pino';
import type { Finding } from '../domain/finding.js';
import type { SessionId } from '../domain/session.js';
import { SessionRecord } from '../sessions/record.js';
import { sessionsAtWork } from '../store/figures.js';
import type { Store } from '../store/store.js';

/** Logs that the disk is full. Once it has room, says what the sessions that were at work may have lost. */
export function watchForFullDisk(store: Store, log: Logger, onRoom: () => void): void {
  let atWork: Set<SessionId> | undefined;

  store.disk.subscribe(() => {
    if (store.disk.isFull) {
      if (!atWork)
        log.error(`The disk that holds ${store.path} is full. Free some space; Hero then goes on.`);
      atWork = new Set([...(atWork ?? []), ...sessionsAtWork(store).map(({ id }) => id)]);
      return;
    }
    log.info('The disk has room again');
    const text =
      'The disk has room again. What was printed while it was full may be missing here; `!screen` shows the terminal.';
    try {
      store.transaction(() => {
        for (const id of atWork ?? []) new SessionRecord(store, id).tell('info', text);
      });
      atWork = undefined;
    } catch (error) {
      log.warn({ err: error }, 'Could not tell the sessions that the disk has room');
    }
    onRoom();
  });
}

export function checkFullDisk({ disk, path }: Store): Finding[] {
  if (!disk.isFull) return [];
  const detail = `The disk that holds ${path} is full, so nothing is stored: replies wait, and output may be lost.`;
  const fix =
    'Free some space. Hero then goes on by itself. Meanwhile `screen`, `interrupt` and `stop` work.';
  return [{ level: 'problem', subject: 'storage', detail, fix }];
}
