import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { messageOf } from '../../../domain/errors.js';
import type { Waiting } from '../views.js';
import { api, connection, isAboutState, Unreachable } from './api.js';
import { SharedValue, useShared } from './shared-value.js';
import { type Following, follow } from './updates.js';

/** A card may appear where the last one stood. The second half of a double tap must not answer it. */
const ARMING_MS = 600;

interface Loaded<Data> {
  data?: Data;
  error?: string;
}

/** What the API has at `path`, kept current if `following` is given. The old data stays while new data loads. */
export function useData<Data>(path: string, following?: Following): Loaded<Data> {
  const [loaded, setLoaded] = useState<Loaded<Data>>({});
  useEffect(() => {
    let current = true;
    async function load(): Promise<void> {
      try {
        const data = await api<Data>(path);
        if (current) setLoaded({ data });
      } catch (error) {
        const keep = error instanceof Unreachable && following;
        if (current) setLoaded((old) => (keep ? old : { error: messageOf(error) }));
      }
    }
    const stop = following ? follow(load, following) : void load();
    return () => {
      current = false;
      stop?.();
    };
  }, [path, following?.restMs]);
  return loaded;
}

/** Something that a button does. Its error goes with its cause: when Hero is back, or when `situation` changes. */
export function useAction(situation?: string) {
  const [{ busy, failure }, setState] = useState<{ busy: boolean; failure?: unknown }>({ busy: false });
  const forget = (isPast: (failure: unknown) => boolean): void =>
    setState((old) => (isPast(old.failure) ? { busy: old.busy } : old));
  useEffect(() => forget(isAboutState), [situation]);
  useEffect(
    () => connection.subscribe((now) => now === 'live' && forget((old) => old instanceof Unreachable)),
    [],
  );
  return {
    busy,
    error: failure === undefined ? undefined : messageOf(failure),
    async attempt(work: () => Promise<unknown>): Promise<void> {
      setState({ busy: true });
      try {
        await work();
        setState({ busy: false });
      } catch (failure) {
        setState({ busy: false, failure });
      }
    },
  };
}

/** False for a moment after a list of cards has changed, since another card may then stand under the finger. */
export function useArmed(cards: string[]): boolean {
  const list = cards.join(' ');
  const [armedFor, arm] = useState<string>();
  useLayoutEffect(() => {
    arm(undefined);
    const timer = setTimeout(() => arm(list), ARMING_MS);
    return () => clearTimeout(timer);
  }, [list]);
  return armedFor === list;
}

/** The top bar keeps it current. */
export const waiting = new SharedValue<Waiting>({ sessions: 0, replies: 0 });

/** The tab's title, after the count of all that waits for a person. */
export function useTitle(title: string): void {
  const { sessions, replies } = useShared(waiting);
  const total = sessions + replies;
  useEffect(() => {
    document.title = `${total > 0 ? `(${total}) ` : ''}${title} · Hero`;
  }, [title, total]);
}
