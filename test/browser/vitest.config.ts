import { defineConfig } from 'vitest/config';
import shared from '../../vitest.config.js';

const project = (browser, files) => ({
  test: {
    ...shared.test,
    name: browser,
    include: [`test/browser/${files}.test.ts`],
    exclude: [],
    maxWorkers: 2,
    env: { HERO_TEST_BROWSER: browser },
  },
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [project('chromium', '*'), project('firefox', '{dashboard,review,unsent}')],
  },
});
