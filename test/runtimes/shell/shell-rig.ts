import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellRuntime } from '../../../src/runtimes/shell/index.js';
import { startRig } from '../../support/runtime-rig.js';
import { scratch } from '../../support/scratch.js';
import { until } from '../../support/until.js';

export const SHELLS = ['bash', 'zsh'];

/** As for users, unless the variable says otherwise. */
const PROFILE = process.env.HERO_TEST_PROFILE ?? 'workspace';

export const outputOf = (events) =>
  events
    .filter((event) => event.kind === 'output')
    .map((event) => event.text)
    .join('');

/** A rig whose shell is at its first prompt. `rc` is the user's own rc file. */
export async function startShell(shell, { rc = '', runtime = shellRuntime, profile = PROFILE } = {}) {
  const home = scratch();
  writeFileSync(join(home, `.${shell}rc`), rc);
  const rig = await startRig(runtime, { env: { SHELL: shell, HOME: home }, session: { profile } });
  await rig.ready();

  const pane = () => rig.panes.find('main');
  return Object.assign(rig, {
    async run(text) {
      const events = await rig.turn(text);
      return { output: outputOf(events), exitCode: events.at(-1).exitCode };
    },
    /** Presses keys as someone attached would. A word that names no key is typed. */
    async type(...keys) {
      await (await pane()).press(keys);
    },
    atPrompt: () => until('the prompt', () => !rig.session.turnId && !rig.driver.hold()),
    ended: (count) => until(`${count} turns to end`, () => rig.of('turn.ended').length >= count),
    drafted: (text) => until(`a draft with ${text}`, () => rig.draft?.text.includes(text)),
    shows: (text) => until(`${text} on the screen`, async () => (await rig.screen()).includes(text)),
  });
}
