import { z } from 'zod';
import { globalCommand } from '../command.js';
import { ago, columns, sessionData, stateInWords } from '../describe.js';

export const sessions = globalCommand({
  name: 'sessions',
  summary: 'List the sessions',
  access: 'member',
  readOnly: true,
  input: z.object({}),
  run({ store, caller }) {
    const all = store.sessions.current();
    if (all.length === 0) {
      const prefix = caller.actor.via === 'cli' ? 'hero' : '/hero';
      return { text: `No sessions. Start one with \`${prefix} start <runtime> <repo>\`.`, data: [] };
    }
    const rows = all
      .toSorted((a, b) => b.activeAt - a.activeAt)
      .map((session) => [
        session.id,
        session.runtime,
        session.repo,
        stateInWords(session),
        ago(session.activeAt),
      ]);
    return { text: '', block: columns(rows), data: all.map(sessionData) };
  },
});
