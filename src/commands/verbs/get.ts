import { z } from 'zod';
import { readWorkspaceFile } from '../../workspace/read-file.js';
import { sessionCommand } from '../command.js';
import { replyWithFile } from '../send-file.js';

export const get = sessionCommand({
  name: 'get',
  summary: 'Send a file from the workspace',
  access: 'owner',
  via: ['slack', 'cli'],
  words: ['<path...>'],
  input: z.object({ path: z.string().trim().min(1, 'is missing').max(4096, 'is too long') }),
  async run(context, input) {
    const { session, settings, store } = context;
    const { name, path, content, redacted } = await readWorkspaceFile(session.cwd, input.path, {
      settings: settings(),
      redact: store.redact,
    });
    return replyWithFile(context, { name, title: redacted ? `${path} (redacted)` : path, content });
  },
});
