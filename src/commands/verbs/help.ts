import { z } from 'zod';
import { type Command, globalCommand, isOffered, suits } from '../command.js';
import { usageOf } from '../words.js';

export const help = globalCommand({
  name: 'help',
  summary: 'List the commands',
  access: 'reader',
  via: ['slack', 'dashboard', 'personal'],
  readOnly: true,
  words: ['[topic...]'],
  input: z.object({}),
  run({ commands, caller, runtimes, settings, store }) {
    const session = caller.sessionId ? store.sessions.get(caller.sessionId) : undefined;
    const offered = commands.filter((command) => !command.hidden && isOffered(command, caller.actor.via));
    const line = (prefix: string) => (command: Command) =>
      `\`${`${prefix}${command.name} ${command.name === 'help' ? '' : usageOf(command)}`.trim()}\` ${command.summary}`;
    const inThread = [
      "In a session's thread, a reply goes to the session, and these are commands:",
      ...offered.filter((command) => command.onSession && suits(command, session)).map(line('!')),
    ];
    if (caller.sessionId) return { text: inThread.join('\n') };

    const repos = settings().repos.map(({ name }) => name);
    const anywhere = [
      ...offered.filter(({ onSession }) => !onSession).map(line('/hero ')),
      '`/hero status|pause|resume|stop|end|inspect [session]` Act on a session from outside its thread',
      `Runtimes: ${[...runtimes.keys()].join(', ')}. Repos: ${repos.join(', ')}.`,
    ];
    return { text: [...anywhere, '', ...inThread].join('\n') };
  },
});
