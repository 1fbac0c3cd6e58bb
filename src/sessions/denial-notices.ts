import type { RuntimeEvent } from '../runtimes/runtime.js';
import { type Denial, denialsIn, hostDenial } from '../sandbox/denials.js';
import { refusedHosts } from '../sandbox/refusals.js';
import type { Walls } from '../sandbox/walls.js';
import type { SessionRecord } from './record.js';
import { rememberOfWalls, wallsMemoryOf } from './walls-memory.js';

/** Explains, once each, the walls that these stored events ran into. `dir` is the session's private folder. */
export async function explainDenials(
  record: SessionRecord,
  walls: Walls,
  dir: string,
  events: RuntimeEvent[],
): Promise<void> {
  const { session } = record;
  const denials = events.flatMap((event) => denialsIn(complaintIn(event), walls, session));
  if (denials.length === 0 && !events.some(({ kind }) => kind === 'turn.ended')) return;

  // The proxy names the host, which says more than any error text.
  const hosts = (await refusedHosts(dir)).map((host) => hostDenial(host, session));
  const others = denials.filter(({ key }) => key !== 'network' || hosts.length === 0);
  for (const denial of [...hosts, ...others]) tellOnce(record, denial);
}

function tellOnce(record: SessionRecord, { key, text }: Denial): void {
  const { explained } = wallsMemoryOf(record);
  if (explained.includes(key)) return;
  record.store.transaction(() => {
    rememberOfWalls(record, { explained: [...explained, key] });
    record.tell('info', text);
  });
}

function complaintIn(event: RuntimeEvent): string {
  if (event.kind === 'output') return event.text;
  return event.kind === 'step' && event.status === 'failed' ? (event.output ?? '') : '';
}
