import { once } from 'node:events';
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { heroPaths } from '../config/paths.js';
import { codeOf, HeroError } from '../domain/errors.js';
import { CLI_VERBS } from './verb-list.js';
import { registerVerbs } from './verbs.js';

/** A stop that takes longer is cut short. Nothing is lost by that. */
const STOP_DEADLINE_MS = 15_000;

const { description, version } = createRequire(import.meta.url)('../../package.json');
const program = new Command('hero')
  .description(description)
  .version(version)
  .showHelpAfterError('(--help lists what it takes)');

program
  .command('serve')
  .description('Run the daemon in the foreground')
  .action(async () => {
    const signal = Promise.race(['SIGTERM', 'SIGINT', 'SIGHUP'].map((name) => once(process, name)));
    // Node ignores this signal, until write-file-atomic's exit hook makes it fatal. A write should only fail.
    process.on('SIGXFSZ', () => undefined);
    const { startDaemon } = await import('../daemon.js');
    const daemon = await startDaemon({ env: process.env, cwd: process.cwd() });
    process.on('unhandledRejection', (error) => daemon.log.error({ err: error }, 'A background task failed'));

    await Promise.race([signal, daemon.damage.then((error) => Promise.reject(error))]);
    daemon.log.info('Stopping. The sessions keep running.');
    setTimeout(() => process.exit(1), STOP_DEADLINE_MS);
    await daemon.stop();
    process.exit(0);
  });

// A verb is one request to the daemon, and loading the other commands would take far longer than that.
const [, , asked] = process.argv;
if (asked !== 'serve' && !CLI_VERBS.some(({ name }) => name === asked))
  (await import('./local-commands.js')).registerLocalCommands(program);
registerVerbs(program);

// As in `hero audit | head`.
process.stdout.on('error', (error) => {
  if (codeOf(error) === 'EPIPE' && program.args[0] !== 'serve') process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  const { storageError } = await import('../store/database.js');
  const known = error instanceof HeroError ? error : storageError(error, heroPaths(process.env).database);
  if (!known) throw error;
  console.error(known.message);
  process.exit(1);
}
