import { z } from 'zod';
import { MAX_WORKER_DEPTH, MAX_WORKERS, widestProfile } from '../../policy/bridge.js';
import { currentBranch } from '../../workspace/git.js';
import { globalCommand } from '../command.js';
import { ownSession, reachableSessions, summaryOf } from './reach.js';

export const workspaceStatus = globalCommand({
  name: 'workspace_status',
  summary: 'Show your own Hero session, where you may start workers, and the workers that you have.',
  access: 'member',
  via: ['bridge'],
  readOnly: true,
  input: z.strictObject({}),
  async run(context) {
    const { store, caller, settings, runtimes } = context;
    const own = ownSession(context);
    const repos = settings().repos.filter(({ name, bridge }) => bridge && (!own || own.repo === name));
    const workspaces = repos.map(async (repo) => ({
      repo: repo.name,
      path: own?.cwd ?? repo.path,
      branch: await currentBranch(own?.cwd ?? repo.path),
      profile: widestProfile(repo, own),
    }));
    const workers = reachableSessions(store, caller.actor.id).filter(({ id }) => id !== own?.id);
    return {
      text: '',
      data: {
        you: own ? summaryOf(store, own) : null,
        workspaces: await Promise.all(workspaces),
        runtimes: [...runtimes.keys()],
        workers: workers.map((worker) => summaryOf(store, worker)),
        limits: { live_workers: MAX_WORKERS, depth: MAX_WORKER_DEPTH },
      },
    };
  },
});
