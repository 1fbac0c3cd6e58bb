import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { RUNTIMES } from '../../src/runtimes/registry.js';
import { agentHome } from '../support/agent-home.js';
import { gate, startModel } from '../support/model/index.js';
import { startRig } from '../support/runtime-rig.js';
import { until } from '../support/until.js';

const ONCE = { type: 'allow', scope: 'once' };

/**
 * How a test makes each kind of runtime talk. `saying` gives an input whose answer is the word, which the input
 * itself does not hold. `stalling` gives one that says `begun`, and the word only after `release()`.
 */
const SPEAKERS = {
  commands: ({ cwd }) => ({
    quit: 'exit',
    saying: (word) => `printf '%s%s\\n' ${word[0]} ${word.slice(1)}`,
    stalling: (word) => ({
      input: `echo be''gun; until [ -e ${word.toUpperCase()} ]; do sleep 0.1; done && echo ${word[0]}''${word.slice(1)}`,
      release: () => writeFileSync(join(cwd, word.toUpperCase()), ''),
    }),
  }),
  prose({ model }) {
    const answered = (word, step) => {
      model.on(`say ${word.toUpperCase()}`, step);
      return `say ${word.toUpperCase()}`;
    };
    return {
      quit: '/exit',
      saying: (word) => answered(word, { say: word }),
      stalling(word) {
        const held = gate();
        return {
          input: answered(word, { stream: ['begun\n\n', word], gate: held }),
          release: () => held.open(),
        };
      },
    };
  },
};

/** All that names a turn lies inside that turn, turns do not overlap, and no id is used twice. */
function expectTurnsInOrder(events) {
  let open: string | undefined;
  for (const { kind, turnId } of events) {
    // A shell's `exit` is a turn that only the exit ends.
    if (kind === 'exited') open = undefined;
    if (!turnId) continue;
    expect(open, `the open turn at a ${kind}`).toBe(kind === 'turn.started' ? undefined : turnId);
    open = kind === 'turn.ended' ? undefined : turnId;
  }
  const ids = events.filter(({ kind }) => kind === 'turn.started').map(({ turnId }) => turnId);
  expect(new Set(ids).size).toBe(ids.length);
}

describe.each([...RUNTIMES.values()])('the $name runtime', (runtime) => {
  let root: string;
  let model: Awaited<ReturnType<typeof startModel>>;
  let rig: Awaited<ReturnType<typeof startRig>>;
  let speaker: ReturnType<typeof SPEAKERS.prose>;
  /** Where the events of the current case begin. The cases share one session, and none depends on another. */
  let start = 0;

  beforeAll(async () => {
    root = realpathSync(mkdtempSync(join(tmpdir(), 'hero-')));
    const cwd = join(root, 'repo');
    mkdirSync(cwd);
    model = await startModel();
    speaker = SPEAKERS[runtime.inputKind]({ cwd, model });
    rig = await startRig(runtime, {
      cwd,
      env: agentHome({ dir: join(root, 'home'), model, trust: [cwd] }),
      shared: true,
    });
  });
  beforeEach(async () => {
    await rig.ready();
    start = rig.events.length;
  });
  afterEach(async () => {
    await idle();
    expectTurnsInOrder(rig.events);
  });
  afterAll(async () => {
    await rig?.close();
    await model.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 10 });
  });

  const of = (kind) => rig.events.slice(start).filter((event) => event.kind === kind);
  const idle = () => until('the turn to end', () => !rig.session.turnId);
  const said = (events = rig.events) =>
    events.map((event) => (event.kind === 'output' ? event.text : (event.markdown ?? ''))).join('\n');
  const timesSaid = (word) => said().split(word).length - 1;
  const saysAndEnds = (word) =>
    until(`${word}, and the end of its turn`, () => timesSaid(word) && !rig.session.turnId);
  const pane = () => rig.panes.find('main');

  async function stall(word, id?) {
    const from = rig.events.length;
    const { input, release } = speaker.stalling(word);
    await rig.deliver(input, { id });
    await until('its first words', () =>
      `${said(rig.events.slice(from))}${rig.draft?.text}`.includes('begun'),
    );
    return release;
  }

  it('finds its program, and says what to do when there is none', async () => {
    expect(await runtime.check(rig.env)).toMatchObject({ level: 'ok' });
    expect(await runtime.check({ PATH: join(root, 'nowhere') })).toMatchObject({
      level: 'problem',
      fix: expect.stringMatching(/install/i),
    });
  });

  it('answers an input in one turn, and does not take it for typed', async () => {
    const events = await rig.turn(speaker.saying('apple'), { id: 2 ** 48 - 1 });

    expect(said(events).trim()).toBe('apple');
    expect(events.at(-1)).toMatchObject({ turnId: events[0].turnId, outcome: 'done' });
    expect(of('prompt.typed')).toEqual([]);
    expect(rig.turnsAndInputs(start)).toEqual([2 ** 48 - 1, 'started', 'ended']);
  });

  it('tells what is typed at the terminal, and its answer', async () => {
    const text = speaker.saying('banana');
    await (await pane()).submit({ token: 'typed', pastes: [text] });
    await saysAndEnds('banana');

    expect(of('prompt.typed')).toEqual([{ kind: 'prompt.typed', text }]);
    expect(of('input.read')).toEqual([]);
  });

  it.each([
    ['up', 'lemon', 'mango', 2001],
    ['down', 'olive', 'peach', 2003],
  ])(
    'reports where a reply in mid-turn is read, while the daemon is %s',
    async (daemon, first, second, id) => {
      const release = await stall(first, id);
      await rig.deliver(speaker.saying(second), { id: id + 1 });
      await rig.driver.catchUp();
      // The shell has typed it into the running program. An agent has only queued it.
      const typed = runtime.inputKind === 'commands' ? [id + 1] : [];
      expect(rig.turnsAndInputs(start)).toEqual([id, 'started', ...typed]);

      const finish = async () => {
        release();
        await until('the answer on the screen', async () => (await rig.screen()).includes(second));
      };
      await (daemon === 'up' ? finish() : rig.restartDaemon(finish));
      await saysAndEnds(second);

      const joinsTurn = of('turn.started').length === 1;
      const rest = joinsTurn ? [id + 1, 'ended'] : ['ended', id + 1, 'started', 'ended'];
      expect(rig.turnsAndInputs(start)).toEqual([id, 'started', ...typed, ...rest]);
    },
  );

  it('ends a turn on an interrupt, and takes the next input', async () => {
    const release = await stall('cherry');
    await rig.driver.interrupt();
    await idle();
    expect(rig.of('turn.ended').at(-1).outcome).toBe('interrupted');

    release();
    await rig.turn(speaker.saying('damson'));
    expect([timesSaid('cherry'), timesSaid('damson')]).toEqual([0, 1]);
  });

  it('takes an interrupt between turns without harm', async () => {
    await rig.driver.interrupt();
    expect(said(await rig.turn(speaker.saying('elder'))).trim()).toBe('elder');
  });

  it('tells once what was said while no daemon listened', async () => {
    await rig.turn(speaker.saying('fig'));
    const release = await stall('fennel');
    await rig.restartDaemon(async () => {
      release();
      await until('the answer on the screen', async () => (await rig.screen()).includes('fennel'));
    });
    await saysAndEnds('fennel');

    await rig.restartDaemon();
    await rig.turn(speaker.saying('grape'));
    expect(['fig', 'fennel', 'grape'].map(timesSaid)).toEqual([1, 1, 1]);
  });

  it('sends an input in doubt only if it did not arrive', async () => {
    await rig.deliver(speaker.saying('hazel'), { id: 1001 });
    await saysAndEnds('hazel');
    await rig.restartDaemon();

    for (const [id, word] of [
      [1001, 'hazel'],
      [1002, 'juniper'],
    ]) {
      expect(await rig.deliver(speaker.saying(word), { id, maybeSent: true })).toMatchObject({
        status: 'accepted',
      });
    }
    await saysAndEnds('juniper');
    expect(['hazel', 'juniper'].map(timesSaid)).toEqual([1, 1]);
    expect(rig.turnsAndInputs(start)).toEqual([1001, 'started', 'ended', 1002, 'started', 'ended']);
  });

  it('tells a quit as no crash, leaves no shell behind, and starts again with nothing repeated', async () => {
    await rig.turn(speaker.saying('jujube'));
    await (await pane()).submit({ token: 'quit', pastes: [speaker.quit] });
    expect(await until('the exit', () => rig.of('exited')[0])).toMatchObject({ code: 0, crashed: false });
    await (await pane()).submit({ token: 'late', pastes: ['touch marker'] });

    await rig.relaunch();
    await rig.turn(speaker.saying('kiwi'));
    expect(['jujube', 'kiwi'].map(timesSaid)).toEqual([1, 1]);
    expect(rig.of('exited')).toHaveLength(1);
    expect(existsSync(join(rig.cwd, 'marker'))).toBe(false);
  });

  // A shell asks for no approvals: each reply is the command that its sender wants run.
  if (runtime.inputKind === 'commands') return;

  const runsOf = (name) => readFileSync(join(rig.cwd, `${name}.log`), 'utf8').length;
  const closings = () => of('request.closed').map(({ requestId, how }) => [requestId, how]);

  /** Gives a prompt for which the model runs a script of this name, which counts its runs. */
  function running(name) {
    writeFileSync(join(rig.cwd, `${name}.log`), '', { flag: 'a' });
    writeFileSync(join(rig.cwd, name), `#!/bin/sh\nprintf x >>${name}.log\n`, { mode: 0o755 });
    model.on(`run ${name}.`, { run: `./${name}` });
    return `run ${name}.`;
  }

  async function askToRun(name) {
    const before = of('request.opened').length;
    await rig.deliver(running(name));
    return until('the request', () => of('request.opened')[before]);
  }

  async function settle(requestId, answer) {
    expect(await rig.driver.answer(requestId, answer)).toBe('applied');
    await idle();
  }

  it('runs a command only once it is allowed, and holds a reply meanwhile', async () => {
    const { requestId, request } = await askToRun('allowed');
    expect(request).toMatchObject({ type: 'approval', format: 'command', detail: './allowed' });
    expect(rig.driver.hold()).toBe('request');
    expect(await rig.send('y')).toEqual({ status: 'held', why: 'request' });
    expect(runsOf('allowed')).toBe(0);

    await settle(requestId, ONCE);
    expect([runsOf('allowed'), closings()]).toEqual([1, [[requestId, 'answered']]]);
    expect(rig.driver.hold()).toBeUndefined();
    expect(of('input.read')).toHaveLength(1);
  });

  it('runs nothing that is denied, and passes the reason on as no input', async () => {
    const { requestId } = await askToRun('denied');
    await settle(requestId, { type: 'deny', reason: 'wrong folder' });

    expect([runsOf('denied'), closings()]).toEqual([0, [[requestId, 'answered']]]);
    const { prompt, toolResults } = model.turns.at(-1);
    expect(toolResults.at(-1)?.text ?? prompt).toContain('wrong folder');
    expect(of('step').at(-1).status).toBe('failed');
    expect([of('input.read').length, of('prompt.typed')]).toEqual([1, []]);
  });

  it('keeps a request open across a restart, and applies its answer once', async () => {
    const { requestId } = await askToRun('restarted');
    await rig.restartDaemon();
    await settle(requestId, ONCE);
    const second = await askToRun('restarted');
    await rig.restartDaemon();
    expect(await rig.driver.answer(requestId, ONCE)).toBe('applied');
    await settle(second.requestId, { type: 'deny' });

    expect(runsOf('restarted')).toBe(1);
  });

  it('withdraws a request on an interrupt, after which its answer runs nothing', async () => {
    const { requestId } = await askToRun('withdrawn');
    await rig.driver.interrupt();
    await idle();

    expect(await rig.driver.answer(requestId, ONCE)).toBe('gone');
    expect([runsOf('withdrawn'), closings()]).toEqual([0, [[requestId, 'withdrawn']]]);
    expect(of('turn.ended')).toMatchObject([{ outcome: 'interrupted' }]);
    expect(of('step').map(({ status }) => status)).toEqual(['running', 'failed']);
  });

  it('keeps "Allow for session" across a clear, a restart and a relaunch, for that command alone', async () => {
    const { requestId, request } = await askToRun('granted');
    expect(request.sessionScope).toBeDefined();
    await settle(requestId, { type: 'allow', scope: 'session' });
    for (const reset of [
      () => {},
      () => rig.driver.clear(),
      () => rig.restartDaemon().then(() => rig.relaunch()),
    ]) {
      await reset();
      await rig.turn(running('granted'));
    }
    expect([runsOf('granted'), of('request.opened').length]).toEqual([4, 1]);
    expect(JSON.stringify(rig.checkpoint)).not.toContain('granted');

    await settle((await askToRun('another')).requestId, { type: 'deny' });
    expect(runsOf('another')).toBe(0);
  });
});
