import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that several components show. */
export class SharedValue<Value> {
  private readonly listeners = new Set<(value: Value) => void>();

  constructor(public value: Value) {}

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }

  subscribe(listener: (value: Value) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useShared<Value>(shared: SharedValue<Value>): Value {
  const [, show] = useState(shared.value);
  useLayoutEffect(() => {
    show(shared.value);
    return shared.subscribe(show);
  }, [shared]);
  return shared.value;
}
