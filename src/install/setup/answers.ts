import { checkVariable } from '../../config/environment.js';
import { hideTokens } from '../../config/problems.js';
import { realFolder } from '../../config/repos.js';
import { type Environment, expandPath } from '../../config/user-folders.js';
import { unquote } from '../../config/values.js';
import { VARIABLES } from '../../config/variables.js';

/** The variables that setup writes, and the flag for each. */
export const QUESTIONS = [
  { name: 'SLACK_BOT_TOKEN', flag: '--bot-token', option: 'botToken', slackNeeds: true },
  { name: 'SLACK_APP_TOKEN', flag: '--app-token', option: 'appToken', slackNeeds: true },
  { name: 'HERO_ALLOWED_USERS', flag: '--users', option: 'users', slackNeeds: true },
  { name: 'HERO_ADMIN_USERS', flag: '--admins', option: 'admins', slackNeeds: false },
  { name: 'HERO_REPOS', flag: '--repos', option: 'repos', slackNeeds: false },
] as const;

export type AnswerName = (typeof QUESTIONS)[number]['name'];
export type Answers = Partial<Record<AnswerName, string>>;

/** What typed paths are relative to. */
export interface PathBase {
  env: Environment;
  cwd: string;
}

/** What is known before any question is asked. */
export interface SetupContext extends PathBase {
  /** From the flags, checked. */
  given: Answers;
  /** From the environment and the `.env` files, where valid. */
  current: Answers;
  slack: boolean;
  /** Where to check the tokens. Without it, they are not checked. */
  apiUrl?: string;
}

/** Checks what a person typed, and gives it in the form that is saved. */
export async function readAnswer(
  name: AnswerName,
  typed: string,
  where: PathBase,
): Promise<{ value: string } | { fault: string }> {
  const value = unquote(typed);
  const faults = checkVariable(name, value);
  if (faults.length > 0) return { fault: hideTokens(faults.join(' ')) };

  if (name === 'HERO_REPOS') return readRepos(value, where);
  return { value: [VARIABLES.shape[name].parse(value)].flat().join(',') };
}

/** Paths are saved absolute, because a service starts in another folder. */
async function readRepos(list: string, { env, cwd }: PathBase) {
  const entries: string[] = [];
  const faults: string[] = [];
  for (const repo of VARIABLES.shape.HERO_REPOS.parse(list)) {
    const path = expandPath(repo.path, cwd, env);
    const folder = await realFolder(path);
    if ('fault' in folder) faults.push(`${path} ${folder.fault}. Give the path of a folder.`);
    else if (path.includes(',')) faults.push(`${path} has a comma in it. Name this repo in hero.toml.`);
    entries.push(`${repo.name}=${path}`);
  }
  return faults.length > 0 ? { fault: hideTokens(faults.join(' ')) } : { value: entries.join(',') };
}
