import { join, resolve } from 'node:path';
import { configHomeOf, type Environment, homeOf } from '../../config/user-folders.js';
import { succeeds } from '../../domain/async.js';
import { control, type Definition, homeTag, type Manager, PASS_MINUTES } from './definition.js';

const TIMER_UNIT = `[Unit]
Description=Hero supervisor schedule

[Timer]
OnActiveSec=${PASS_MINUTES}min
OnUnitActiveSec=${PASS_MINUTES}min

[Install]
WantedBy=timers.target
`;

export function systemd(home: string, env: Environment): Manager {
  const folder = resolve(homeOf(env), configHomeOf(env), 'systemd/user');
  const stem = `hero-${homeTag(home)}`;
  const [daemon, pass, timer] = [`${stem}.service`, `${stem}-supervise.service`, `${stem}-supervise.timer`];
  const systemctl = (...args: string[]) => control('systemctl', ['--user', ...args], env);

  return {
    name: 'systemd',
    paths: [daemon, pass, timer].map((unit) => join(folder, unit)),
    advice: () => [
      `Its log: journalctl --user -u ${daemon}`,
      'To keep it running while you are logged out, and start it at boot: loginctl enable-linger',
    ],
    files: (definition) => [
      { path: join(folder, daemon), text: daemonUnit(definition) },
      { path: join(folder, pass), text: passUnit(definition) },
      { path: join(folder, timer), text: TIMER_UNIT },
    ],
    async load() {
      await systemctl('daemon-reload');
      await systemctl('enable', daemon, timer);
      await systemctl('restart', daemon, timer);
    },
    async unload() {
      // The pass goes first, or it would bring the daemon back.
      await systemctl('disable', '--now', timer);
      await systemctl('stop', pass);
      await systemctl('disable', '--now', daemon);
    },
    forget: async () => void (await systemctl('daemon-reload')),
    restart: async () => void (await systemctl('restart', daemon)),
    state: async () => ({
      active: await succeeds(systemctl('is-active', daemon)),
      scheduled: await succeeds(systemctl('is-active', timer)),
    }),
  };
}

function daemonUnit(definition: Definition): string {
  return `[Unit]
Description=Hero daemon
StartLimitIntervalSec=0

[Service]
${howToRun(definition, 'serve')}
Restart=always
RestartSec=5
TimeoutStopSec=20
# tmux and the sessions are in this unit's control group, and must outlive the daemon.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`;
}

function passUnit(definition: Definition): string {
  return `[Unit]
Description=Hero supervisor pass

[Service]
Type=oneshot
${howToRun(definition, 'supervise')}
`;
}

function howToRun({ cwd, command, env }: Definition, verb: string): string {
  // systemd refuses a program whose path has a quote or a backslash, and reads `$` differently there.
  const program = /["'\\$]/.test(command[0]) ? ['/usr/bin/env', ...command] : command;
  const words = program.map((word) => quoted(word).replaceAll('$', '$$$$'));
  return [
    // This setting takes no quotes. A slash keeps a last space or backslash from being read as syntax.
    `WorkingDirectory=${cwd.replaceAll('%', '%%').replace(/[ \\]$/, '$&/')}`,
    ...Object.entries(env).map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`),
    `ExecStart=${words.join(' ')} ${verb}`,
  ].join('\n');
}

function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
}
