import { HERO_COMMAND } from '../../config/installation.js';
import { splitCommand } from '../../config/personal.js';
import type { Settings } from '../../config/settings.js';
import { homeOf } from '../../config/user-folders.js';

export interface Launch {
  command: string;
  args: string[];
  env: Record<string, string>;
}

type Surroundings = Pick<
  Settings,
  'environment' | 'slack' | 'slackUserToken' | 'slackApiUrl' | 'slackRateScale'
>;

/** How to start the backend. `hero` means this installation, which need not be on the PATH. */
export function launchOf(commandLine: string, settings: Surroundings, withheld: RegExp[] = []): Launch {
  const { environment, slack, slackUserToken, slackApiUrl, slackRateScale } = settings;
  const home = homeOf(environment);
  const [program = '', ...args] = splitCommand(commandLine).map((word) =>
    word.replace(/^~(?=\/)/, () => home),
  );

  const botTokens = slack ? [slack.botToken, slack.appToken] : [];
  const passed = Object.entries(environment).filter(
    ([name, value]) =>
      !withheld.some((pattern) => pattern.test(name)) && !botTokens.some((token) => value.includes(token)),
  );
  const env = {
    ...Object.fromEntries(passed),
    ...(slackUserToken && { SLACK_USER_TOKEN: slackUserToken }),
    SLACK_API_URL: slackApiUrl,
    HERO_SLACK_RATE_SCALE: `${slackRateScale}`,
  };
  const [command, ...lead] = program === 'hero' ? HERO_COMMAND : [program];
  return { command, args: [...lead, ...args], env };
}
