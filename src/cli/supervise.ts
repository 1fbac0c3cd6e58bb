import { existsSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from 'commander';
import { heroPaths } from '../config/paths.js';
import type { Paths } from '../config/settings.js';
import { HeroError } from '../domain/errors.js';
import { withoutControls } from '../domain/text.js';
import { withoutDaemon } from '../engine/supervisor/locks.js';
import { type PassReport, passReport, reportInWords } from '../engine/supervisor/pass.js';
import { NoDaemon } from '../front-ends/control/client.js';
import { threadUpkeep } from '../front-ends/slack/tables.js';
import { ask } from './ask.js';
import { withStore } from './stored.js';

/** A daemon that holds its lock and is silent for this long is hung, and not just starting or busy. */
const SILENCE_MS = 20_000;
const RETRY_MS = 250;
/** A first pass over a large backlog takes a while. */
const PASS_MS = 10 * 60_000;

export function registerSupervise(program: Command): void {
  program
    .command('supervise')
    .description('Run one supervisor pass: reconcile with tmux, stop idle sessions, archive, apply retention')
    .option('--json', 'print JSON')
    .action(async ({ json }: { json?: boolean }) => {
      const paths = heroPaths(process.env);
      const { daemon, report } = await supervise(paths);
      const revival = daemon === 'running' ? undefined : await revive(paths, daemon);
      const restarted = revival?.restarted ?? false;
      const problems = [...(report?.problems ?? []), ...(revival && !restarted ? [revival.text] : [])];

      const text = [report && reportInWords(report), restarted && revival?.text].filter(Boolean).join('\n');
      if (json) console.log(JSON.stringify({ daemon, restarted, ...report, problems }, null, 2));
      else if (text) console.log(withoutControls(text));
      for (const problem of problems) console.error(withoutControls(problem));
      if (problems.length > 0) process.exitCode = 1;
    });
}

async function supervise(
  paths: Paths,
): Promise<{ daemon: 'running' | 'down' | 'hung'; report?: PassReport }> {
  if (!existsSync(paths.database)) return { daemon: 'down' };
  let deadline: number | undefined;
  for (;;) {
    const report = await withoutDaemon(paths, () => passAlone(paths));
    if (report) return { daemon: 'down', report };

    deadline ??= Date.now() + SILENCE_MS;
    try {
      await ask('sessions', {}, SILENCE_MS);
      const { data } = await ask('supervise', {}, PASS_MS);
      return { daemon: 'running', report: passReport.parse(data) };
    } catch (error) {
      if (!(error instanceof NoDaemon) || error.why === 'denied') throw error;
      if (Date.now() + RETRY_MS >= deadline) return { daemon: 'hung' };
    }
    await delay(RETRY_MS);
  }
}

async function passAlone(paths: Paths): Promise<PassReport> {
  const { runPass, storedLimits } = await import('../engine/supervisor/supervisor.js');
  const { TmuxServer } = await import('../host/tmux/server.js');
  const { recoverFromRollback } = await import('../engine/supervisor/rollback.js');
  const tmux = new TmuxServer({ socketPath: paths.tmuxSocket, env: process.env });
  return withStore(
    async (store) => {
      const context = {
        store,
        tmux,
        sessionsDir: paths.sessions,
        workDir: paths.work,
        threads: threadUpkeep(store.db),
      };
      await recoverFromRollback(context);
      return runPass({ ...context, limits: storedLimits(store) });
    },
    { holdsLock: true },
  );
}

async function revive(paths: Paths, daemon: 'down' | 'hung'): Promise<{ restarted: boolean; text: string }> {
  const { installedManager } = await import('../install/service/managers.js');
  const manager = installedManager(paths.home, process.env);
  const what =
    daemon === 'down'
      ? `Hero is not running for ${paths.home}.`
      : `Hero is hung: it holds ${paths.lock}, and has not answered for ${SILENCE_MS / 1000} seconds.`;
  if (!manager) {
    const fix = `${daemon === 'hung' ? 'End its process, then run' : 'Run'} \`hero serve\`, or \`hero service install\`.`;
    return { restarted: false, text: `${what} No service is installed to restart it. ${fix}` };
  }
  try {
    await manager.restart();
    return { restarted: true, text: `${what} Asked ${manager.name} to restart it.` };
  } catch (error) {
    if (!(error instanceof HeroError)) throw error;
    return { restarted: false, text: `${what} ${error.message}` };
  }
}
