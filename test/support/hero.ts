import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { heroPaths } from '../../src/config/paths.js';
import { askDaemon } from '../../src/front-ends/control/client.js';
import { TmuxServer } from '../../src/host/tmux/server.js';
import { agentHome } from './agent-home.js';
import { startModel } from './model/index.js';
import { startNetwork } from './network.js';
import { startSlack } from './slack/index.js';
import { until } from './until.js';

export const HERO_BIN = fileURLToPath(new URL('../../bin/hero.js', import.meta.url));

/** Slack's rates, and Hero's budgets with them, run this many times faster unless a test says otherwise. */
const RATE_SCALE = 30;

/**
 * The built daemon as a process, with the Slack stand-in, the scripted model and one git repo, `app`.
 * UOWNER is an admin, UMEMBER is allowed and USTRANGER is not. The caller closes it.
 *
 * Options: `env` (added to the daemon's), `slack` (the stand-in's options, or false), `toml` (text, or a function
 * of the repo's path), `trust: false` (agents do not trust the repo yet), `start: false`,
 * `home` (an empty folder for HERO_HOME), `nodeFlags` (for the daemon), `bin` (another installation's bin/hero.js),
 * `network` (`names`, `webPort` and further `ports` of a network namespace for the daemon to run in).
 */
export async function startHero(options = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'hero-')));
  const [repo, cwd] = ['app', 'daemon'].map((name) => join(root, name));
  const home = options.home ?? join(root, 'state');
  const bin = options.bin ?? HERO_BIN;
  const slackOptions = {
    rateScale: RATE_SCALE,
    ackTimeoutMs: 20_000,
    triggerTtlMs: 20_000,
    ...options.slack,
  };
  const slack = options.slack === false ? undefined : await startSlack(slackOptions);
  const model = await startModel();
  const env = {
    ...agentHome({ dir: join(root, 'home'), model, trust: options.trust === false ? [] : [repo] }),
    ...slack?.env,
    HERO_HOME: home,
    HERO_REPOS: `app=${repo}`,
    HERO_ALLOWED_USERS: 'UOWNER,UMEMBER',
    HERO_DASHBOARD_PORT: '0',
    HERO_SLACK_RATE_SCALE: `${Math.min(slackOptions.rateScale, 1e6)}`,
    ...options.env,
  };
  mkdirSync(cwd);
  createRepo(repo, env);
  if (options.toml) {
    writeFileSync(
      join(cwd, 'hero.toml'),
      typeof options.toml === 'function' ? options.toml(repo) : options.toml,
    );
  }
  const paths = heroPaths(env);
  const ports = [model.url, slack?.env.SLACK_API_URL].flatMap((url) =>
    url ? Number(new URL(url).port) : [],
  );
  const network =
    options.network &&
    (await startNetwork({ ...options.network, ports: [...ports, ...(options.network.ports ?? [])] }));

  const hero = {
    bin,
    root,
    repo,
    cwd,
    home,
    env,
    paths,
    slack,
    model,
    network,
    tmux: new TmuxServer({ socketPath: paths.tmuxSocket, env }),
    process: undefined,
    log: '',

    /** Starts the daemon, and waits until it answers and, unless `connected` is false, is connected to Slack. */
    async start({ connected = true } = {}) {
      const [program, ...args] = [
        ...(network?.enter(cwd) ?? []),
        process.execPath,
        ...(options.nodeFlags ?? []),
      ];
      const daemon = spawn(program, [...args, bin, 'serve'], {
        cwd,
        env,
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      hero.process = daemon;
      for (const stream of [daemon.stdout, daemon.stderr]) {
        stream.setEncoding('utf8').on('data', (text) => {
          hero.log += text;
        });
      }
      await until('the daemon to answer', () => {
        if (daemon.exitCode !== null) throw new Error(`The daemon exited:\n${hero.log}`);
        return hero.ask('sessions').catch(() => undefined);
      });
      if (slack && connected)
        await until(
          () => `a connection to Slack:\n${hero.log}`,
          () => slack.connections,
        );
    },

    /** Resolves with the daemon's exit code. */
    async kill(signal = 'SIGKILL') {
      const daemon = hero.process;
      if (!daemon || daemon.exitCode !== null || daemon.signalCode) return daemon?.exitCode;
      daemon.kill(signal);
      return (await once(daemon, 'exit'))[0];
    },

    async restart(signal) {
      await hero.kill(signal);
      if (slack) await until('the old connection to close', () => !slack.connections);
      await hero.start();
    },

    /** Runs the real command line. */
    cli(...args) {
      return new Promise((resolve) => {
        execFile(
          process.execPath,
          [bin, ...args],
          { cwd, env, maxBuffer: 2 ** 28 },
          (error, stdout, stderr) => resolve({ code: error ? error.code : 0, stdout, stderr }),
        );
      });
    },

    /** Runs a verb as the command line would, without the cost of a process. */
    ask: (verb, input = {}) => askDaemon(paths.controlSocket, verb, input),
    sessions: async () => (await hero.ask('sessions')).data,
    session: async (id) => (await hero.ask('status', { session: id })).data,
    audit: async (...filters) => JSON.parse((await hero.cli('audit', '--json', ...filters)).stdout),

    async reaches(id, ...states) {
      let session = await hero.session(id);
      const what = () =>
        `${id} to be ${states.join(' or ')}, not ${session?.state} (${session?.reason})\n${hero.log}`;
      await until(
        what,
        async () => {
          session = await hero.session(id);
          return states.includes(session.state);
        },
        60_000,
      );
      return session;
    },

    /** `/hero start <words>`. Resolves with the thread once its card is posted and, unless `ready` is false, it runs. */
    async open(words, { user, channel, ready = true } = {}) {
      const { ack, replies } = await slack.slash({ text: `start ${words}`, user, channel });
      const said = () => JSON.stringify([ack, replies]);
      const id = await until(
        () => `the session to start: ${said()}`,
        () => /Started\W.*?\b([a-z][^\W_aeiou]{5})\b/.exec(said())?.[1],
      );
      const card = await until(
        () => `the card of ${id}\n${hero.log}`,
        () => slack.messages(channel).find((message) => slack.textOf(message).includes(id)),
      );
      if (ready) await hero.reaches(id, 'ready', 'running', 'idle');
      return threadOf(hero, id, card);
    },

    async close() {
      await hero.kill();
      await hero.tmux.kill();
      network?.close();
      await Promise.all([slack?.close(), model.close()]);
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };

  if (options.start !== false) {
    await hero.start().catch(async (error) => {
      await hero.close();
      throw error;
    });
  }
  return hero;
}

/** A session's Slack thread, as its user sees it. */
export function threadOf(hero, id, card) {
  const { slack } = hero;
  const matches = (text, wanted) => (typeof wanted === 'string' ? text.includes(wanted) : wanted.test(text));
  const thread = {
    id,
    card,
    say: (text, options) => slack.say({ channel: card.channel, thread: card, text, ...options }),
    /** Hero's replies, oldest first. */
    replies: () => slack.thread(card).filter((message) => message.ts !== card.ts && message.bot_id),
    text: () => thread.replies().map(slack.textOf).join('\n'),
    render: () => slack.render(card),
    /** Resolves with the first of Hero's replies that has this text. */
    sees: (wanted, timeoutMs = 60_000) =>
      until(
        () => `${wanted} in:\n${thread.render().slice(-4000)}\n${hero.log.slice(-3000)}`,
        () => thread.replies().find((message) => matches(slack.textOf(message), wanted)),
        timeoutMs,
      ),
    /** Resolves with the newest message that has this button. */
    button: (label) =>
      until(
        () => `a ${label} button in:\n${thread.render().slice(-4000)}`,
        () => slack.thread(card).findLast((message) => slack.buttonsOf(message).includes(label)),
        60_000,
      ),
    click: async (label, options) => slack.click({ message: await thread.button(label), label, ...options }),
    reaches: (...states) => hero.reaches(id, ...states),
    pane: async () =>
      (await hero.tmux.survey()).find((pane) => pane.sessionId === id && pane.role === 'main'),
  };
  return thread;
}

export function createRepo(path, env) {
  mkdirSync(path, { recursive: true });
  writeFileSync(join(path, 'README.md'), '# App\n');
  const git = (...args) => execFileSync('git', args, { cwd: path, env });
  git('init', '-q', '-b', 'main');
  git('config', 'user.name', 'Test');
  git('config', 'user.email', 'test@example.com');
  git('add', '-A');
  git('commit', '-qm', 'Start');
}
