import { z } from 'zod';
import { globalCommand } from '../command.js';
import { findingsInWords } from '../describe.js';

export const doctor = globalCommand({
  name: 'doctor',
  summary: 'Check the set-up, and name each problem with its fix',
  access: 'member',
  readOnly: true,
  input: z.object({}),
  async run(context) {
    const findings = await context.findings();
    return { text: context.store.redact(findingsInWords(findings)), data: findings };
  },
});
