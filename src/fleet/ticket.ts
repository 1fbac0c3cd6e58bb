import { z } from 'zod';
import { HeroError } from '../domain/errors.js';
import { parseJson } from '../domain/json.js';

const PREFIX = 'heroticket_';

const ticketSchema = z.object({
  /** The hub's addresses, each as host:port. */
  servers: z.array(z.string()).min(1),
  /** As PEM. */
  certificate: z.string(),
  /** A login that can do nothing but ask to join. */
  user: z.string().regex(/^\w+$/),
  pass: z.string(),
});

export type Ticket = z.output<typeof ticketSchema>;

export const joinSubject = (user: string): string => `join.${user}`;

export function writeTicket(ticket: Ticket): string {
  return PREFIX + Buffer.from(JSON.stringify(ticket)).toString('base64url');
}

/** It may have been wrapped or quoted on its way. */
export function readTicket(typed: string): Ticket {
  const [, encoded = ''] = typed.replace(/[^\w-]/g, '').split(new RegExp(PREFIX, 'i'));
  const ticket = parseJson(ticketSchema, Buffer.from(encoded, 'base64url').toString());
  if (ticket) return ticket;
  throw new HeroError(
    'invalid_input',
    `That is not a whole ticket. Copy all that \`hero fleet ticket <name>\` printed on the hub, from "${PREFIX}" on.`,
  );
}
