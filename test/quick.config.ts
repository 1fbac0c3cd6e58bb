import { defineConfig, mergeConfig } from 'vitest/config';
import all from '../vitest.config.js';

/** Leaves out the tests that start a daemon or an agent. */
export default mergeConfig(
  all,
  defineConfig({
    test: {
      exclude: [
        'test/{e2e,faults,upgrade,integrate,service}/**',
        'test/shipping/!(github).test.ts',
        'test/sandbox/!(mount-points|tool-rules).test.ts',
        'test/{bridge,dashboard}/server.test.ts',
        'test/{engine,runtimes}/contract.test.ts',
        'test/runtimes/{claude,codex}/!(inbox|overtaking-stop|translate|history|recorded|checkpoint).test.ts',
      ],
    },
  }),
);
