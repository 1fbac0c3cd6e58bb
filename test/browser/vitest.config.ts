import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.js';

const project = (browser, files) => ({
  test: {
    ...shared.test,
    name: browser,
    include: [`test/browser/${files}.test.ts`],
    exclude: [],
    maxWorkers: 1,
    env: { HERO_TEST_BROWSER: browser },
  },
});

export default defineConfig({
  test: {
    maxWorkers: 1,
    projects: [project('chromium', '*'), project('firefox', '{dashboard,review,unsent}')],
  },
});
