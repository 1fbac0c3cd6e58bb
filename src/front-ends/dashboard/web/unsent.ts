// The one home of what was typed and not sent. It outlasts a change of tab or page, and a reload.

import { SharedValue, useShared } from './shared-value.js';

const PREFIX = 'hero-unsent ';

interface Options {
  /** It is never written to the browser's storage: it may be a password, or is no JSON. */
  inMemory?: boolean;
}

const values = new Map<string, SharedValue<unknown>>();

/** `name` says whose it is, and is used with one type only. Setting `undefined` forgets it. */
export function unsent<Value>(name: string, { inMemory }: Options = {}): SharedValue<Value | undefined> {
  let shared = values.get(name);
  if (!shared) {
    const stored = inMemory ? null : sessionStorage.getItem(PREFIX + name);
    shared = new SharedValue<unknown>(stored === null ? undefined : JSON.parse(stored));
    if (!inMemory) shared.subscribe((value) => store(PREFIX + name, value));
    values.set(name, shared);
  }
  return shared as SharedValue<Value | undefined>;
}

export function useUnsent<Value>(
  name: string,
  initial: Value,
  options?: Options,
): [value: Value, set: (value: Value | undefined) => void] {
  const shared = unsent<Value>(name, options);
  return [useShared(shared) ?? initial, (value) => shared.set(value)];
}

export function forgetAllUnsent(): void {
  values.clear();
  sessionStorage.clear();
}

function store(item: string, value: unknown): void {
  // First, so that a reload never brings an older form of it back.
  sessionStorage.removeItem(item);
  try {
    if (value !== undefined) sessionStorage.setItem(item, JSON.stringify(value));
  } catch {
    // The storage is full. The value is still in memory.
  }
}
