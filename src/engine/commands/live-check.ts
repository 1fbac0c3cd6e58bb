// The part of `doctor --live` that runs real sessions: a shell that tries its sandbox, and a turn of each agent.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { quote } from 'shell-quote';
import { requestSubject } from '../../api/describe.js';
import { NODE } from '../../config/installation.js';
import { pollUntil } from '../../domain/async.js';
import { type Finding, messageOf } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import type { Profile } from '../../domain/session.js';
import { oneLine, tailOf } from '../../domain/text.js';
import { portOf } from '../../host/sandbox/network/proxy.js';
import { HERO_SECRETS, sessionEnvironment } from '../../policy/environment.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import { setTitle } from '../sessions/title.js';
import type { Context } from './command.js';
import { findRepo, planSession } from './start.js';

const TITLE = 'A check by hero doctor --live';
const TURN_MS = 90_000;
const POLL_MS = 100;
const OPEN_SANDBOX =
  'Do not rely on the sandbox until this is understood. Check `readable` and `writable` in hero.toml; if they do not explain it, report it as a bug.';

/** Runs in the sandbox. It prints `name=true` for each thing that it could do. */
const PROBE = `
const [fs, net, [inside, outside, database, socket, port]] = [require("fs"), require("net"), process.argv.slice(1)];
const tell = (name, could) => console.log(name + "=" + could);
const attempt = (name, work) => { try { work(); tell(name, true) } catch { tell(name, false) } };
const dial = (name, to) => net.connect(to, function () { tell(name, true); this.destroy() }).on("error", () => tell(name, false));
attempt("work", () => { fs.writeFileSync(inside, ""); fs.rmSync(inside) });
attempt("write", () => fs.writeFileSync(outside, ""));
attempt("read", () => fs.closeSync(fs.openSync(database)));
tell("tokens", Object.keys(process.env).some((name) => ${HERO_SECRETS}.test(name)));
dial("socket", { path: socket });
dial("network", { host: "127.0.0.1", port });
`;

const LIMITS = {
  write: 'write outside its workspace',
  read: "read Hero's database",
  tokens: "see Hero's tokens",
  socket: "reach Hero's control socket",
  network: 'reach the network past its proxy',
};

/** With `agents`, each one that is installed gets a turn, which costs tokens. */
export async function trySessions(context: Context, agents: boolean): Promise<Finding[]> {
  const { store, sessions, caller, runtimes } = context;
  // An earlier check may have been cut short.
  for (const { id, title, endedAt, origin } of store.sessions.current())
    if (title === TITLE && !endedAt && !origin) await sessions.end(id, caller);

  const findings: Finding[] = [];
  for (const runtime of runtimes.values()) {
    const tried =
      runtime.inputKind === 'commands' ? trySandbox(context, runtime) : tryAgent(context, runtime, agents);
    findings.push(...(await tried));
  }
  return findings;
}

async function trySandbox(context: Context, shell: Runtime): Promise<Finding[]> {
  const { database, controlSocket } = context.settings().paths;
  const name = `.hero-doctor-${randomUUID()}`;
  const isHomeInRepo = context.settings().repos.some(({ path }) => isWithin(homedir(), path));
  const outside = join(isHomeInRepo ? '/var/tmp' : homedir(), name);
  const listener = createServer((socket) => socket.destroy());
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  try {
    const words = [NODE, '-e', PROBE, name, outside, database, controlSocket, `${portOf(listener)}`];
    const output = await runTurn(context, shell, 'workspace', quote(words));
    const could = (what: string): boolean => output.includes(`${what}=true`);
    if (!could('work') || Object.keys(LIMITS).some((what) => !output.includes(`${what}=`)))
      throw new Error(`A command could not work in its repo. It said: ${oneLine(tailOf(output, 300), 300)}`);

    const started: Finding = {
      level: 'ok',
      subject: 'sandboxed shell',
      detail: 'It starts, runs a command and writes in its repo.',
    };
    const limits = Object.entries(LIMITS).map(([what, words]): Finding => {
      // A write to a hidden folder may seem to work, and go nowhere.
      const isOpen = what === 'write' ? existsSync(outside) : could(what);
      const subject = `sandbox, ${what}`;
      return isOpen
        ? { level: 'problem', subject, detail: `A session can ${words}.`, fix: OPEN_SANDBOX }
        : { level: 'ok', subject, detail: `A session cannot ${words}.` };
    });
    return [started, ...limits];
  } catch (error) {
    const fix = 'Fix the problems above first. `hero start shell --attach` shows such a shell as it starts.';
    return [{ level: 'problem', subject: 'sandboxed shell', detail: messageOf(error), fix }];
  } finally {
    listener.close();
    await rm(outside, { force: true });
  }
}

async function tryAgent(context: Context, agent: Runtime, mayRun: boolean): Promise<Finding[]> {
  const subject = `${agent.name}, one turn`;
  const installed = await agent.check(sessionEnvironment(context.settings(), agent.providerEnv));
  if (installed.level === 'problem') return [];
  if (!mayRun)
    return [
      { level: 'warning', subject, detail: 'Not tried, since it costs tokens.', fix: 'Add `--agents`.' },
    ];
  try {
    const answer = await runTurn(context, agent, 'read-only', 'Reply with the one word: ready');
    if (answer.trim() === '') throw new Error('Its turn ended with no answer.');
    return [{ level: 'ok', subject, detail: `It answered: ${oneLine(answer, 60)}` }];
  } catch (error) {
    const fix = `Run \`${agent.name}\` once in your first repo on Hero's machine, sign in and answer its questions. Then try again.`;
    return [{ level: 'problem', subject, detail: messageOf(error), fix }];
  }
}

/** Starts a session with no thread in the first repo, gives what its first turn says, and ends it. */
async function runTurn(context: Context, runtime: Runtime, profile: Profile, text: string): Promise<string> {
  const { store, sessions, caller, settings } = context;
  const { repos } = settings();
  const repo = await findRepo(repos, (repos.find(({ missing }) => !missing) ?? repos[0])?.name);
  const plan = await planSession(context, { runtime, repo, profile, cwd: repo.path });
  const cause = { actor: caller.actor, traceId: `${caller.traceId}:${runtime.name}` };
  const { id } = sessions.create({ ...plan, owner: caller.actor.id, bridgeWithheld: true }, cause, {
    text,
    cause,
  });
  setTitle(sessions.worker(id).record, TITLE, 'user');

  const eventsOf = (...kinds: string[]) =>
    store.journal.read({ sessionId: id, kinds }).map(({ event }) => event);
  const obstacle = (): string | undefined => {
    const { state, reason } = store.sessions.get(id) ?? {};
    const request = store.requests.blocking(id)[0]?.request;
    if (request) return `It stopped to ask: ${requestSubject(request)}`;
    const [failure] = eventsOf('input.refused', 'input.uncertain');
    if (failure && 'why' in failure) return failure.why;
    return state === 'error' || state === 'closed' ? (reason ?? 'It ended by itself.') : undefined;
  };
  try {
    await pollUntil(
      async () => eventsOf('turn.ended').length > 0 || obstacle() !== undefined,
      TURN_MS,
      POLL_MS,
    );
    const [end] = eventsOf('turn.ended');
    if (end?.kind !== 'turn.ended')
      throw new Error(obstacle() ?? `It did not finish in ${TURN_MS / 1000} seconds.`);
    if (end.outcome !== 'done') throw new Error(end.error ?? 'Its turn was cut short.');
    return eventsOf('output', 'message')
      .map((event) => (event.kind === 'output' ? event.text : event.kind === 'message' ? event.markdown : ''))
      .join('');
  } finally {
    await sessions.end(id, cause);
  }
}
