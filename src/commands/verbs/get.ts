import { z } from 'zod';
import type { Session } from '../../domain/session.js';
import { readWorkspaceFile } from '../../workspace/read-file.js';
import { type Context, sessionCommand } from '../command.js';
import { type OutgoingFile, replyWithFile } from '../send-file.js';

export const get = sessionCommand({
  name: 'get',
  summary: 'Send a file from the workspace',
  access: 'owner',
  via: ['slack', 'cli'],
  words: ['<path...>'],
  input: z.object({ path: z.string().trim().min(1, 'is missing').max(4096, 'is too long') }),
  async run(context, { path }) {
    return replyWithFile(context, await workspaceFile(context, path));
  },
});

export async function workspaceFile(
  { session, settings, store }: Context & { session: Session },
  typed: string,
): Promise<OutgoingFile> {
  const { name, path, content, redacted } = await readWorkspaceFile(session.cwd, typed, {
    settings: settings(),
    redact: store.redact,
  });
  return { name, title: redacted ? `${path} (redacted)` : path, content };
}
