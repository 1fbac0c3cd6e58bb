import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { type Environment, homeOf } from '../../config/user-folders.js';
import { succeeds } from '../../domain/async.js';
import { control, type Definition, homeTag, type Manager, PASS_MINUTES } from './definition.js';

const BOOTSTRAP_ATTEMPTS = 25;

export function launchd(home: string, env: Environment): Manager {
  const daemon = `hero-harness.${homeTag(home)}`;
  const pass = `${daemon}.supervise`;
  const domain = `gui/${process.getuid?.()}`;
  const pathOf = (label: string) => join(homeOf(env), 'Library/LaunchAgents', `${label}.plist`);
  const launchctl = (...args: string[]) => control('launchctl', args, env);
  const describe = (label: string) => launchctl('print', `${domain}/${label}`).catch(() => undefined);

  /** Returns whether anything was loaded. The pass goes first, or it would bring the daemon back. */
  async function bootOut(): Promise<boolean> {
    const passWas = await succeeds(launchctl('bootout', `${domain}/${pass}`));
    return (await succeeds(launchctl('bootout', `${domain}/${daemon}`))) || passWas;
  }

  /** `bootout` may return before the old job is gone, and until then `bootstrap` fails. */
  async function bootstrap(label: string, attempts: number): Promise<void> {
    try {
      await launchctl('bootstrap', domain, pathOf(label));
    } catch (error) {
      if (attempts === 1) throw error;
      await delay(1000);
      await bootstrap(label, attempts - 1);
    }
  }

  return {
    name: 'launchd',
    paths: [daemon, pass].map(pathOf),
    advice: ({ logFile }) => [`Its log: ${logFile}`, 'It runs while you are logged in.'],
    files: (definition) => [
      {
        path: pathOf(daemon),
        text: agent(definition, daemon, 'serve', {
          RunAtLoad: true,
          KeepAlive: true,
          // launchd throttles the CPU and disk of other types, and the sessions would inherit that.
          ProcessType: 'Interactive',
          StandardOutPath: definition.logFile,
        }),
      },
      {
        path: pathOf(pass),
        text: agent(definition, pass, 'supervise', { StartInterval: PASS_MINUTES * 60 }),
      },
    ],
    async load() {
      const attempts = (await bootOut()) ? BOOTSTRAP_ATTEMPTS : 1;
      for (const label of [daemon, pass]) await bootstrap(label, attempts);
    },
    unload: async () => void (await bootOut()),
    restart: async () => void (await launchctl('kickstart', '-k', `${domain}/${daemon}`)),
    state: async () => ({
      active: /\bstate = running\b/.test((await describe(daemon)) ?? ''),
      scheduled: (await describe(pass)) !== undefined,
    }),
  };
}

type Value = string | number | boolean | Value[] | { [key: string]: Value };

function agent(definition: Definition, label: string, verb: string, own: Record<string, Value>): string {
  const job = {
    Label: label,
    ProgramArguments: [...definition.command, verb],
    WorkingDirectory: definition.cwd,
    EnvironmentVariables: definition.env,
    AbandonProcessGroup: true,
    StandardErrorPath: definition.logFile,
    ...own,
  };
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
${linesOf(job).join('\n')}
</plist>
`;
}

function linesOf(value: Value): string[] {
  if (typeof value === 'boolean') return [`<${value}/>`];
  if (typeof value === 'number') return [`<integer>${value}</integer>`];
  if (typeof value === 'string')
    return [`<string>${value.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</string>`];

  const [tag, inner] = Array.isArray(value)
    ? ['array', value.flatMap(linesOf)]
    : ['dict', Object.entries(value).flatMap(([key, item]) => [`<key>${key}</key>`, ...linesOf(item)])];
  return [`<${tag}>`, ...inner.map((line) => `  ${line}`), `</${tag}>`];
}
