import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { heroPaths } from '../../src/config/paths.js';
import { createMountPoints } from '../../src/host/sandbox/mount-points.js';
import { sandboxPolicyOf } from '../../src/host/sandbox/policy.js';
import { prepareToolchains } from '../../src/host/sandbox/toolchains.js';
import { MAIN_ROLE } from '../../src/host/tmux/panes.js';
import { TmuxServer } from '../../src/host/tmux/server.js';
import { until } from './until.js';

/** Held input is also offered again at each heartbeat. */
const HEARTBEAT_MS = 5000;

/**
 * Launches a runtime on a private tmux server, with no daemon. `env`, `session` and `repo` are laid over the
 * defaults. It cleans up when the test ends or, if `shared`, at `close()`.
 */
export async function startRig(runtime, options = {}) {
  const rig = new Rig(runtime, options);
  if (!options.shared) onTestFinished(() => rig.close());
  try {
    if (!options.cwd) await makeRepo(rig.cwd, rig.env);
    await rig.prepareSandbox(options.paths);
    rig.driver = await runtime.launch(rig.context());
  } catch (error) {
    await rig.close();
    throw error;
  }
  return rig;
}

async function makeRepo(cwd, env) {
  const git = (...args) =>
    promisify(execFile)('git', args, { cwd, env: { PATH: process.env.PATH, HOME: env.HOME } });
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'README.md'), '# Playground\n');
  await git('init', '-q', '-b', 'main');
  await git('add', '.');
  await git('-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Start');
}

class Rig {
  events = [];
  drafts = [];
  draft;
  driver;
  checkpoint;
  wakes = 0;
  #inputs = 0;
  /** Where the events of the current launch or adoption begin. */
  #since = 0;

  constructor(runtime, { env, session, repo, cwd }) {
    this.runtime = runtime;
    this.root = realpathSync(mkdtempSync(join(tmpdir(), 'hero-')));
    this.dir = join(this.root, 'session');
    this.cwd = cwd ?? join(this.root, 'repo');
    const home = join(this.root, 'home');
    for (const dir of [this.dir, home]) mkdirSync(dir, { mode: 0o700 });

    const lang = process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8';
    this.env = { PATH: process.env.PATH, HOME: home, LANG: lang, ...env };
    this.session = {
      id: 'rig1',
      runtime: runtime.name,
      inputKind: runtime.inputKind,
      repo: 'playground',
      cwd: this.cwd,
      profile: 'host',
      confined: false,
      streaming: 'live',
      owner: 'local',
      state: 'creating',
      createdAt: Date.now(),
      activeAt: Date.now(),
      ...session,
    };
    this.repo = {
      name: this.session.repo,
      path: this.cwd,
      runtime: runtime.name,
      profile: this.session.profile,
      streamingMode: 'live',
      worktree: false,
      syncLocalSessions: false,
      bridge: false,
      allowedTools: [],
      allowedDomains: [],
      readable: [],
      writable: [],
      ...repo,
    };
    this.socketPath = join(this.root, 'tmux.sock');
    this.server = new TmuxServer({ socketPath: this.socketPath, env: process.env });
    this.panes = this.server.panesOf(this.session.id, this.dir);
  }

  /** With any profile but `host`, the runtime is confined. */
  async prepareSandbox(paths = heroPaths({ HERO_HOME: join(this.root, 'state') })) {
    const limits = { memoryMb: 16_384, cpuSeconds: 86_400, diskMb: 0 };
    const settings = { paths, files: { env: [], toml: [] }, limits, repos: [] };
    const { session, repo, env, runtime } = this;
    this.policy = await sandboxPolicyOf({ settings, session, repo, env, providerEnv: runtime.providerEnv });
    session.confined = !!this.policy;
    if (!this.policy) return;
    await createMountPoints(this.policy);
    await prepareToolchains(this.policy.cache, this.policy.folders.support, env);
  }

  context() {
    this.#since = this.events.length;
    return {
      session: { ...this.session },
      repo: this.repo,
      dir: this.dir,
      env: this.env,
      policy: this.policy,
      panes: this.panes,
      log: pino({ level: process.env.HERO_TEST_LOG ?? 'silent' }),
      checkpoint: this.checkpoint,
      report: (events, checkpoint) => {
        if (checkpoint !== undefined) this.checkpoint = JSON.parse(JSON.stringify(checkpoint));
        for (const event of events) this.#record(event);
      },
      draft: (draft) => {
        this.draft = draft;
        if (draft) this.drafts.push(draft);
      },
      wake: () => void this.wakes++,
    };
  }

  #record(event) {
    this.events.push(event);
    if (event.kind === 'session.changed') Object.assign(this.session, event.facts);
    if (event.kind === 'ready' && this.session.state === 'creating') this.session.state = 'ready';
    if (event.kind === 'turn.started')
      Object.assign(this.session, { state: 'running', turnId: event.turnId });
    if (event.kind === 'turn.ended') Object.assign(this.session, { state: 'idle', turnId: undefined });
  }

  of(kind) {
    return this.events.filter((event) => event.kind === kind);
  }

  /** From this event on, in order: the id of each input that was read, and `started` and `ended` for each turn. */
  turnsAndInputs(from = 0) {
    const words = { 'turn.started': 'started', 'turn.ended': 'ended' };
    return this.events
      .slice(from)
      .flatMap(({ kind, id }) => (kind === 'input.read' ? id : (words[kind] ?? [])));
  }

  /** Waits until the current launch or adoption has said that it is ready. */
  async ready() {
    await this.#until('ready', () => this.events.slice(this.#since).some(({ kind }) => kind === 'ready'));
  }

  /** Offers an input once, and gives the receipt. `input` may set `id` and `maybeSent`. */
  send(text, input = {}) {
    return this.driver.send({ id: input.id ?? ++this.#inputs, text, maybeSent: false, ...input });
  }

  /** Offers an input again after each wake, until it is no longer held. */
  async deliver(text, input = {}) {
    const id = input.id ?? ++this.#inputs;
    let offered = { signs: -1, at: 0 };
    await this.ready();
    return this.#until(`"${text.slice(0, 60)}" to be taken`, async () => {
      const signs = this.wakes + this.of('turn.ended').length;
      if (signs === offered.signs && Date.now() - offered.at < HEARTBEAT_MS) return undefined;
      offered = { signs, at: Date.now() };
      if (this.driver.hold()) return undefined;
      const receipt = await this.send(text, { ...input, id });
      return receipt.status === 'held' ? undefined : receipt;
    });
  }

  /** Delivers an input, and gives the events of the turn that takes it, up to its `turn.ended`. */
  async turn(text, input = {}) {
    await this.ready();
    const from = this.events.length;
    const receipt = await this.deliver(text, input);
    if (receipt.status !== 'accepted') throw new Error(`Not accepted: ${JSON.stringify(receipt)}`);

    return this.#until('the turn to end', () => {
      const events = this.events.slice(from);
      // An input that joins a running turn starts none.
      const start = Math.max(
        0,
        events.findIndex(({ kind }) => kind === 'turn.started'),
      );
      const end = events.findIndex(({ kind }, index) => index >= start && kind === 'turn.ended');
      return end >= 0 && events.slice(start, end + 1);
    });
  }

  async restartDaemon(whileDown) {
    await this.#detach();
    await whileDown?.();
    this.driver = await this.runtime.adopt(this.context());
  }

  async relaunch() {
    await this.#detach();
    await this.panes.close();
    this.driver = await this.runtime.launch(this.context());
  }

  async screen(options) {
    return (await this.panes.find(MAIN_ROLE))?.screen(options);
  }

  async close() {
    try {
      await this.#detach();
    } finally {
      await this.server.kill();
      rmSync(this.root, { recursive: true, force: true, maxRetries: 10 });
    }
  }

  async #detach() {
    const { driver } = this;
    this.driver = undefined;
    await driver?.detach();
    this.draft = undefined;
  }

  /** A failure shows the last events and the screen. */
  async #until(what, probe) {
    try {
      return await until(what, probe, 60_000);
    } catch (cause) {
      const events = JSON.stringify(this.events.slice(-8)).slice(-2000);
      const screen = await this.screen().catch(() => undefined);
      throw new Error(`${cause.message}\nLast events: ${events}\nScreen:\n${screen}`, { cause });
    }
  }
}
