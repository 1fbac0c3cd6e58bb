import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { claudeRuntime } from '../../../src/runtimes/claude/index.js';
import { agentHome } from '../../support/agent-home.js';
import { startModel } from '../../support/model/index.js';
import { startRig } from '../../support/runtime-rig.js';
import { until } from '../../support/until.js';

/** The real `claude` on the rig, with a scripted model. `prepare` may change its HOME and folder first. */
export async function startClaude({
  trusted = true,
  shared = false,
  prepare = undefined,
  runtime = claudeRuntime,
  ...options
} = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'hero-')));
  const [home, cwd] = [join(root, 'home'), join(root, 'my repo')];
  const model = await startModel();
  let rig: Awaited<ReturnType<typeof startRig>>;
  const close = async () => {
    await rig?.close();
    await model.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 10 });
  };
  if (!shared) onTestFinished(close);

  mkdirSync(join(cwd, '.claude'), { recursive: true });
  const env = agentHome({ dir: home, model, trust: trusted ? [cwd] : [] });
  await prepare?.({ home, cwd, env });
  rig = await startRig(runtime, { env, cwd, shared: true, ...options });

  const pane = () => rig.panes.find('main');
  let typed = 0;

  /** A failure shows the last events and the screen. */
  const waitFor = (what, probe) =>
    until(what, probe, 45_000).catch(async (error) => {
      throw new Error(`${error.message}\n${JSON.stringify(rig.events.slice(-8))}\n${await rig.screen()}`);
    });
  const shows = (text) => waitFor(`"${text}" on the screen`, async () => (await rig.screen()).includes(text));

  /** Forgets the events so far, apart from `ready`. */
  const forget = () => {
    rig.events = rig.events.map((event) => (event.kind === 'ready' ? event : { kind: 'forgotten' }));
  };

  return {
    rig,
    model,
    home,
    cwd,
    env,
    close,
    waitFor,
    shows,
    press: async (...keys) => (await pane()).press(keys),
    /** Types a line at the terminal, as someone attached would. */
    type: async (text) => (await pane()).submit({ token: `typed-${++typed}`, pastes: [text] }),
    /** Waits for the last turn to be over, and forgets the events so far. */
    async reset() {
      await rig.ready();
      // A prompt typed while the last turn's hooks still run is queued, and shows no turn until its first words.
      await waitFor('an idle screen', async () => !(await rig.screen()).includes('esc to interrupt'));
      forget();
    },
    forget,
    request: (index = 0) => waitFor('a request', () => rig.of('request.opened')[index]),
    closed: (id) =>
      waitFor('the request to close', () => rig.of('request.closed').find((e) => e.requestId === id)),
    ended: (index = 0) => waitFor('the turn to end', () => rig.of('turn.ended')[index]),
  };
}

export function said(events) {
  return events.filter(({ kind }) => kind === 'message').map(({ markdown }) => markdown);
}
