import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Batch, BridgeProof, Engine, Reply } from '../../api/engine.js';
import { timeoutSignal } from '../../domain/async.js';
import { codeOf, type ErrorData, HeroError, messageOf } from '../../domain/errors.js';

export const TIMEOUT_MS = 60_000;

/** What to do when the system denies the socket. */
const CLI_DENIED =
  "If this is an agent's sandboxed shell, that is intended: use the `hero` MCP tools, which `hero integrate install` adds to an agent that lacks them. Otherwise check that you are the user who runs Hero.";
const BRIDGE_DENIED = 'The harness must start `hero mcp` outside its sandbox, as the user who runs Hero.';

/** The daemon gave no answer: it is not running, hangs, or cannot be reached from here. */
export class NoDaemon extends HeroError {
  constructor(
    readonly why: 'down' | 'hung' | 'denied',
    message: string,
    cause: unknown,
  ) {
    super('unavailable', message, { cause });
  }
}

/** Runs a verb in the daemon. Its refusals arrive as they were thrown. */
export function askDaemon(
  socketPath: string,
  verb: string,
  input: unknown,
  timeoutMs = TIMEOUT_MS,
): Promise<Reply> {
  return post({ socketPath, path: `/commands/${verb}`, signal: timeoutSignal(timeoutMs) }, input, CLI_DENIED);
}

/** Runs one of the bridge's verbs, with the rights that the daemon finds the caller to have. */
export function askAsBridge(
  socketPath: string,
  verb: string,
  call: { proof: BridgeProof; input?: unknown },
  signal: AbortSignal,
): Promise<Reply> {
  return post({ socketPath, path: `/bridge/${verb}`, signal }, call, BRIDGE_DENIED);
}

/** The engine of the daemon that listens at `socketPath`. */
export function connectEngine(socketPath: string): Engine {
  function call<Result>(method: string, args: unknown[], waitMs = 0, stop?: AbortSignal): Promise<Result> {
    const signal = timeoutSignal(TIMEOUT_MS + waitMs, stop);
    return post({ socketPath, path: `/engine/${method}`, signal }, args, CLI_DENIED);
  }
  return {
    run: (command) => call('run', [command]),
    follow: (cursor, signal) =>
      call<Batch>('follow', [cursor], cursor.waitMs, signal).catch((error: unknown) => {
        if (!signal?.aborted) throw error;
        return { entries: [], drafts: {}, sessions: [], next: cursor, more: false };
      }),
    read: (...args) => call('read', args),
    report: (report) => call('report', [report]),
    open: (stream) =>
      new Promise((resolve, reject) => {
        const path = `/engine/open?${encodeURIComponent(JSON.stringify(stream))}`;
        const headers = { connection: 'Upgrade', upgrade: 'hero-stream' };
        request({ socketPath, path, headers, agent: false })
          .on('upgrade', (_response, socket, head) => {
            socket.unshift(head);
            resolve(socket);
          })
          .on('response', (response) => json(response).then(resultIn).catch(reject))
          .on('error', (error) => reject(noDaemon(socketPath, error, CLI_DENIED)))
          .end();
      }),
  };
}

async function post<Result>(
  target: { socketPath: string; path: string; signal: AbortSignal },
  input: unknown,
  ifDenied: string,
): Promise<Result> {
  const body = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ ...target, method: 'POST', agent: false }, resolve)
      .on('error', reject)
      .end(JSON.stringify(input));
  })
    .then(json)
    .catch((error: unknown) => {
      throw noDaemon(target.socketPath, error, ifDenied);
    });
  return resultIn(body);
}

/** The other end is Hero itself, so its answers are taken to have their types. */
function resultIn<Result>(body: unknown): Result {
  const { reply, error } = body as { reply: Result; error?: ErrorData };
  if (error) throw HeroError.from(error);
  return reply;
}

function noDaemon(socketPath: string, error: unknown, ifDenied: string): NoDaemon {
  const code = codeOf(error);
  if (code === 'ENOENT' || code === 'ECONNREFUSED') {
    const text = `Hero is not running (nothing listens on ${socketPath}). Start it with \`npm start\` or \`hero serve\`.`;
    return new NoDaemon('down', text, error);
  }
  if (code === 'EPERM' || code === 'EACCES') {
    const text = `The system denied access to ${socketPath}. ${ifDenied}`;
    return new NoDaemon('denied', text, error);
  }
  const text = `Hero did not answer (${messageOf(error)}). The command may have taken effect: check before you repeat it.`;
  return new NoDaemon('hung', text, error);
}
