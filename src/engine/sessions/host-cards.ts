// The card that asks whether a session may reach a host.

import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { Settings } from '../../config/settings.js';
import { HERO, LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { Proposal } from '../../domain/request.js';
import { takesInput } from '../../domain/session.js';
import { isPush } from '../../host/sandbox/denials.js';
import { isGrantable, leadsHere, MOST_WAITING } from '../../host/sandbox/network/hosts.js';
import type { StoredRequest } from '../store.js';
import type { SessionRecord } from './record.js';
import { openRequest } from './requests.js';

/** The owner of these requests. */
export const HOST_CARD = 'host';

const ALWAYS = 'Always';

const FETCHES = /\b(fetch|pull|clone|ls-remote|submodule|curl|install)\b/;

const dataSchema = z.object({ host: z.string(), retry: z.boolean() });

export function hostCards({ store, id }: Pick<SessionRecord, 'store' | 'id'>): StoredRequest[] {
  return store.requests.pending(id).filter(({ owner }) => owner === HOST_CARD);
}

export function hostOf({ data }: StoredRequest): string {
  return dataSchema.parse(data).host;
}

/** Whether anyone is there to ask. A session that answers someone else's message gets only what is listed. */
export function mayAskForHosts({ session }: SessionRecord): boolean {
  return !session.bridgeWithheld && !session.endedAt;
}

/** Opens a card, unless the host has one or an answer. `waits`: the connection is held, and has not failed. */
export function askForHost(record: SessionRecord, host: string, waits = false): void {
  const { grantedHosts = [], deniedHosts = [], traceId } = record.bookkeeping;
  const open = hostCards(record).map(hostOf);
  if ([...open, ...grantedHosts, ...deniedHosts].includes(host) || !isGrantable(host)) return;
  if (!mayAskForHosts(record) || isPushingTo(record, host)) return;
  if (open.length >= MOST_WAITING) {
    record.updateBookkeeping({ deniedHosts: [...deniedHosts, host] });
    const text = `The sandbox blocked \`${host}\`, because ${MOST_WAITING} other hosts' cards are open. Answer those first.`;
    record.notify('warning', text, { key: 'too many hosts' });
    return;
  }

  const what = waits
    ? `A command wants to reach \`${host}\`, and waits for your answer.`
    : `The sandbox kept a command from reaching \`${host}\`. If you allow it, the agent restarts after its turn, and tries again.`;
  const request: Proposal = {
    type: 'proposal',
    title: `Reach ${host}`,
    text: `${what} The session could send that host whatever it can read.\n"${ALWAYS}" lists it for \`${record.session.repo}\` in hero.toml, and takes an admin.`,
    choices: ['Allow for session', ALWAYS],
    adminChoices: [ALWAYS],
    decline: 'Deny',
  };
  const id = `${HOST_CARD}-${randomBytes(4).toString('hex')}`;
  openRequest(
    record,
    { id, owner: HOST_CARD, request, data: { host, retry: !waits } },
    { actor: HERO, traceId },
  );
}

/** A push has no login either, so it is refused with no card. Its own notice has the button that helps. */
export function isPushingTo(
  { store, id: sessionId, session, bookkeeping }: SessionRecord,
  host: string,
): boolean {
  const remoteHost = /^(?:\w+:\/\/)?(?:[^@/]*@)?([^:/]+)/.exec(bookkeeping.remote?.url ?? '')?.[1];
  if (remoteHost?.toLowerCase() !== host) return false;
  const kinds = [session.inputKind === 'commands' ? 'input.dispatched' : 'step'];
  const [last] = store.journal.read({ sessionId, kinds, newestFirst: true, limit: 1 });
  const typed = store.journal.queuedIn(last?.traceId)?.event.text ?? '';
  const command = last?.event.kind === 'step' ? last.event.title : typed;
  return isPush(command) && !FETCHES.test(command);
}

/** Stores what an answer means. Idempotent. */
export async function applyHostAnswer(
  record: SessionRecord,
  { data, answer, answeredBy, traceId }: StoredRequest,
  { files, fleet }: Settings,
): Promise<void> {
  const { host, retry } = dataSchema.parse(data);
  const isLocal = answer?.type === 'allow' && (await leadsHere(host));
  const { grantedHosts, deniedHosts, hostsToRetry } = record.bookkeeping;
  const withHost = (hosts: string[] = []): string[] => [...new Set([...hosts, host])];
  if (answer?.type !== 'allow' || isLocal) {
    record.updateBookkeeping({ deniedHosts: withHost(deniedHosts) });
    if (!isLocal) return;
    const text = `\`${host}\` leads to this machine or to a link-local address, which no card opens. To allow it, list the name and that address in \`allowed_domains\` in hero.toml.`;
    throw new HeroError('not_allowed', text);
  }

  record.updateBookkeeping({
    grantedHosts: withHost(grantedHosts),
    ...(retry && takesInput(record.session.state) && { hostsToRetry: withHost(hostsToRetry) }),
  });
  if (answer.choice !== ALWAYS) return;
  const { repo } = record.session;
  if (fleet.hasJoined && answeredBy?.actor.id !== LOCAL_USER)
    throw new HeroError(
      'not_allowed',
      `\`${host}\` is open for this session only: a hub cannot change a machine's hero.toml. Add it to \`allowed_domains\` there.`,
    );
  const { addAllowedDomains } = await import('../../config/toml-writer.js');
  await addAllowedDomains(files, [host], repo);
  const text = `Added \`${host}\` to \`allowed_domains\` of \`${repo}\`.`;
  record.notify('info', text, { key: `listed ${host}`, cause: { actor: HERO, traceId } });
}
