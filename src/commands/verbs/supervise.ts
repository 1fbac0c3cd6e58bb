import { z } from 'zod';
import { reportInWords } from '../../supervisor/report-words.js';
import { globalCommand } from '../command.js';

export const supervise = globalCommand({
  name: 'supervise',
  summary: 'Run one supervisor pass',
  access: 'member',
  via: ['cli'],
  // The pass journals each change that it makes. An entry for every run of a timer would only bury those.
  readOnly: true,
  input: z.object({}),
  async run({ supervisor }) {
    const report = await supervisor.pass();
    return { text: reportInWords(report), data: report };
  },
});
