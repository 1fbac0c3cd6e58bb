import { once } from 'node:events';
import type { Command } from 'commander';

/** A stop that takes longer is cut short. Nothing is lost by that. */
const STOP_DEADLINE_MS = 15_000;

export function registerServe(program: Command): void {
  program
    .command('serve')
    .description('Run the daemon in the foreground')
    .action(async () => {
      const signal = Promise.race(['SIGTERM', 'SIGINT', 'SIGHUP'].map((name) => once(process, name)));
      // Node ignores this signal, until write-file-atomic's exit hook makes it fatal. A write should only fail.
      process.on('SIGXFSZ', () => undefined);
      const { startDaemon } = await import('../daemon.js');
      const daemon = await startDaemon({ env: process.env, cwd: process.cwd() });
      process.on('unhandledRejection', (error) =>
        daemon.log.error({ err: error }, 'A background task failed'),
      );

      await Promise.race([signal, daemon.damage.then((error) => Promise.reject(error))]);
      daemon.log.info('Stopping. The sessions keep running.');
      setTimeout(() => process.exit(1), STOP_DEADLINE_MS);
      await daemon.stop();
      process.exit(0);
    });
}
