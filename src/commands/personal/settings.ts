import { z } from 'zod';
import { PERSONAL_TABLE } from '../../config/personal.js';
import { globalCommand } from '../command.js';

const value = z.union([z.string(), z.number(), z.boolean(), z.array(z.string()), z.null()]);

/** `mcp_command` runs a program, so this verb must keep its audit entry, which holds the new values. */
export const personalSettings = globalCommand({
  name: 'personal-settings',
  summary: 'Change keys of [personal] in hero.toml',
  access: 'admin',
  via: ['dashboard'],
  hidden: true,
  input: z.object({ changes: z.partialRecord(PERSONAL_TABLE.keyof(), value) }),
  async run({ settings }, { changes }) {
    const { editPersonal } = await import('../../config/personal-edit.js');
    return { text: `Saved to ${await editPersonal(settings(), changes)}.` };
  },
});
