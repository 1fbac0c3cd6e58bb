import { basename } from 'node:path';
import { z } from 'zod';
import { isMemberId } from '../domain/actor.js';

// Each message finishes a sentence that starts with the setting's name.

/** Drops white space and one pair of quotes, straight or curly. */
export function unquote(text: string): string {
  return text
    .trim()
    .replace(/^["'“”‘’]([^"“”]*)["'“”‘’]$/, '$1')
    .trim();
}

export const text = z
  .string({ error: 'must be text in quotes' })
  .trim()
  .min(1, { error: 'is empty. Give it a value, or remove it' });

export const flag = z.boolean({ error: 'must be true or false, without quotes' });

export function listOf<Item extends z.ZodType>(item: Item) {
  return z.array(item, { error: 'must be a list, such as ["one", "two"]' });
}

/** One of `choices`, in any letter case, and with `-`, `_` or a space between words. */
export function choice<const Choice extends string>(choices: readonly Choice[]) {
  const fold = (word: string) => word.toLowerCase().replace(/[-_ ]/g, '');
  return z.preprocess(
    (typed) => (typeof typed === 'string' && choices.find((one) => fold(one) === fold(typed))) || typed,
    z.enum(choices, {
      error: ({ input }) => `is ${JSON.stringify(input)}. Use one of: ${choices.join(', ')}`,
    }),
  );
}

export function decimal({ min, max, whole = false }: { min: number; max: number; whole?: boolean }) {
  const form = whole ? /^\+?\d+$/ : /^\+?\d*\.?\d+$/;
  const kind = whole ? 'a whole number' : 'a number';
  return z
    .string()
    .refine((typed) => form.test(typed) && Number(typed) >= min && Number(typed) <= max, {
      error: ({ input }) =>
        `is "${input}". Use ${kind} from ${min} to ${max}, in plain digits${whole ? '' : ' with a point for fractions'}`,
    })
    .transform(Number);
}

function words(typed: string): string[] {
  return typed.split(/[\s,;"'“”‘’[\]]+/).filter(Boolean);
}

/** Slack member ids, bare or as mentions. A user's name is refused: anyone can take a name. */
export const memberIds = z.string().transform((typed, context) => {
  const bare = words(typed.replace(/<@(\w+)(\|[^>]*)?>/g, ' $1 ')).map((word) => word.replace(/^@/, ''));
  // In lower case, only a digit tells an id from a name such as "wendy".
  const wrong = bare.filter((id) => !isMemberId(id) && !/^[uw]\d[a-z0-9]*$/i.test(id));
  if (wrong.length > 0) {
    context.addIssue(
      `has ${wrong.map((id) => `"${id}"`).join(', ')}, where a member id such as U012AB3CD belongs. In Slack, open the person's profile, then ⋮, then "Copy member ID"`,
    );
  }
  return [...new Set(bare.map((id) => id.toUpperCase()))];
});

export const variableNames = z.string().transform((typed, context) => {
  const names = words(typed).map((name) => name.replace(/^\$/, ''));
  if (!names.every((name) => /^[A-Za-z_]\w*$/.test(name))) {
    context.addIssue('takes only the names of variables, such as GH_TOKEN,NPM_TOKEN, without their values');
  }
  return [...new Set(names)];
});

export const REPO_NAME = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]*$/u;
export const REPO_NAME_RULE = 'A name is one word of letters, digits, "-", "_" and "."';

/** `name=path,name=path`. A bare path is named after its folder. */
export const repoList = z.string().transform((typed, context) => {
  const repos: { name: string; path: string }[] = [];
  for (const entry of typed.split(/[,\n]/).map(unquote).filter(Boolean)) {
    const [, named, rest] = /^([^=/]*)=(.*)$/.exec(entry) ?? [];
    const path = unquote(rest ?? entry);
    const name = unquote(named ?? basename(path));

    if (!path || !REPO_NAME.test(name)) {
      context.addIssue(`has "${entry}". Write name=path, such as api=~/src/api. ${REPO_NAME_RULE}`);
    } else if (repos.some((repo) => repo.name.toLowerCase() === name.toLowerCase())) {
      context.addIssue(`names "${name}" twice. Give each repo a name of its own`);
    } else {
      repos.push({ name, path });
    }
  }
  return repos;
});

const TOKEN_KINDS = {
  xoxb: { what: 'a bot token', variable: 'SLACK_BOT_TOKEN', page: 'OAuth & Permissions' },
  xapp: { what: 'an app-level token', variable: 'SLACK_APP_TOKEN', page: 'Basic Information' },
};

export function slackToken(prefix: keyof typeof TOKEN_KINDS) {
  const { what, page } = TOKEN_KINDS[prefix];
  const otherPrefix = prefix === 'xoxb' ? 'xapp' : 'xoxb';
  const other = TOKEN_KINDS[otherPrefix];
  return z.string().refine((typed) => new RegExp(`^${prefix}-[\\w.-]+$`).test(typed), {
    error: ({ input }) =>
      String(input).startsWith(`${otherPrefix}-`)
        ? `holds ${other.what}, which belongs in ${other.variable}. Are the two swapped?`
        : `must be ${what}: one word that starts with "${prefix}-". Copy it from "${page}" in the Slack app's settings`,
  });
}

export const baseUrl = z
  .url({ protocol: /^https?$/, error: 'must be an http or https address, such as https://slack.com/api/' })
  .transform((url) => url.replace(/\/?$/, '/'));

/** The address of a whole site, as a browser writes it in `Origin`. */
export const httpsOrigin = z.string().transform((typed, context) => {
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  if (url?.protocol === 'https:' && url.href === `${url.origin}/` && !url.host.includes('*'))
    return url.origin;
  context.addIssue('must be an https address with no path, such as https://hero.example.com');
  return z.NEVER;
});

/** `host:port`, where an IPv6 host stands in brackets. */
export const address = z.string().transform((typed, context) => {
  const [, bracketed, plain, digits] =
    /^(?:\w+:\/\/)?(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})\/?$/i.exec(unquote(typed)) ?? [];
  const [host, port] = [bracketed ?? plain ?? '', Number(digits)];
  if (!(port >= 1 && port <= 65_535))
    context.addIssue(`is "${typed}". Write a host and a port, such as 0.0.0.0:4377 or hub.example.com:4377`);
  return { host, port };
});
