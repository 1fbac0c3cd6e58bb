import { setTimeout as delay } from 'node:timers/promises';
import { AuthorizationError, type NatsConnection, nkeys } from '@nats-io/transport-node';
import writeFileAtomic from 'write-file-atomic';
import { z } from 'zod';
import { prepareHome } from '../../config/paths.js';
import type { Settings } from '../../config/settings.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { dial } from '../link.js';
import { OWN_VERSION } from '../protocol.js';
import { joinSubject, readTicket, type Ticket } from '../ticket.js';
import { assertMayJoin, type Membership, membershipFile, readMembership } from './membership.js';

const ANSWER_MS = 20_000;
const MOST_REFUSALS = 5;
const RETRY_MS = 400;

const answerSchema = z.union([z.object({ name: z.string() }), z.object({ error: z.string() })]);

/** nats-server 2.9.10 refuses whoever is logging in while it reloads, which it does for each ticket and each join. */
export async function dialWithTicket(ticket: Ticket): Promise<NatsConnection> {
  for (let refusals = 1; ; refusals++) {
    try {
      return await dial(ticket, ticket.user);
    } catch (error) {
      if (!(error instanceof AuthorizationError) || refusals === MOST_REFUSALS) throw error;
      await delay(RETRY_MS);
    }
  }
}

/** Swaps a ticket for a key of this machine's own. */
export async function joinHub(typed: string, settings: Settings): Promise<Membership> {
  const { paths } = settings;
  const ticket = readTicket(typed);
  assertMayJoin(settings);
  const earlier = await readMembership(paths);
  if (earlier)
    throw new HeroError(
      'wrong_state',
      `This machine has joined a hub already, as \`${earlier.name}\`. Run \`hero leave\` first.`,
    );
  await prepareHome(paths);

  const { servers, certificate, user } = ticket;
  const key = nkeys.createUser();
  const request = JSON.stringify({ ...OWN_VERSION, publicKey: key.getPublicKey() });
  const answer = await dialWithTicket(ticket)
    .then((hub) => hub.request(joinSubject(user), request, { timeout: ANSWER_MS }).finally(() => hub.close()))
    .then((message) => answerSchema.parse(message.json()))
    .catch((error: unknown) => {
      if (error instanceof AuthorizationError)
        return {
          error:
            'The hub does not know this ticket: it has expired, or was replaced. Get a new one there, with `hero fleet ticket <name>`.',
        };
      throw new HeroError(
        'unavailable',
        `Could not reach the hub at ${servers.join(' or ')}: ${messageOf(error)}. Check that it runs, and that this machine can reach that port. \`hero fleet ticket <name> --address host:port\` names another address.`,
      );
    });
  if ('error' in answer) throw new HeroError('not_allowed', answer.error);

  const membership = {
    name: answer.name,
    servers,
    certificate,
    seed: Buffer.from(key.getSeed()).toString(),
    joinedAt: Date.now(),
  };
  await writeFileAtomic(membershipFile(paths), JSON.stringify(membership, null, 2), { mode: 0o600 });
  return membership;
}
