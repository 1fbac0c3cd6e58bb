import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { log, outro } from '@clack/prompts';
import { updateEnvFile } from '../../config/env-writer.js';
import { checkVariable, fileLayer, mergeLayers, processLayer } from '../../config/environment.js';
import { chosenToml } from '../../config/load.js';
import { heroPaths, prepareHome } from '../../config/paths.js';
import { type Problem, settingsError } from '../../config/problems.js';
import { useProxies } from '../../config/proxy.js';
import { addAllowedDomains } from '../../config/toml-writer.js';
import type { Environment } from '../../config/user-folders.js';
import { unquote } from '../../config/values.js';
import { HeroError } from '../../domain/errors.js';
import { checkCredentials, createAppLink } from '../../front-ends/slack/credentials.js';
import { type Answers, type PathBase, QUESTIONS, readAnswer, type SetupContext } from './answers.js';
import { PACKAGE_REGISTRIES } from './registries.js';
import { askForRegistries, askForTheRest } from './wizard.js';

export interface SetupFlags extends Partial<Record<(typeof QUESTIONS)[number]['option'], string>> {
  home?: boolean;
  check: boolean;
  slack: boolean;
  registries?: boolean;
  link?: boolean;
  yes?: boolean;
}

/** True if a person has gone through the wizard, and wants what they saved checked. */
export async function runSetup(flags: SetupFlags, env: Environment, cwd: string): Promise<boolean> {
  if (flags.link) {
    console.log(await createAppLink());
    return false;
  }

  const paths = heroPaths(env);
  const inCwd = join(cwd, '.env');
  const inHome = join(paths.home, '.env');
  const file = flags.home || (!existsSync(inCwd) && existsSync(inHome)) ? inHome : inCwd;

  const problems: Problem[] = [];
  const layers = [
    processLayer(env, cwd),
    await fileLayer(inCwd, problems),
    await fileLayer(inHome, problems),
  ];
  const merged = mergeLayers(layers, []);
  const { variables, origin } = merged;
  // Other bad values are asked for again or left alone, but this one decides where the tokens are sent.
  const urlLayer = origin('SLACK_API_URL');
  if (urlLayer) {
    const faults = checkVariable('SLACK_API_URL', unquote(urlLayer.values.SLACK_API_URL ?? ''));
    problems.push(...faults.map((message) => ({ source: urlLayer.source, message })));
  }
  if (problems.length > 0) throw settingsError(problems);
  await useProxies(merged.environment);

  const current: Answers = {};
  // Saved as well, so that tokens need not be flags, which other users can see.
  const inherited: Answers = {};
  for (const { name, slackNeeds } of QUESTIONS) {
    const layer = origin(name);
    const value = unquote(layer?.values[name] ?? '');
    if (!value || checkVariable(name, value).length > 0) continue;
    current[name] = value;
    if (flags.slack && slackNeeds && layer === layers[0]) inherited[name] = value;
  }

  const given = await readFlags(flags, { env, cwd });
  const apiUrl = flags.check ? variables.SLACK_API_URL : undefined;
  const context: SetupContext = { env, cwd, given, current, slack: flags.slack, apiUrl };
  const complete = flags.slack
    ? QUESTIONS.every(({ name, slackNeeds }) => !slackNeeds || given[name])
    : given.HERO_REPOS !== undefined;
  const interactive = process.stdin.isTTY && process.stdout.isTTY && !flags.yes && !complete;
  const answers = {
    ...inherited,
    ...(await (interactive ? askForTheRest(context) : acceptUnattended(context))),
  };

  const withRegistries = flags.registries ?? (interactive && (await askForRegistries()));

  if (file === inHome || withRegistries) await prepareHome(paths);
  const chosen = chosenToml(merged);
  const toml = chosen ? [chosen.path] : [cwd, paths.home].map((folder) => join(folder, 'hero.toml'));
  const listedIn = withRegistries && (await addAllowedDomains({ toml }, PACKAGE_REGISTRIES));
  await updateEnvFile(file, answers);

  const stronger = layers.slice(0, file === inCwd ? 1 : 2);
  const notes = Object.entries(answers).flatMap(([name, value]) => {
    const rival = stronger.find(({ values }) => values[name]);
    return rival && rival.values[name] !== value
      ? [
          `${name} has another value in ${rival.source === 'environment' ? 'the environment' : rival.source}, which wins. Remove it there.`,
        ]
      : [];
  });
  const next = `Saved ${file}${listedIn ? ` and ${listedIn}` : ''}. Start or restart Hero with "npm start" or "hero serve"${flags.slack ? ', then type /hero help in Slack' : ''}.`;
  if (!interactive) {
    console.log([...notes, next].join('\n'));
    return false;
  }
  for (const note of notes) log.warn(note);
  outro(next);
  return flags.check;
}

async function readFlags(flags: SetupFlags, where: PathBase): Promise<Answers> {
  const given: Answers = {};
  const faults: string[] = [];
  for (const { name, flag, option } of QUESTIONS) {
    const typed = flags[option];
    if (typed === undefined) continue;
    const answer = await readAnswer(name, typed, where);
    if ('fault' in answer) faults.push(`  - ${flag}: ${answer.fault}`);
    else given[name] = answer.value;
  }
  if (faults.length > 0) throw new HeroError('invalid_input', ['Nothing was saved.', ...faults].join('\n'));
  return given;
}

/** Setup with no questions: the answers to save, or an error that says what is lacking. */
async function acceptUnattended({ given, current, slack, apiUrl }: SetupContext): Promise<Answers> {
  if (!slack) return given;

  const known = { ...current, ...given };
  const { SLACK_BOT_TOKEN: botToken, SLACK_APP_TOKEN: appToken } = known;
  const lacking = QUESTIONS.filter(({ name, slackNeeds }) => slackNeeds && !known[name]).map(
    ({ flag }) => flag,
  );
  if (!botToken || !appToken || lacking.length > 0) {
    throw new HeroError(
      'invalid_input',
      `Setup cannot ask questions here, and lacks ${lacking.join(', ')}. Give those, or run it in a terminal without --yes.\n` +
        '"hero setup --link" prints the link that creates the Slack app.',
    );
  }
  if (!apiUrl) return given;

  const problems: string[] = [];
  for (const finding of await checkCredentials({ botToken, appToken }, apiUrl)) {
    const line = `${finding.subject}: ${finding.detail}${finding.level === 'ok' ? '' : ` ${finding.fix}`}`;
    if (finding.level === 'problem') problems.push(`  - ${line}`);
    else console.log(line);
  }
  if (problems.length === 0) return given;
  throw new HeroError(
    'invalid_input',
    ['Nothing was saved. Fix this, or add --no-check to save it all the same.', ...problems].join('\n'),
  );
}
