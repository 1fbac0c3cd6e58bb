import type { Routes } from '../context.js';
import { audit } from './audit.js';
import { commands } from './commands.js';
import { files } from './files.js';
import { monitoring } from './monitoring.js';
import { overview } from './overview.js';
import { personal } from './personal.js';
import { search } from './search.js';
import { session } from './session.js';

/** `files` comes last, because it answers every path that is left. */
export const ROUTES: Routes[] = [overview, session, commands, audit, search, monitoring, personal, files];
