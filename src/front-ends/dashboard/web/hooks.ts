import { useEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../../domain/errors.js';
import { api, Unreachable } from './api.js';
import { type Following, follow } from './updates.js';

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

export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const unanswered = useRef<{ subject?: string; key: string }>();
  return {
    ...state,
    /** `key` stays the same when the same `subject` is tried again after no answer came, so it takes effect once. */
    async attempt(work: (key: string) => Promise<unknown>, subject?: string): Promise<void> {
      const last = unanswered.current;
      const key = last && last.subject === subject ? last.key : crypto.randomUUID();
      unanswered.current = undefined;
      setState({ busy: true });
      try {
        await work(key);
        setState({ busy: false });
      } catch (error) {
        if (error instanceof Unreachable) unanswered.current = { subject, key };
        setState({ busy: false, error: messageOf(error) });
      }
    },
  };
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Hero`;
  }, [title]);
}
