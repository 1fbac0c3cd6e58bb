import { confirm, intro, log, password, select, text } from '@clack/prompts';
import { HeroError } from '../../domain/errors.js';
import { checkAppToken, checkBotToken, createAppLink } from '../../front-ends/slack/credentials.js';
import { type AnswerName, type Answers, readAnswer, type SetupContext } from './answers.js';

const TOKENS = [
  {
    name: 'SLACK_BOT_TOKEN',
    label: 'Bot token (xoxb-…)',
    where: 'Open "Install App", install it to your workspace, and copy the Bot User OAuth Token.',
    check: checkBotToken,
  },
  {
    name: 'SLACK_APP_TOKEN',
    label: 'App-level token (xapp-…)',
    where:
      'Open "Basic Information", then "App-Level Tokens". Generate one with the scope connections:write.',
    check: checkAppToken,
  },
] as const;

/** Asks for what the flags did not give. It writes nothing, so leaving at any question changes nothing. */
export async function askForTheRest(context: SetupContext): Promise<Answers> {
  const answers = { ...context.given };
  intro('Hero setup');

  if (context.slack) {
    if (!context.given.SLACK_BOT_TOKEN && !context.current.SLACK_BOT_TOKEN) {
      log.step('Open this link, pick a workspace and press Create. Everything is filled in.');
      // Bare, because the wizard's margin would be copied with the link.
      console.log(`\n${await createAppLink()}\n`);
    }
    for (const token of TOKENS) answers[token.name] = await askForToken(token, context);

    if (!answers.HERO_ALLOWED_USERS) {
      log.step(
        'Whoever you allow can run programs on this machine.\nFor an id: Slack profile, ⋮, "Copy member ID".',
      );
      const message = 'Member ids that may use Hero, comma-separated';
      answers.HERO_ALLOWED_USERS = await askForList(
        'HERO_ALLOWED_USERS',
        message,
        context,
        'Give at least your own id.',
      );
    }
  }

  const message = 'Repos, as name=path,name=path (empty for a scratch playground)';
  answers.HERO_REPOS ??= await askForList('HERO_REPOS', message, context);
  return answers;
}

export function askForRegistries(): Promise<boolean> {
  log.step(
    'A sandboxed session asks in its thread before it reaches a new host. A host that is listed never asks.',
  );
  return answered(
    confirm({
      message: 'List the usual package registries (npm, PyPI, crates, Go, Maven, RubyGems)?',
      initialValue: false,
    }),
  );
}

async function askForToken(question: (typeof TOKENS)[number], context: SetupContext): Promise<string> {
  let token =
    context.given[question.name] ?? (await typeToken(question, context, context.current[question.name]));

  while (context.apiUrl) {
    const findings = await question.check(token, context.apiUrl);
    for (const finding of findings) {
      if (finding.level === 'ok') log.success(`${finding.subject}: ${finding.detail}`);
      else
        log[finding.level === 'warning' ? 'warn' : 'error'](
          `${finding.subject}: ${finding.detail}\n${finding.fix}`,
        );
    }
    if (findings.every(({ level }) => level !== 'problem')) break;

    const next = await answered(
      select({
        message: 'What now?',
        options: [
          { value: 'replace', label: 'Enter another token' },
          { value: 'retry', label: 'Check this one again' },
          { value: 'keep', label: 'Keep it all the same' },
        ],
      }),
    );
    if (next === 'keep') break;
    if (next === 'replace') token = await typeToken(question, context);
  }
  return token;
}

async function typeToken(
  { name, label, where }: (typeof TOKENS)[number],
  context: SetupContext,
  saved?: string,
) {
  if (!saved) log.step(where);
  for (;;) {
    const typed = await answered(
      password({ message: saved ? `${label}, or Enter to keep the current one` : label }),
    );
    const answer = await readAnswer(name, typed?.trim() || saved || '', context);
    if ('value' in answer) return answer.value;
    log.error(answer.fault);
  }
}

/** With `ifEmpty`, an empty list is refused in those words. */
async function askForList(
  name: AnswerName,
  message: string,
  context: SetupContext,
  ifEmpty?: string,
): Promise<string> {
  let typed = context.current[name] ?? '';
  for (;;) {
    typed = await answered(text({ message, initialValue: typed }));
    const answer = await readAnswer(name, typed, context);
    if ('fault' in answer) log.error(answer.fault);
    else if (!answer.value && ifEmpty) log.error(ifEmpty);
    else return answer.value;
  }
}

async function answered<Value>(prompt: Promise<Value>): Promise<Exclude<Value, symbol>> {
  const value = await prompt;
  if (typeof value === 'symbol') {
    throw new HeroError('invalid_input', 'Setup was cancelled, and nothing was saved.');
  }
  return value as Exclude<Value, symbol>;
}
