import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkTmux } from '../../src/host/tmux/server.js';
import { scratch } from '../support/scratch.js';

test('accepts the installed tmux', async () => {
  expect(await checkTmux(process.env)).toMatchObject({
    level: 'ok',
    detail: expect.stringMatching(/^tmux /),
  });
});

test('names a missing tmux, an old one and a missing ps', async () => {
  const PATH = scratch();
  const install = (version) =>
    writeFileSync(join(PATH, 'tmux'), `#!/bin/sh\necho tmux ${version}`, { mode: 0o755 });
  expect(await checkTmux({ PATH })).toMatchObject({ level: 'problem', detail: 'tmux is not installed' });
  install('3.1c');
  expect(await checkTmux({ PATH })).toMatchObject({ level: 'problem', detail: 'tmux 3.1c is too old' });
  install('3.2a');
  expect(await checkTmux({ PATH })).toMatchObject({
    level: 'problem',
    fix: expect.stringContaining('procps'),
  });
});
