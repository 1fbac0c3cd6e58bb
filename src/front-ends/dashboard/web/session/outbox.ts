// What the user has sent to a session, until Hero has answered. Messages leave one at a time and in order, and each
// keeps its key, so that a second try takes effect once. One that fails holds up the rest until the user decides.

import type { SessionView } from '../../views.js';
import { api, isAboutState, isUncertain, RETRY_MS, Refusal, type Reply } from '../api.js';
import { SharedValue } from '../shared-value.js';
import { unsent } from '../unsent.js';

/** Most messages are answered sooner, and showing those would only make the page jump. */
const SLOW_MS = 400;
const UPLOAD_MS = 30 * 60_000;
const ARRIVED = 'That had arrived after all, so it was not sent twice. Send it once more to repeat it.';

export interface Message {
  key: string;
  text: string;
  files: File[];
  /** `held`: the one before it was taken out, and it may have depended on that. */
  status: 'waiting' | 'sending' | 'unanswered' | 'refused' | 'held';
  failure?: unknown;
  isSlow?: boolean;
}

interface State {
  messages: Message[];
  /** The answer to the last message, or why it is back in the composer. */
  reply?: Reply;
  refusal?: unknown;
}

export class Outbox {
  readonly state = new SharedValue<State>({ messages: [] });
  /** What the composer holds. */
  readonly text: SharedValue<string | undefined>;
  readonly files: SharedValue<File[] | undefined>;
  /** Counts what the user has sent or answered. The conversation then goes to its end. */
  readonly sendCount = new SharedValue(0);
  /** The text of one that the user saw fail, and that turned out to have arrived. */
  private arrived?: { text: string; at: number };
  private readonly id: string;

  constructor({ id, reads }: SessionView) {
    this.id = id;
    this.text = unsent(`message ${id}`, { inMemory: reads === 'commands' });
    this.files = unsent(`files ${id}`, { inMemory: true });
  }

  send(text: string, files: File[] = []): void {
    const { messages } = this.state.value;
    const [first] = messages;
    const hadArrived =
      text === this.arrived?.text && Date.now() - this.arrived.at < RETRY_MS && files.length === 0;
    this.arrived = undefined;
    this.sendCount.set(this.sendCount.value + 1);
    this.state.set({ messages, reply: hadArrived ? { text: ARRIVED, data: {} } : undefined });
    if (hadArrived) return;

    // Typing it again, with nothing in between, is another way to ask for a second try.
    if (messages.length === 1 && first?.status === 'unanswered' && first.text === text && files.length === 0)
      this.retry();
    else this.setMessages([...messages, { key: crypto.randomUUID(), text, files, status: 'waiting' }]);
  }

  retry(): void {
    const [first] = this.state.value.messages;
    if (!first) return;
    const key = first.status === 'refused' ? crypto.randomUUID() : first.key;
    this.change(first.key, { key, status: 'waiting', failure: undefined });
  }

  discard({ key }: Message): void {
    const { messages } = this.state.value;
    const next = messages[messages.findIndex((each) => each.key === key) + 1];
    const rest = messages.filter((each) => each.key !== key);
    this.setMessages(rest.map((each) => (each === next ? { ...each, status: 'held' } : each)));
  }

  /** Moves it back to the composer. */
  edit(message: Message): void {
    this.text.set([message.text, this.text.value].filter(Boolean).join('\n'));
    this.files.set([...message.files, ...(this.files.value ?? [])]);
    this.discard(message);
  }

  /** The conversation shows these keys, so their messages did arrive. */
  confirm(keys: Set<string>): void {
    const [first, ...rest] = this.state.value.messages;
    if (first?.status !== 'unanswered' || !keys.has(first.key)) return;
    this.arrived = { text: first.text, at: Date.now() };
    this.setMessages(rest);
  }

  dismiss(): void {
    this.state.set({ messages: this.state.value.messages });
  }

  /** Drops the remarks that were about the session's last state. What the user asked to see stays. */
  sessionChanged({ isOffline }: SessionView): void {
    const { messages, reply, refusal } = this.state.value;
    const isRemark = reply && !(reply.data ?? reply.block ?? reply.file) && !reply.text.includes('\n');
    const isAboutMachine = !isOffline && reply?.data instanceof Object && 'waitsFor' in reply.data;
    if (isRemark || isAboutMachine || isAboutState(refusal)) this.dismiss();
    for (const { key, failure } of messages)
      if (isAboutState(failure)) this.change(key, { failure: undefined });
  }

  private change(key: string, changes: Partial<Message>): void {
    this.setMessages(
      this.state.value.messages.map((each) => (each.key === key ? { ...each, ...changes } : each)),
    );
  }

  private setMessages(messages: Message[]): void {
    this.state.set({ ...this.state.value, messages });
    const [first] = messages;
    if (first?.status === 'waiting') void this.deliver(first);
  }

  private async deliver(message: Message): Promise<void> {
    const { key, text } = message;
    this.change(key, { status: 'sending' });
    const slow = setTimeout(() => this.change(key, { isSlow: true }), SLOW_MS);
    try {
      const files = await Promise.all(message.files.map(encoded));
      const timeoutMs = files.length > 0 ? UPLOAD_MS : undefined;
      const reply = await api<Reply>(`sessions/${this.id}/say`, { text, files, key }, timeoutMs);
      if (reply.text || reply.block || reply.file) this.state.set({ ...this.state.value, reply });
      this.setMessages(this.state.value.messages.slice(1));
    } catch (failure) {
      const isAlone = this.state.value.messages.length === 1 && !this.text.value && !this.files.value?.length;
      if (isUncertain(failure)) this.change(key, { status: 'unanswered', failure });
      else if (!isAlone) this.change(key, { status: 'refused', failure });
      else {
        this.edit(message);
        this.state.set({ messages: [], refusal: failure });
      }
    } finally {
      clearTimeout(slow);
    }
  }
}

function encoded(file: File): Promise<{ name: string; base64: string }> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, base64: `${reader.result}`.split('base64,')[1] ?? '' });
    reader.onerror = () =>
      reject(new Refusal('invalid_input', `\`${file.name}\` cannot be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}

const outboxes = new Map<string, Outbox>();

export function outboxOf(session: SessionView): Outbox {
  const outbox = outboxes.get(session.id) ?? new Outbox(session);
  outboxes.set(session.id, outbox);
  return outbox;
}

// Messages that wait are in memory only, since one may be a password.
addEventListener('beforeunload', (event) => {
  if ([...outboxes.values()].some(({ state }) => state.value.messages.length > 0)) event.preventDefault();
});
