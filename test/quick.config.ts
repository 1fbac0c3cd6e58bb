import { defineConfig, mergeConfig } from 'vitest/config';
import all from '../vitest.config.js';

/** Leaves out the tests that start the `hero` program, or a session's shell or agent. */
export default mergeConfig(
  all,
  defineConfig({
    test: {
      exclude: [
        'test/{e2e,faults,fleet,upgrade,integrate,service}/**',
        'test/shipping/!(github).test.ts',
        'test/sandbox/!(mount-points|tool-rules).test.ts',
        'test/{bridge,dashboard}/server.test.ts',
        'test/{cli/setup,commands/docs,personal/client}.test.ts',
        'test/{engine,runtimes}/contract.test.ts',
        'test/runtimes/versions.test.ts',
        'test/runtimes/shell/{commands,restart,full-disk}.test.ts',
        'test/runtimes/{claude,codex}/!(inbox|overtaking-stop|prompt-queue|translate|history|recorded|checkpoint).test.ts',
      ],
      // Loading the modules anew for each file would take longer than the tests.
      isolate: false,
      maxWorkers: 6,
    },
  }),
);
