import { createRequire } from 'node:module';
import { Command } from 'commander';
import { heroPaths } from '../config/paths.js';
import { codeOf, HeroError } from '../domain/errors.js';
import { storageError } from '../store/database.js';
import { registerAudit } from './audit.js';
import { registerDoctor } from './doctor.js';
import { registerIntegrate } from './integrate.js';
import { registerMcp, registerPersonalBackend, registerServe, registerSetup } from './programs.js';
import { registerService } from './service.js';
import { registerSupervise } from './supervise.js';
import { registerAttach, registerTranscript } from './terminal.js';
import { registerVerbs } from './verbs.js';

const { description, version } = createRequire(import.meta.url)('../../package.json');
const program = new Command('hero')
  .description(description)
  .version(version)
  .showHelpAfterError('(--help lists what it takes)');

// Each loads its heavy modules only when it runs, so that the others start quickly.
for (const register of [
  registerServe,
  registerSetup,
  registerDoctor,
  registerSupervise,
  registerService,
  registerVerbs,
  registerAttach,
  registerTranscript,
  registerAudit,
  registerIntegrate,
  registerMcp,
  registerPersonalBackend,
]) {
  register(program);
}

// As in `hero audit | head`.
process.stdout.on('error', (error) => {
  if (codeOf(error) === 'EPIPE' && program.args[0] !== 'serve') process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  const known = error instanceof HeroError ? error : storageError(error, heroPaths(process.env).database);
  if (!known) throw error;
  console.error(known.message);
  process.exit(1);
}
