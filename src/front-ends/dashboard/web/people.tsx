// People by name, wherever a page has a member id.

import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { type Actor, isMemberId } from '../../../domain/actor.js';
import type { Names } from '../views.js';
import { api, withQuery } from './api.js';
import { SharedValue, useShared } from './shared-value.js';

const HOW: Partial<Record<Actor['via'], string>> = {
  slack: ' in Slack',
  schedule: ', on a schedule',
  watch: ', on an alert',
};
const IDS_AT_ONCE = 100;
/** Hero may learn a name later. */
const ASK_AGAIN_MS = 60_000;

const names = new SharedValue<Names>({});
const askedAt = new Map<string, number>();
const wanted: string[] = [];

/** The ids that one rendering of a page needs go in one request. */
function lookUp(id: string): void {
  if (!isMemberId(id) || names.value[id] || Date.now() - (askedAt.get(id) ?? 0) < ASK_AGAIN_MS) return;
  askedAt.set(id, Date.now());
  if (wanted.push(id) === 1) setTimeout(fetchWanted);
}

async function fetchWanted(): Promise<void> {
  while (wanted.length > 0) {
    const ids = wanted.splice(0, IDS_AT_ONCE).join();
    const found = await api<Names>(withQuery('names', { ids })).catch(() => undefined);
    names.set({ ...names.value, ...found });
  }
}

/** The id, until the name is known. */
export function useName(id: string): string {
  const known = useShared(names);
  useEffect(() => lookUp(id));
  return (isMemberId(id) && known[id]) || id;
}

export function Person({ id }: { id: string }): VNode {
  return <bdi title={id}>{useName(id)}</bdi>;
}

export function ActorName({ actor: { via, id } }: { actor: Actor }): VNode {
  if (via === 'dashboard') return <>You</>;
  if (via === 'cli') return <>The command line</>;
  if (via === 'terminal') return <>The terminal</>;
  if (via === 'hero') return <>Hero</>;
  return (
    <>
      <Person id={id} />
      {HOW[via]}
    </>
  );
}
