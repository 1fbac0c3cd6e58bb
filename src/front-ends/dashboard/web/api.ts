import type { ErrorCode, ErrorData } from '../../../domain/errors.js';
import type { NoticeExtras } from '../../../domain/events.js';
import { SharedValue } from './shared-value.js';
import { unsent } from './unsent.js';

/** Longer than any verb takes. A phone that has changed networks never hears that its request is lost. */
const ANSWER_MS = 180_000;
/** For this long, the same command after no answer counts as a second try. */
export const RETRY_MS = 10 * 60_000;

/** The engine's `Reply`, whose file would bring Node's types into the browser's code. */
export interface Reply<Data = unknown> extends Pick<NoticeExtras, 'people'> {
  text: string;
  block?: string;
  list?: { title: string; url?: string; detail: string }[];
  data: Data;
  file?: { name: string; base64: string };
}

export const connection = new SharedValue<'connecting' | 'live' | 'lost' | 'signed-out'>('connecting');

// The other half of the cookie. Storage belongs to one origin, port included, so no other local server gets it.
const KEY_ITEM = 'hero-key';

const newKey = /^#key=(\w+)$/.exec(location.hash)?.[1];
if (newKey) {
  localStorage.setItem(KEY_ITEM, newKey);
  history.replaceState(null, '', location.pathname);
}

/** No answer came, so a command may or may not have taken effect. */
export class Unreachable extends Error {
  constructor() {
    super('Hero did not answer. Check that it is running, then try again.');
  }
}

export class Refusal extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** Whether a command that failed like this may have taken effect all the same. */
export function isUncertain(failure: unknown): boolean {
  return !(failure instanceof Refusal) || ['pending', 'internal', 'storage'].includes(failure.code);
}

/** Whether a failure was about the state of a session, and so says nothing once that has changed. */
export function isAboutState(failure: unknown): boolean {
  return failure instanceof Refusal && failure.code === 'wrong_state';
}

/** A GET, or with a body a POST. A refusal is thrown, with the server's words. */
export async function api<Result>(path: string, body?: object, timeoutMs = ANSWER_MS): Promise<Result> {
  const post = body && {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
  };
  const response = await fetch(apiUrl(path), { ...post, signal: AbortSignal.timeout(timeoutMs) }).catch(
    () => undefined,
  );
  if (response?.status === 413)
    throw new Refusal('limit_reached', 'The proxy in front of Hero takes nothing this large.');
  const result: (Result & { error?: ErrorData }) | undefined = await response?.json().catch(() => undefined);
  if (response?.ok && result) return result;
  // A proxy that cannot reach Hero answers with a page of its own.
  if (!result?.error?.code) throw new Unreachable();
  if (response?.status === 401) connection.set('signed-out');
  throw new Refusal(result.error.code, result.error.message);
}

/**
 * Runs a verb. Given again after no answer came, also after a reload, it has the same key and so takes effect once.
 * Another command to that session in between shows that the user has seen the outcome, and means a new one.
 */
export async function run<Data>(verb: string, input: object = {}): Promise<Reply<Data>> {
  const unanswered = unsent<{ digest: string; key: string; at: number }>(
    `command ${'session' in input ? input.session : verb}`,
  );
  // The command itself may hold a secret, so it is not stored.
  const bytes = await crypto.subtle.digest(
    'SHA-256',
    new TextEncoder().encode(JSON.stringify([verb, input])),
  );
  const digest = new Uint8Array(bytes).join();
  const last = unanswered.value;
  const key = last?.digest === digest && Date.now() - last.at < RETRY_MS ? last.key : crypto.randomUUID();
  unanswered.set({ digest, key, at: Date.now() });
  const forget = (): void => {
    if (unanswered.value?.key === key) unanswered.set(undefined);
  };
  try {
    const reply = await api<Reply<Data>>(`commands/${verb}`, { input, key });
    forget();
    return reply;
  } catch (failure) {
    if (!isUncertain(failure)) forget();
    throw failure;
  }
}

/** `path?name=value`, without the values that are empty. */
export function withQuery(path: string, values: Record<string, string | number | undefined>): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== '');
  const query = `${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}`;
  return query ? `${path}?${query}` : path;
}

export function apiUrl(path: string): string {
  return `/api/${path}${path.includes('?') ? '&' : '?'}key=${localStorage.getItem(KEY_ITEM) ?? ''}`;
}

export function openSocket(path: string): WebSocket {
  const url = `${location.origin.replace('http', 'ws')}/api/${path}`;
  return new WebSocket(url, localStorage.getItem(KEY_ITEM) ?? []);
}
