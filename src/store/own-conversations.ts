// The agents' conversations that Hero's sessions have been in. They outlast the sessions, as their transcripts do.
import type { Store } from './store.js';

export function noteOwnConversation({ cursors }: Store, id: string): void {
  if (!cursors.get(nameOf(id))) cursors.set(nameOf(id), true);
}

export function isOwnConversation({ cursors }: Store, id: string): boolean {
  return cursors.get(nameOf(id)) === true;
}

function nameOf(id: string): string {
  return `own-conversation:${id}`;
}
