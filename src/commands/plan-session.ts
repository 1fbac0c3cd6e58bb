import type { RepoSettings } from '../config/settings.js';
import type { Profile } from '../domain/session.js';
import { sessionEnvironment } from '../policy/environment.js';
import type { Runtime } from '../runtimes/runtime.js';
import { assertSandbox } from '../sandbox/check.js';
import type { NewSession } from '../sessions/manager.js';
import { assertInstalled } from '../sessions/program.js';
import { currentBranch } from '../workspace/git.js';
import type { Context } from './command.js';

interface Choices {
  runtime: Runtime;
  repo: RepoSettings;
  profile: Profile;
  cwd: string;
  model?: string;
}

/** A new session, apart from whose it is and where it shows. Refuses one that this machine cannot run. */
export async function planSession(
  { settings }: Pick<Context, 'settings'>,
  { runtime, repo, profile, cwd, model }: Choices,
): Promise<Omit<NewSession, 'owner'>> {
  await assertInstalled(runtime, sessionEnvironment(settings(), runtime.providerEnv));
  if (profile !== 'host') await assertSandbox(sessionEnvironment(settings()));
  // One agent's model means nothing to another.
  const usualModel = runtime.name === repo.runtime ? repo.model : undefined;
  return {
    runtime: runtime.name,
    reads: runtime.reads,
    repo: repo.name,
    cwd,
    branch: await currentBranch(cwd),
    model: runtime.reads === 'prose' ? (model ?? usualModel) : undefined,
    profile,
    confined: profile !== 'host',
    streaming: repo.streamingMode,
  };
}
