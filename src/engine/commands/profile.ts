import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import type { RepoChoice } from '../../domain/machine.js';
import { descendantsOf, isWider, PROFILES, type Profile, type Session } from '../../domain/session.js';
import { listed } from '../../domain/text.js';
import { assertSandbox } from '../../host/sandbox/check.js';
import { sessionEnvironment } from '../../policy/environment.js';
import { mayUseProfile, refusalToHub, roleOf } from '../../policy/roles.js';
import { switchProfile } from '../sessions/transitions.js';
import type { Context } from './command.js';
import { assertNotPaused, confirmation, type SessionContext, sessionVerb } from './command.js';

export const profileName = z
  .string()
  .toLowerCase()
  .pipe(z.enum(PROFILES, `must be one of ${PROFILES.join(', ')}`));

export const profile = sessionVerb({
  name: 'profile',
  summary: 'Show the profile, or switch it and keep the conversation',
  access: 'owner',
  needsProgram: true,
  words: ['[name]'],
  input: z.object({ name: profileName.optional() }),
  async run(context, { name }) {
    const { sessions, session, caller, settings } = context;
    if (name && name !== 'host') await assertSandbox(sessionEnvironment(settings()));
    const worker = sessions.worker(session.id);
    const { session: now, bookkeeping } = worker.record;
    const current = bookkeeping.nextProfile ?? now.profile;
    if (!name || name === current) {
      const text = `This session has the \`${current}\` profile. \`!profile <name>\` switches among ${listed([...PROFILES])}.`;
      return { text, data: { profile: current } };
    }

    const refusal = refusalOf(context, now, name);
    if (refusal) throw new HeroError('not_allowed', refusal);
    assertNotPaused(now);
    void worker.apply((record) =>
      switchProfile(record, name, { actor: caller.actor, traceId: caller.traceId }),
    );
    return confirmation(context, `Switching \`${session.id}\` to \`${name}\`.`, { profile: name });
  },
});

function refusalOf(
  { store, settings }: SessionContext,
  session: Session,
  wanted: Profile,
): string | undefined {
  const beyondHub = refusalToHub(settings(), { ...session, profile: wanted });
  if (beyondHub) return beyondHub;
  const repo = settings().repos.find(({ name }) => name === session.repo);
  // The owner's role counts, as at each launch: it is the owner who goes on using the session.
  if (repo && !mayUseProfile(roleOf(session.owner, settings()), wanted, repo.profile))
    return `Only an admin's session may have the \`${wanted}\` profile in \`${repo.name}\`.`;
  if (session.bridgeWithheld)
    return "This session answers someone else's message, so its profile cannot change.";
  if (session.worktree?.fromFork && wanted === 'host')
    return "This session runs a fork's code, so it needs the sandbox.";

  const parent = session.parentId && store.sessions.get(session.parentId);
  if (parent && isWider(wanted, parent.profile))
    return `A worker is never wider than its parent. Switch \`${parent.id}\` first.`;
  const wider = descendantsOf(session.id, store.sessions.current()).filter(
    (each) => !each.endedAt && isWider(each.profile, wanted),
  );
  if (wider.length > 0)
    return `A worker is never wider than its parent. Switch or end ${listed(wider.map(({ id }) => id))} first.`;
  return undefined;
}

/** For a new session. */
export function assertMayUseProfile({ role }: Context, wanted: Profile, repo: RepoChoice): void {
  if (!mayUseProfile(role, wanted, repo.profile))
    throw new HeroError(
      'not_allowed',
      `Only an admin may use the \`${wanted}\` profile in \`${repo.name}\`.`,
    );
}
