import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellRuntime } from '../../../src/runtimes/shell/index.js';
import { until } from '../../support/until.js';
import { onSmallDisk } from '../full-disk.js';
import { outputOf, startShell } from './shell-rig.js';

test('an interrupt reaches a command whose start could not be stored', async () => {
  const disk = onSmallDisk(shellRuntime);
  const rig = await startShell('bash', { runtime: disk.runtime });
  await disk.whileFull(async () => {
    await rig.type(`PS1=rea''dy:; until [ -e go ]; do sleep 0.1; done`, 'Enter');
    await until('a failed report', () => disk.failures);
    // The first command ends unseen, so the driver still takes it for the one that runs.
    writeFileSync(join(rig.cwd, 'go'), '');
    // The terminal would echo what is typed before the prompt is back, as output of the first command.
    await rig.shows('ready:');
    await rig.type(`sh -c 'trap "touch reached; exit 130" INT; echo $((6 * 7)); read line'`, 'Enter');
    await rig.shows('\n42');
    await rig.driver.interrupt();
    await until('the signal', () => existsSync(join(rig.cwd, 'reached')));
  });
  await rig.driver.catchUp();
  await rig.ended(2);

  expect(rig.of('turn.ended').map(({ outcome }) => outcome)).toEqual(['done', 'interrupted']);
  expect(outputOf(rig.events)).toMatch(/^42\n/);
  expect(await rig.run('echo room')).toEqual({ output: 'room\n', exitCode: 0 });
});
