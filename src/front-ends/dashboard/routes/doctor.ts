import { z } from 'zod';
import { type Finding, HeroError } from '../../../domain/errors.js';
import { checkInBackground } from '../../../store/soundness.js';
import { operator, type Routes } from '../context.js';

const DATABASE_FIX = 'See "The database" in RUNBOOK.md.';

/** All that `hero doctor` finds: what the daemon knows, and what only a read of the whole database shows. */
export const doctor: Routes = (app, { engine, db }) => {
  let checking: Promise<Finding> | undefined;

  async function askDaemon(): Promise<unknown[]> {
    try {
      return z.array(z.unknown()).parse((await engine.run({ caller: operator(), verb: 'doctor' })).data);
    } catch (error) {
      if (!(error instanceof HeroError) || error.code !== 'storage') throw error;
      return [{ level: 'problem', subject: 'daemon', detail: error.message, fix: DATABASE_FIX }];
    }
  }

  app.get('/api/doctor', async (http) => {
    checking ??= checkDatabase(db.path).finally(() => {
      checking = undefined;
    });
    const [findings, database] = await Promise.all([askDaemon(), checking]);
    return http.json([...findings, database]);
  });
};

async function checkDatabase(path: string): Promise<Finding> {
  const subject = 'database';
  const verdict = await checkInBackground(path);
  if (verdict === 'sound') return { level: 'ok', subject, detail: 'sound' };
  const detail = verdict === 'corrupt' ? 'It is corrupt.' : 'It could not be read. `hero doctor` says why.';
  return { level: 'problem', subject, detail, fix: DATABASE_FIX };
}
