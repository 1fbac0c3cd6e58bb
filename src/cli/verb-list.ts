// The build replaces this module with its value, so that the command line starts without loading the engine.

import { fieldOf, type VerbTraits } from '../api/verbs.js';
import { VERBS } from '../engine/commands/catalogue.js';
import { isOffered } from '../engine/commands/command.js';
import { DASHBOARD_VERB } from '../front-ends/dashboard/verbs.js';

/** The command line has its own form of these, which works while the daemon is down. */
const LOCAL = ['doctor', 'supervise'];

export interface CliVerb
  extends Pick<VerbTraits, 'name' | 'summary' | 'usage' | 'flags' | 'proposes' | 'longestSeconds'> {
  /** Each as help writes it, with the input field that it fills. */
  words: { word: string; field: string }[];
}

export const CLI_VERBS: CliVerb[] = [...VERBS, { ...DASHBOARD_VERB, onSession: false }]
  .filter((verb) => !verb.hidden && isOffered(verb, 'cli') && !LOCAL.includes(verb.name))
  .map(({ name, summary, usage, flags, proposes, longestSeconds, onSession, words = [] }) => ({
    ...{ name, summary, usage, flags, proposes, longestSeconds },
    words: [...(onSession ? ['<session>'] : []), ...words].map((word) => ({ word, field: fieldOf(word) })),
  }));
