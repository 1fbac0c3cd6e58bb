// Finds the server that a screenshot shows: one that the session runs, or else the repo's `preview` command.

import { setTimeout as delay } from 'node:timers/promises';
import { workFolders } from '../../config/paths.js';
import { HeroError } from '../../domain/errors.js';
import { lastFilledLines, oneLine } from '../../domain/text.js';
import { connectToServer, type ServerAddress } from '../../host/sandbox/network/relay.js';
import { prepareSocketFolder, socketsOf } from '../../host/sandbox/temp-folders.js';
import { MAIN_ROLE, PREVIEW_ROLE } from '../../host/tmux/panes.js';
import { ExitWatcher } from '../../runtimes/kit/waiting.js';
import type { SessionContext } from '../commands/command.js';

const START_SECONDS = 60;
const START_POLL_MS = 100;
/** A port that nothing listens on closes a connection at once. A server that is still compiling keeps it open. */
const PROBE_MS = 5000;
const SHOWN_LINES = 15;

/** `use` is told the `preview` command, if Hero ran that. It has ended by the time that this resolves. */
export async function withDevServer<Result>(
  context: SessionContext,
  port: number,
  use: (server: ServerAddress, command?: string) => Promise<Result>,
): Promise<Result> {
  const { sessions, session, settings, store } = context;
  const { confined, inputKind } = session;
  if (confined && process.platform !== 'linux')
    throw new HeroError(
      'unsupported',
      'On macOS a sandboxed session cannot listen on a port. An admin can use `!profile host`.',
    );
  const folder = confined && (await prepareSocketFolder(workFolders(settings().paths, session.id)));
  const serverIn = (role: string): ServerAddress => ({
    port,
    relaySocket: folder ? socketsOf(folder, role).relaySocket : undefined,
  });
  if (await answers(serverIn(MAIN_ROLE))) return use(serverIn(MAIN_ROLE));

  const command = settings().repos.find(({ name }) => name === session.repo)?.preview;
  if (!command) {
    const setting = `set \`preview\` under \`[repos.${session.repo}]\` in hero.toml to the command that serves the pages`;
    throw new HeroError(
      'not_found',
      inputKind === 'commands' || !confined
        ? `Nothing answers on port ${port} in this session. Start the server there first, or ${setting}.`
        : `Nothing outside an agent's sandbox can reach a server in it. Run the server in a shell session, or ${setting}.`,
    );
  }

  const { program, record } = sessions.worker(session.id);
  const name = `\`${oneLine(command, 200)}\``;
  record.updateBookkeeping({ previewing: true });
  let exit: ExitWatcher | undefined;
  try {
    const argv = ['env', `PORT=${port}`, 'BROWSER=none', '/bin/sh', '-c', command];
    exit = new ExitWatcher(
      await program.panes.open(PREVIEW_ROLE, await program.sandboxed(PREVIEW_ROLE, argv)),
    );
    const deadline = performance.now() + START_SECONDS * 1000;
    while (!(await answers(serverIn(PREVIEW_ROLE)))) {
      if (exit.code !== undefined || performance.now() > deadline) {
        const what =
          exit.code === undefined
            ? `did not answer on port ${port} in ${START_SECONDS} seconds`
            : `exited with code ${exit.code}`;
        const screen = store.redact(await exit.pane.screen({ joined: true }));
        const said = lastFilledLines(screen, SHOWN_LINES);
        throw new HeroError(
          'unavailable',
          `${name} ${what}. Check the port, and \`preview\` in hero.toml.${said && ` It said:\n${said}`}`,
        );
      }
      await delay(START_POLL_MS);
    }
    return await use(serverIn(PREVIEW_ROLE), name);
  } finally {
    exit?.stop();
    await program.closePreview();
  }
}

function answers(server: ServerAddress): Promise<boolean> {
  const socket = connectToServer(server);
  return new Promise<boolean>((resolve) => {
    socket.on('data', () => resolve(true)).setTimeout(PROBE_MS, () => resolve(true));
    for (const event of ['error', 'end', 'close']) socket.on(event, () => resolve(false));
    socket.write(`HEAD /favicon.ico HTTP/1.1\r\nHost: localhost:${server.port}\r\nConnection: close\r\n\r\n`);
  }).finally(() => socket.destroy());
}
