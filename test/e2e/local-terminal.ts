import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { until } from '../support/until.js';

/** How a person starts each CLI. Without `--no-daemon`, Codex would leave a server running after the test. */
const VERBS = {
  claude: {
    start: ['claude', '--permission-mode', 'manual'],
    resume: ['claude', '--continue'],
    fork: ['claude', '--continue', '--fork-session'],
  },
  codex: {
    start: ['codex', '--no-daemon'],
    resume: ['codex', 'resume', '--last', '--no-daemon'],
    fork: ['codex', 'fork', '--last', '--no-daemon'],
  },
};

/** The user's own terminals: a tmux server that Hero knows nothing of. */
export function localTerminals(hero) {
  const env = Object.fromEntries(Object.entries(hero.env).filter(([name]) => !/^(HERO|SLACK)_/.test(name)));
  const tmux = async (...args) =>
    (await promisify(execFile)('tmux', ['-S', join(hero.root, 'own'), '-f', '/dev/null', ...args], { env }))
      .stdout;

  return {
    env,
    close: () => tmux('kill-server').catch(() => {}),

    /** Resolves once the CLI shows `shown`, which by default is the answer to its first prompt. */
    async run(
      agent,
      cwd,
      prompt,
      { how = 'start', argv = VERBS[agent][how], shown = `You said: ${prompt}` } = {},
    ) {
      const name = randomUUID();
      await tmux('new', '-d', '-s', name, '-x', '160', '-y', '60', '-c', cwd, ...argv, prompt);
      let screen = '';
      const shows = (text) =>
        until(
          () => `${text} on:\n${screen}`,
          async () => {
            screen = await tmux('capture-pane', '-p', '-t', name);
            return screen.includes(text);
          },
          60_000,
        );
      const type = async (text) => {
        await tmux('set-buffer', '-b', name, text, ';', 'paste-buffer', '-p', '-b', name, '-t', name);
        await shows(text);
        await tmux('send-keys', '-t', name, 'Enter');
      };
      await shows(shown);

      return {
        shows,
        type,
        press: (key) => tmux('send-keys', '-t', name, key),
        async chat(text) {
          await type(text);
          await shows(`You said: ${text}`);
        },
        async kill() {
          const pid = Number(await tmux('display-message', '-p', '-t', name, '#{pane_pid}'));
          process.kill(-pid, 'SIGKILL');
          // tmux can miss a child's exit, and then keeps it as a zombie until the next one.
          await until('the CLI to be reaped', async () => {
            await tmux('run-shell', 'true').catch(() => {});
            return promisify(execFile)('ps', ['-p', `${pid}`]).then(
              () => false,
              () => true,
            );
          });
        },
        async quit() {
          await type('/exit');
          await until('the CLI to exit', () =>
            tmux('has-session', '-t', name).then(
              () => false,
              () => true,
            ),
          );
        },
      };
    },
  };
}
