import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Command } from 'commander';
import { transcriptOf } from '../api/transcript.js';
import { heroPaths } from '../config/paths.js';
import { TERMINAL } from '../domain/actor.js';
import { withoutControls } from '../domain/text.js';
import { JournalFeed } from '../engine/journal/feed.js';
import { readSpool } from '../host/capture/spool.js';
import { spoolDirOf } from '../host/tmux/session-panes.js';
import { storedSession, withStore } from './stored.js';

export function registerTranscript(program: Command): void {
  program
    .command('transcript')
    .description('Print what a session was sent and what it said')
    .argument('<session>')
    .option('--raw', "the pane's own bytes, unredacted, as far as the spool holds them")
    .action((name: string, { raw }: { raw?: boolean }) =>
      withStore(async (store) => {
        const { id } = storedSession(store, name);
        if (!raw) {
          for await (const text of transcriptOf(new JournalFeed(store), id))
            process.stdout.write(withoutControls(text));
          return;
        }
        store.journal.append(
          id,
          { kind: 'command', verb: 'transcript', input: { raw } },
          { actor: TERMINAL },
        );
        const spoolDir = spoolDirOf(join(heroPaths(process.env).sessions, id));
        await pipeline(readSpool(spoolDir), process.stdout, { end: false });
      }),
    );
}
