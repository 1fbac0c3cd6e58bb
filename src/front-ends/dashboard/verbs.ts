import type { VerbTraits } from '../../api/verbs.js';

/** On its own, so that the command line can offer it without loading the dashboard. */
export const DASHBOARD_VERB: VerbTraits = {
  name: 'dashboard',
  summary: 'Print a link that signs a browser in to the dashboard',
  access: 'admin',
  via: ['cli'],
  flags: { revoke: { help: 'first sign every browser out' } },
};
