import { z } from 'zod';
import type { RepoSettings, Settings } from '../../config/settings.js';
import { HeroError } from '../../domain/errors.js';
import type { Delivery } from '../../domain/personal.js';
import { fenceUntrusted } from '../../policy/untrusted.js';
import type { Runtime } from '../../runtimes/runtime.js';
import type { NewSession } from '../../sessions/manager.js';
import { personalTables } from '../../store/personal/tables.js';
import { type Context, globalCommand } from '../command.js';
import { newInput } from '../new-input.js';
import { planSession } from '../plan-session.js';

const TASK = [
  'Someone wrote to me in Slack: theirs is the last message below. Write my reply to it.',
  'Your final message may reach them word for word, so give only the reply: short, in plain text, in their language.',
  'You may read this repo to get it right. Change nothing, and give away nothing that the question does not need.',
].join(' ');

/** The caller is the owner. The sender has no role here, and appears only in the audit entry and inside the fence. */
export const draftReply = globalCommand({
  name: 'draft-reply',
  summary: "Have a read-only agent write a reply to someone else's message",
  access: 'admin',
  via: ['personal'],
  hidden: true,
  input: z.object({ sender: z.string() }),
  async run(context) {
    const { store, sessions, caller } = context;
    const { deliveries, threads } = personalTables(store);
    const delivery = deliveries.get(caller.trail);
    if (delivery?.status !== 'waiting') throw new HeroError('not_found', 'No message waits for a reply.');

    const input = newInput(caller, 'prose', await promptFor(context, delivery), false);
    // After a crash in here, the trail finds what was done.
    const { id: sessionId } =
      store.sessions.byTrail(caller.trail) ??
      threads.sessionOf(delivery) ??
      sessions.create(await newSession(context), caller, input);
    threads.bind(sessionId, delivery);
    sessions.send(sessionId, input);
    deliveries.update(delivery.trail, { status: 'running', sessionId });
    return { text: '' };
  },
});

async function promptFor({ caller, store }: Context, { sender, text }: Delivery): Promise<string> {
  const messages = [...((await caller.readEarlier?.()) ?? []), { author: sender, text }];
  const redacted = messages.map(({ author, text }) => ({
    author: store.redact(author),
    text: store.redact(text),
  }));
  return `${TASK}\n\n${fenceUntrusted(redacted)}`;
}

async function newSession(context: Context): Promise<NewSession> {
  const repo = personalRepo(context.settings());
  const runtime = agentFor(context, repo);
  const plan = await planSession(context, { runtime, repo, profile: 'read-only', cwd: repo.path });
  return { ...plan, owner: context.caller.actor.id, bridgeWithheld: true };
}

/** With several repos none is picked, because other people get to hear what is in it. */
function personalRepo({ repos, personal }: Settings): RepoSettings {
  const repo = repos.length === 1 ? repos[0] : repos.find(({ name }) => name === personal?.repo);
  if (repo) return repo;
  throw new HeroError(
    'invalid_settings',
    'Set `repo` under `[personal]` to the repo that replies are drawn from.',
  );
}

function agentFor({ runtimes }: Context, repo: RepoSettings): Runtime {
  const agent = [runtimes.get(repo.runtime), ...runtimes.values()].find(
    (runtime) => runtime?.reads === 'prose',
  );
  if (agent) return agent;
  throw new HeroError('unsupported', 'Only an agent answers other people, and Hero has none.');
}
