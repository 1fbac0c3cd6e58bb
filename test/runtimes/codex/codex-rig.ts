import { randomUUID } from 'node:crypto';
import { appendFileSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'smol-toml';
import { onTestFinished } from 'vitest';
import { allProcesses } from '../../../src/host/tmux/processes.js';
import { Connection, socketOf } from '../../../src/runtimes/codex/connection.js';
import { codexRuntime } from '../../../src/runtimes/codex/index.js';
import { agentHome } from '../../support/agent-home.js';
import { startModel } from '../../support/model/index.js';
import { startRig } from '../../support/runtime-rig.js';
import { until } from '../../support/until.js';

const MCP_SERVER = fileURLToPath(new URL('mcp-server.mjs', import.meta.url));

/**
 * The real Codex on the rig, for a user with an MCP server of their own. `prepare` gets their `.codex` folder, and
 * `alter` changes the context of each launch and adoption.
 */
export async function startCodex({
  profile = 'workspace',
  shared = false,
  prepare,
  alter = (context) => context,
} = {}) {
  const model = await startModel();
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'hero-home-')));
  const env = agentHome({ dir: home, model });
  const config = join(home, '.codex', 'config.toml');
  appendFileSync(config, `${stringify({ mcp_servers: { lab: { command: 'node', args: [MCP_SERVER] } } })}\n`);
  prepare?.(join(home, '.codex'));

  const runtime = {
    ...codexRuntime,
    launch: (context) => codexRuntime.launch(alter(context)),
    adopt: (context) => codexRuntime.adopt(alter(context)),
  };
  const closeHome = async () => {
    await model.close();
    rmSync(home, { recursive: true, force: true, maxRetries: 10 });
  };
  if (!shared) onTestFinished(closeHome);
  const rig = await startRig(runtime, { env, session: { profile }, shared });
  const close = () => rig.close().finally(closeHome);

  /** Waits for an event that comes after the last one awaited, or after `mark()`. */
  let cursor = 0;
  async function next(kind) {
    const what = () => `${kind} after ${JSON.stringify(rig.events.slice(-6))}`;
    const at = await until(
      what,
      () => rig.events.findIndex((each, i) => i >= cursor && each.kind === kind) + 1,
    );
    cursor = at;
    return rig.events[at - 1];
  }

  const shows = (text) => until(`"${text}" on the screen`, async () => (await rig.screen())?.includes(text));
  const press = async (...keys) => (await rig.panes.find('main')).press(keys);

  return {
    rig,
    model,
    config,
    close,
    next,
    shows,
    press,
    /** Returns a function that gives the events of one kind from now on. */
    mark() {
      const from = rig.events.length;
      cursor = from;
      return (kind) => rig.events.slice(from).filter((event) => event.kind === kind);
    },
    async type(text) {
      await (await rig.panes.find('main')).submit({ token: randomUUID(), pastes: [text] });
    },
  };
}

/** npm's `codex` is a script that starts the server as its child or, if Node has `execve`, becomes it. */
export async function serverPid(panes) {
  const all = await allProcesses(process.env);
  const { pid: launcher } = await (await panes.find('server')).status();
  const program = all.find(({ parent }) => parent === launcher);
  const isServer = ({ name }) => /(^|\/)codex$/.test(name);
  return [program, ...all.filter(({ parent }) => parent === program.pid)].find(isServer).pid;
}

export async function killServer({ panes }) {
  process.kill(await serverPid(panes), 'SIGKILL');
}

/** Another client of the session's app-server, on its thread. The test's end closes it. */
export async function otherClient(rig) {
  const { threadId } = rig.checkpoint;
  const connection = new Connection(await socketOf(rig.dir), () => {});
  onTestFinished(() => connection.close());
  await connection.open();
  await connection.call('thread/resume', { threadId, excludeTurns: true });
  return {
    connection,
    call: (method, params = {}) => connection.call(method, { threadId, ...params }),
    /** Takes the next such message out of the inbox, with all before it. */
    async gets(method) {
      const at = await until(method, () => connection.inbox.findIndex((each) => each.method === method) + 1);
      return connection.inbox.splice(0, at).at(-1);
    },
  };
}
