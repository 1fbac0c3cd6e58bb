// `hero send --wait`.

import { z } from 'zod';
import {
  type Conversation,
  type ConversationEvent,
  fold,
  type LinkedEntry,
  saidIn,
} from '../api/conversation.js';
import { requestInWords } from '../api/describe.js';
import type { Cursor, Reply } from '../api/engine.js';
import { heroPaths } from '../config/paths.js';
import { HeroError } from '../domain/errors.js';
import { withoutControls } from '../domain/text.js';
import { connectEngine } from '../front-ends/control/client.js';

const WAIT_MS = 20_000;
/** A program that got the input runs on, so its answer counts as given once it is quiet for this long. */
const QUIET_MS = 1000;

/** The reply to `send`. `shown`: the draft at that time. */
const queuedInput = z.object({
  session: z.string(),
  input: z.number(),
  cursor: z.number('is missing. The daemon is older than this command: restart it'),
  shown: z.string().optional(),
});
const waitsForMachine = z.object({ waitsFor: z.string() });

/** Prints what an input brings about, as it happens or as one JSON object at the end. Returns the exit code. */
export async function waitFor({ text, data }: Reply, asJson: boolean): Promise<number> {
  if (waitsForMachine.safeParse(data).success) throw new HeroError('unavailable', text);
  const { shown = '', cursor: after, ...queued } = queuedInput.parse(data);
  const engine = connectEngine(heroPaths(process.env).controlSocket);
  const [session] = await engine.read('sessions', { id: queued.session });
  const watch = new InputWatch(queued.session, queued.input, session?.inputKind === 'commands');
  const unrepeated = shown.split('\n').slice(0, -1);
  let output = '';
  function print(text: string): void {
    const fresh = withoutShown(text, unrepeated);
    if (asJson) output += fresh;
    else process.stdout.write(withoutControls(fresh));
  }

  let cursor: Cursor = { sessionId: queued.session, after };
  while (watch.exitCode === undefined) {
    const waitMs = watch.wentToProgram ? QUIET_MS : WAIT_MS;
    const { entries, next } = await engine.follow({ ...cursor, waitMs });
    cursor = next;
    if (entries.length === 0 && watch.wentToProgram) {
      print((await engine.read('draft', { id: queued.session }))?.text.concat('\n') ?? '');
      break;
    }
    for (const entry of entries) if (watch.exitCode === undefined) print(watch.take(entry));
  }
  const { exitCode = 0 } = watch;
  if (asJson) console.log(JSON.stringify({ ...queued, output, exitCode }, null, 2));
  return exitCode;
}

/** Follows one input through its session's conversation. */
class InputWatch {
  exitCode?: number;
  wentToProgram = false;
  private readonly conversation: Conversation = {};
  private accepted = false;
  private ended?: number;

  constructor(
    private readonly sessionId: string,
    private readonly inputId: number,
    private readonly isShell: boolean,
  ) {}

  /** Returns what was said in answer to the input. */
  take(entry: LinkedEntry): string {
    const { event } = entry;
    // `input.accepted` names no program for a command that has just started, so joining a shell's turn counts too.
    if (event.kind === 'input.joined' && event.inputId === this.inputId) this.wentToProgram = this.isShell;
    const said = fold(this.conversation, entry).map((event) => this.onEvent(event));
    // A quick turn can end before the runtime's receipt is stored, so either may come last.
    if (this.accepted) this.exitCode = this.ended;
    return said.join('');
  }

  private onEvent(event: ConversationEvent): string {
    const remark = (text: string): void => console.error(withoutControls(text));
    if ('inputId' in event && event.inputId === this.inputId) {
      if (event.kind === 'input.refused' || event.kind === 'input.uncertain')
        throw new HeroError('unavailable', event.why);
      if (event.kind === 'input.held' && event.why === 'paused') remark('The session is paused. Waiting.');
      if (event.kind === 'input.accepted')
        Object.assign(this, { accepted: true, wentToProgram: this.wentToProgram || !!event.program });
    }
    if (event.kind === 'session.state' && event.to === 'error')
      throw new HeroError('unavailable', event.reason ?? '');
    if (event.kind === 'request.opened') {
      const how =
        event.request.type === 'proposal'
          ? `confirm ${this.sessionId} ${event.requestId}`
          : `attach ${this.sessionId}`;
      remark(`Waiting for ${requestInWords(event.request)}. Answer it with \`hero ${how}\`.`);
    }
    if (event.kind === 'turn.ended') {
      // An agent drops what it has yet to read when its turn is cut short.
      const isOwn = event.turn?.inputs.includes(this.inputId) || (this.accepted && event.outcome !== 'done');
      if (isOwn && event.error) remark(event.error);
      if (isOwn) this.ended ??= event.exitCode ?? (event.outcome === 'done' ? 0 : 1);
    }
    if (event.kind === 'session.state' && event.to === 'closed' && this.accepted) this.ended ??= 1;
    if (event.kind === 'notice' && this.conversation.lastSent === this.inputId) remark(event.text);
    if (!this.conversation.turn?.inputs.includes(this.inputId)) return '';
    if (event.kind === 'output.skipped') remark(`${event.bytes} bytes of output were skipped.`);
    return saidIn(event);
  }
}

/** A running program's unfinished lines are committed when it gets input. Those in `shown` were there before. */
function withoutShown(output: string, shown: string[]): string {
  let rest = output;
  while (shown.length > 0 && rest !== '') {
    const line = `${shown.shift()}\n`;
    if (rest.startsWith(line)) rest = rest.slice(line.length);
    else shown.length = 0;
  }
  return rest;
}
