import { type Command, Option } from 'commander';
import { heroPaths, prepareHome } from '../config/paths.js';
import { succeeds } from '../domain/async.js';
import { CRON_COMMAND_CHARS, cronLine } from '../install/service/cron.js';
import { type Definition, defineService, type Manager, PASS_MINUTES } from '../install/service/definition.js';
import {
  install,
  installedManager,
  isInstalled,
  MANAGERS,
  PLATFORM_MANAGER,
  uninstall,
} from '../install/service/managers.js';
import { proxyFileOf, saveProxies } from '../install/service/proxy-file.js';
import { ask } from './ask.js';

const ANSWER_MS = 5000;

interface Options {
  manager?: keyof typeof MANAGERS;
  json?: boolean;
}

export function registerService(program: Command): void {
  const service = program.command('service').description('Run Hero under launchd, systemd or cron');
  const managerOption = (...more: string[]) =>
    new Option('--manager <name>', `${PLATFORM_MANAGER} by default`).choices([
      ...Object.keys(MANAGERS),
      ...more,
    ]);

  service
    .command('install')
    .description("Start the daemon now and at each login, with this folder's settings, and schedule the pass")
    .addOption(managerOption('cron'))
    .option('--print', 'print the files, and install nothing')
    .action(installService);
  service
    .command('uninstall')
    .description('Stop the daemon and remove the service. Sessions keep running')
    .addOption(managerOption())
    .action(uninstallService);
  service
    .command('status')
    .description('Say whether the service is installed, and whether the daemon answers')
    .addOption(managerOption())
    .option('--json', 'print JSON')
    .action(showStatus);
}

async function installService(options: {
  manager?: Options['manager'] | 'cron';
  print?: boolean;
}): Promise<void> {
  const paths = heroPaths(process.env);
  const definition = defineService(paths.home, process.cwd(), process.env);
  await warn(definition, options.manager === 'cron' ? 'cron' : chosen(options.manager).name);
  // The log file's folder has to be there before the first run.
  if (!options.print) await prepareHome(paths);
  await keepProxies(definition, options.print);
  if (options.manager === 'cron') return printCronLine(definition);

  const manager = chosen(options.manager);
  if (options.print) {
    for (const { path, text } of manager.files(definition)) console.log(`# ${path}\n${text}`);
    return;
  }

  const runsByHand = !isInstalled(manager) && (await daemonAnswers());
  await install(manager, definition);
  console.log(`Installed the daemon, and a pass every ${PASS_MINUTES} minutes, under ${manager.name}:`);
  console.log([...manager.paths.map((path) => `  ${path}`), ...manager.advice(definition)].join('\n'));
  if (runsByHand)
    console.log('Hero is already running outside the service. Stop that one, and the service takes over.');
}

async function warn(definition: Definition, manager: string): Promise<void> {
  const { serviceWarnings } = await import('../install/service/warnings.js');
  for (const warning of await serviceWarnings(definition, manager, process.env)) console.error(warning);
}

/** Writes the proxy's variables, unless the files are only to be printed. Their values are never shown. */
async function keepProxies({ proxies, proxyFile }: Definition, print = false): Promise<void> {
  if (!print) await saveProxies(proxyFile, proxies);
  const names = Object.keys(proxies).join(', ');
  if (!names) return;
  const when = print ? 'An install without --print writes that file.' : 'Only you can read that file.';
  console.error(`The service takes ${names} from ${proxyFile}. ${when}`);
}

function printCronLine(definition: Definition): void {
  const line = cronLine(definition);
  console.error('Add this line with `crontab -e`. To uninstall, remove it there.');
  if (Buffer.byteLength(line) > CRON_COMMAND_CHARS)
    console.error('It is longer than most crons take. Run this again with a shorter PATH.');
  console.log(line);
}

async function uninstallService(options: Options): Promise<void> {
  const manager = chosen(options.manager);
  if (!isInstalled(manager))
    return console.log(`No ${manager.name} service is installed for this HERO_HOME.`);
  await uninstall(manager).finally(() => saveProxies(proxyFileOf(heroPaths(process.env).home), {}));
  console.log('Removed the service. Sessions keep running, and the next daemon picks them up.');
}

async function showStatus(options: Options): Promise<void> {
  const manager = chosen(options.manager);
  const installed = isInstalled(manager);
  const { active, scheduled } = installed ? await manager.state() : { active: false, scheduled: false };
  const answers = await daemonAnswers();
  const files = installed ? manager.paths : [];
  if (options.json) {
    const status = { manager: manager.name, installed, active, scheduled, answers, files };
    return console.log(JSON.stringify(status, null, 2));
  }

  console.log(
    installed
      ? `Installed under ${manager.name}: the daemon is ${active ? '' : 'not '}active, and the pass is ${scheduled ? '' : 'not '}scheduled.`
      : `Not installed under ${manager.name}. \`hero service install\` does that.`,
  );
  for (const file of files) console.log(`  ${file}`);
  console.log(answers ? 'The daemon answers.' : 'The daemon does not answer. `hero doctor` may say why.');
}

function chosen(name: Options['manager']): Manager {
  const { env } = process;
  const { home } = heroPaths(env);
  return name
    ? MANAGERS[name](home, env)
    : (installedManager(home, env) ?? MANAGERS[PLATFORM_MANAGER](home, env));
}

function daemonAnswers(): Promise<boolean> {
  return succeeds(ask('sessions', {}, ANSWER_MS));
}
