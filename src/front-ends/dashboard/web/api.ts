import { SharedValue } from './shared-value.js';

export interface Reply<Data = unknown> {
  text: string;
  block?: string;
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

/** A GET, or with a body a POST. A refusal is thrown, with the server's words. */
export async function api<Result>(path: string, body?: object): Promise<Result> {
  const post = {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(body),
  };
  let response: Response;
  let result: Result & { error?: { message: string } };
  try {
    response = await fetch(apiUrl(path), body && post);
    result = await response.json();
  } catch {
    throw new Unreachable();
  }
  if (response.status === 401) connection.set('signed-out');
  if (!response.ok) throw new Error(result.error?.message);
  return result;
}

export function run<Data>(verb: string, input: object = {}, key?: string): Promise<Reply<Data>> {
  return api(`commands/${verb}`, { input, key });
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
  return new WebSocket(`ws://${location.host}${apiUrl(path)}`);
}
