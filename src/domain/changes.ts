// What the `changes` verb answers with: a session's work, for a page that shows it file by file.

import type { EventOf } from './events.js';

export interface ChangedFileView {
  path: string;
  /** The name that it had, if it was renamed. */
  from?: string;
  /** Missing for a file that is binary, too large, or could not be read safely. */
  lines?: { added: number; removed: number };
  /** Redacted. Missing if it did not fit in this answer: ask for the file by its path. */
  patch?: string;
}

export interface ChangesView {
  files: ChangedFileView[];
  /** The kept turns that changed files, oldest first. */
  turns: { number: number; beganAt: number; isUndone: boolean }[];
  /** The start could not be recorded, so the last commit before Hero first looked stands for it. */
  late: boolean;
  /** The patch of all files is over its size limit, so its download is cut off. */
  isCut: boolean;
  /** False once it is archived or discarded: there is nothing left to ship. */
  hasWorkspace: boolean;
  /** `status` is the latest notice of its checks, its reviews and whether it can merge. */
  pull?: { number: number; isOpen: boolean; status?: EventOf<'notice'> };
}
