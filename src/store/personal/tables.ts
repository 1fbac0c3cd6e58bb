import type { Store } from '../store.js';
import { Codes } from './codes.js';
import { Deliveries, OUTSTANDING } from './deliveries.js';
import { SeenMessages } from './messages.js';
import { PersonalOutbox } from './outbox.js';
import { PersonalThreads } from './threads.js';

export type PersonalTables = ReturnType<typeof personalTables>;

export function personalTables(store: Store) {
  return {
    deliveries: new Deliveries(store),
    messages: new SeenMessages(store.sql),
    threads: new PersonalThreads(store),
    outbox: new PersonalOutbox(store.sql),
    codes: new Codes(store.sql),
  };
}

/** Gives up all that has yet to be answered or sent. */
export function dropOutstanding({ deliveries, outbox }: PersonalTables, why: string): void {
  for (const { trail } of deliveries.inStatus(...OUTSTANDING)) deliveries.settle(trail, 'failed', why);
  for (const { id } of outbox.all()) outbox.remove(id);
}
