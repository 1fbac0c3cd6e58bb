import { z } from 'zod';
import { unquote, usageOf } from '../../api/verbs.js';
import { globalVerb, isOffered, ownSession, suits, type Verb } from './command.js';
import { allRepos } from './machines.js';

const IN_THREAD = "In a session's thread, a reply goes to the session, and these are commands:";

export const help = globalVerb({
  name: 'help',
  summary: 'List the commands, or explain one',
  access: 'reader',
  except: ['cli'],
  readOnly: true,
  words: ['[topic...]'],
  input: z.object({ topic: z.string().optional() }),
  run(context, { topic = '' }) {
    const { verbs, caller, runtimes, store } = context;
    const session = ownSession({ store, caller });
    const offered = verbs.filter((verb) => !verb.hidden && isOffered(verb, caller.actor.via));
    const wanted = unquote(topic.trim()).replace(/^[!/]/, '').toLowerCase();
    const named = offered.find(({ name }) => name === wanted);
    if (named)
      return {
        text: [lineOf(named, named.onSession || caller.sessionId ? '!' : '/hero '), ...flagsOf(named)].join(
          '\n',
        ),
      };

    const inThread = groupsOf(offered.filter((verb) => isForThread(verb) && suits(verb, session)));
    const sections = inThread.map(([group, members]) =>
      [`${group}:`, ...members.map((verb) => lineOf(verb, '!'))].join('\n'),
    );
    const section = sections.find((text) => text.toLowerCase().startsWith(`${wanted}:`));
    if (section) return { text: section };
    if (caller.sessionId) return { text: [IN_THREAD, ...sections].join('\n\n') };

    const repos = allRepos(context).map(({ name }) => name);
    const lines = [
      ...offered.filter(({ onSession }) => !onSession).map((verb) => lineOf(verb, '/hero ')),
      '`/hero status|pause|resume|stop|end|inspect [session]` Act on a session from outside its thread',
      `Runtimes: ${[...runtimes.keys()].join(', ')}. Repos: ${repos.join(', ')}.`,
      '',
      IN_THREAD,
      ...inThread.map(
        ([group, members]) => `${group}: ${members.map(({ name }) => `\`!${name}\``).join(' ')}`,
      ),
      '`/hero help <command>` explains one.',
    ];
    return { text: lines.join('\n') };
  },
});

function isForThread({ onSession, group }: Verb): boolean {
  return onSession || group === 'Later';
}

function lineOf(verb: Verb, prefix: string): string {
  return `\`${`${prefix}${verb.name} ${usageOf(verb)}`.trim()}\` ${verb.summary}`;
}

function flagsOf({ flags = {} }: Verb): string[] {
  return Object.entries(flags).map(
    ([name, flag]) => `\`${`--${name} ${flag.value ?? ''}`.trim()}\` ${flag.help}`,
  );
}

function groupsOf(verbs: Verb[]): [group: string, members: Verb[]][] {
  const groupOf = ({ group = 'More' }: Verb): string => group;
  return [...new Set(verbs.map(groupOf))].map((group) => [
    group,
    verbs.filter((verb) => groupOf(verb) === group),
  ]);
}
