import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['**/node_modules/**', 'test/browser/**'],
    // Tests wait on real programs, with deadlines of their own that say what was awaited.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Tests mostly wait, so two cores carry three of them.
    maxWorkers: 3,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
