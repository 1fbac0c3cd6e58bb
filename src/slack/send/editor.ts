import { failureOf } from './failure.js';
import type { Job, Link } from './link.js';
import type { Part } from './parts.js';
import { mostPressing } from './turn-taking.js';
import { attachWhatWasCut, onRejected, wordingOf } from './wording.js';

const CANDIDATES = 10;

const NOT_EDITABLE = /^(message_not_found|cant_update_message|edit_window_closed)$/;

/** Edits are safe to repeat, so they need no look-up. */
export function nextEdit(link: Link): Job | undefined {
  const part = mostPressing(link.parts.waiting(link.session.id, 'edit', CANDIDATES));
  if (!part) return undefined;
  const method = part.content.type === 'removed' ? 'chat.delete' : 'chat.update';
  return {
    method,
    urgency: part.urgency,
    since: part.since,
    dueAt: part.dueAt,
    run: () => edit(link, method, part),
  };
}

async function edit(link: Link, method: string, part: Part): Promise<void> {
  const removing = part.content.type === 'removed';
  const args = { channel: link.channel, ts: part.ts, ...(removing ? {} : wordingOf([part])) };
  const done = (): void => link.parts.delivered(part, part.hash, removing ? undefined : part.ts);
  // If the answer is lost, Slack may show either version.
  link.parts.amend(part, { shown: undefined });
  try {
    await link.change(method, args, [part], () => {
      done();
      attachWhatWasCut(link, [part]);
    });
  } catch (error) {
    link.signal.throwIfAborted();
    const failure = failureOf(error);
    if (failure.kind !== 'rejected') throw error;
    if (removing) done();
    else if (NOT_EDITABLE.test(failure.error)) await postAgain(link, part);
    else if (!onRejected(link, [part], failure)) throw error;
  }
}

async function postAgain(link: Link, part: Part): Promise<void> {
  if (await link.threadIsGone()) link.mark({ deleted: true });
  else link.parts.amend(part, { ts: undefined, shown: undefined });
}
