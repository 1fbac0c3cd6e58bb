import { z } from 'zod';
import { requestInWords } from '../../api/describe.js';
import { HeroError } from '../../domain/errors.js';
import type { Entry } from '../../domain/events.js';
import type { Journal } from '../journal/journal.js';
import { sessionCommand } from './command.js';

/** A call answers within this time even if nothing happened, and the caller asks again. */
const POLL_MS = 20_000;
/** A program that got the input runs on, so its answer counts as given once it is quiet for this long. */
const QUIET_MS = 1000;

export const followPage = z.object({
  /** What the input brought about since the last page. */
  output: z.string(),
  /** What a person should know meanwhile. */
  remarks: z.array(z.string()),
  /** Set on the last page. */
  exitCode: z.number().optional(),
  /** To be passed to the next call. */
  position: z.object({
    after: z.number(),
    sent: z.boolean(),
    accepted: z.boolean(),
    ended: z.number().optional(),
    ownTurn: z.boolean(),
  }),
});

type Page = z.output<typeof followPage>;

export const follow = sessionCommand({
  name: 'follow',
  summary: 'Give the next page of what an input brought about',
  access: 'owner',
  via: ['cli'],
  hidden: true,
  readOnly: true,
  input: z.object({ input: z.number(), position: followPage.shape.position.optional() }),
  async run({ store, session }, { input, position }) {
    const { journal } = store;
    const start = position ?? {
      after: queuedAt(journal, session.id, input),
      sent: false,
      accepted: false,
      ownTurn: false,
    };
    const page: Page = { output: '', remarks: [], position: start };
    const read = (): Entry[] => journal.read({ sessionId: session.id, after: start.after, limit: 50 });

    // A shell tells of a command's turn before it confirms the input, so input with no turn went to a program.
    const toProgram = session.reads === 'commands' && start.accepted && !start.ownTurn;
    const entries = await firstFound(journal, read, toProgram ? QUIET_MS : POLL_MS);
    for (const entry of entries) {
      if (page.exitCode === undefined) take(page, entry, input);
    }
    if (entries.length === 0 && toProgram) {
      page.output = store.drafts.get(session.id)?.text.concat('\n') ?? '';
      page.exitCode = 0;
    }
    return { text: '', data: page };
  },
});

function take(page: Page, { seq, event }: Entry, inputId: number): void {
  const { position } = page;
  position.after = seq;
  if ('inputId' in event && event.inputId === inputId) {
    if (event.kind === 'input.refused' || event.kind === 'input.uncertain')
      throw new HeroError('unavailable', event.why);
    if (event.kind === 'input.held' && event.why === 'paused')
      page.remarks.push('The session is paused. Waiting.');
    position.sent = event.kind !== 'input.held';
    if (event.kind === 'input.dispatched') Object.assign(position, { ended: undefined, ownTurn: false });
    position.accepted = event.kind === 'input.accepted';
  }
  if (event.kind === 'session.state' && event.to === 'error')
    throw new HeroError('unavailable', event.reason ?? '');
  if (event.kind === 'request.opened') {
    page.remarks.push(`Waiting for ${requestInWords(event.request)}. Answer it with \`hero attach\`.`);
  }
  if (!position.sent) return;

  if (event.kind === 'turn.started') position.ownTurn = true;
  if (event.kind === 'output') page.output += event.text;
  if (event.kind === 'message') page.output += `${event.markdown}\n`;
  if (event.kind === 'output.skipped') page.remarks.push(`${event.bytes} bytes of output were skipped.`);
  if (event.kind === 'notice') page.remarks.push(event.text);
  if (event.kind === 'turn.ended') {
    if (event.error) page.remarks.push(event.error);
    position.ended = event.exitCode ?? (event.outcome === 'done' ? 0 : 1);
  }
  // A quick turn can end before the runtime's receipt is stored, so either may come last.
  if (position.accepted) page.exitCode = position.ended;
}

function queuedAt(journal: Journal, sessionId: string, inputId: number): number {
  const queued = journal.read({ sessionId, kinds: ['input.queued'], newestFirst: true, limit: 1000 });
  const entry = queued.find(({ event }) => 'inputId' in event && event.inputId === inputId);
  if (!entry) throw new HeroError('not_found', `Session \`${sessionId}\` has no recent input ${inputId}.`);
  return entry.seq;
}

/** What `read` gives as soon as it gives anything; nothing after `timeoutMs`. */
async function firstFound(journal: Journal, read: () => Entry[], timeoutMs: number): Promise<Entry[]> {
  const deadline = performance.now() + timeoutMs;
  let entries = read();
  while (entries.length === 0 && performance.now() < deadline) {
    await journal.changed(deadline - performance.now());
    entries = read();
  }
  return entries;
}
