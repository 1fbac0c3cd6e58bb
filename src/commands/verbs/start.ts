import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { PROFILES, type Session } from '../../domain/session.js';
import { mayUseProfile } from '../../policy/roles.js';
import { repoOfChannel } from '../../store/channels.js';
import { planWorktree } from '../../workspace/worktree.js';
import { findRepo, runtimeNamed } from '../choices.js';
import { type Context, globalCommand } from '../command.js';
import { sessionData } from '../describe.js';
import type { Reply } from '../gateway.js';
import { inputText, modelName } from '../new-input.js';
import { openSession } from '../opening.js';
import { placementOf } from '../placement.js';
import { planSession } from '../plan-session.js';

const SHARED_CHECKOUT = '\nAnother live session works in the same checkout. `--worktree` gives each its own.';

export const start = globalCommand({
  name: 'start',
  summary: 'Start a session',
  access: 'member',
  queuesText: true,
  words: ['[runtime]', '[repo]', '[prompt...]'],
  flags: {
    profile: { value: 'P', help: PROFILES.join(', ') },
    model: { value: 'M', help: "the agent's model" },
    worktree: { help: 'work in a git worktree and on a branch of its own' },
  },
  input: z.object({
    runtime: z.string().toLowerCase().optional(),
    repo: z.string().optional(),
    profile: z
      .string()
      .toLowerCase()
      .pipe(z.enum(PROFILES, `must be one of ${PROFILES.join(', ')}`))
      .optional(),
    model: modelName.optional(),
    worktree: z.boolean().optional(),
    prompt: inputText.optional(),
    /** Where the command line was run. */
    folder: z.string().optional(),
    /** The caller is about to open its terminal, and wants a thread beside it. */
    attach: z.boolean().optional(),
  }),
  async run(context, input) {
    const { store, caller } = context;
    const earlier = store.sessions.byTrail(caller.trail);
    if (earlier) return started(context, earlier);

    if (input.runtime) runtimeNamed(context, input.runtime);
    const { repos } = context.settings();
    const repo = await findRepo(
      repos,
      input.repo ?? repoOfChannel(store, repos, caller.channel)?.name,
      input.folder,
    );
    const runtime = runtimeNamed(context, input.runtime ?? repo.runtime);
    const profile = input.profile ?? repo.profile;
    if (!mayUseProfile(context.role, profile, repo.profile)) {
      throw new HeroError(
        'not_allowed',
        `Only an admin may use the \`${profile}\` profile in \`${repo.name}\`.`,
      );
    }
    if (input.model && runtime.reads === 'commands') {
      throw new HeroError('invalid_input', `A ${runtime.name} has no model. Leave out \`--model\`.`);
    }
    const plan = await planSession(context, { runtime, repo, profile, cwd: repo.path, model: input.model });

    const session = await openSession(
      context,
      {
        ...plan,
        worktree: (input.worktree ?? repo.worktree) ? await planWorktree(repo.path) : undefined,
        ...placementOf(context, repo, input.attach),
      },
      input.prompt,
    );
    return started(context, session);
  },
});

function started({ store, caller }: Context, session: Session): Reply {
  const { id, runtime, repo, channel } = session;
  const next = channel
    ? `Reply in its ${caller.channel ? '' : 'Slack '}thread.`
    : `Next: \`hero send ${id} <text> --wait\`, or \`hero attach ${id}\`.`;
  const branch = session.worktree ? `, on its own branch \`${session.branch}\`` : '';
  // A thread has this warning on its card.
  const shared = session.sharesCheckout && !caller.channel ? SHARED_CHECKOUT : '';
  return {
    text: `Started \`${id}\`: ${runtime} in ${repo}${branch}. ${next}${shared}`,
    data: { ...sessionData(session), input: store.inputs.idOfTrail(caller.trail) },
  };
}
