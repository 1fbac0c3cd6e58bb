// The verbs about machines, and the choice of one for a new session. The link to them is in `fleet/`.

import { availableParallelism, loadavg } from 'node:os';
import { z } from 'zod';
import { ago } from '../../api/describe.js';
import { VERSION } from '../../config/installation.js';
import { address, memberIds } from '../../config/values.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import {
  HUB,
  MACHINE_NAME,
  type MachineFacts,
  type MachineInfo,
  machineInWords,
  type RepoChoice,
  repoNamed,
} from '../../domain/machine.js';
import { isWider, type Profile } from '../../domain/session.js';
import { didYouMean, nearest } from '../../domain/spelling.js';
import { listed, listedFew } from '../../domain/text.js';
import { sessionEnvironment } from '../../policy/environment.js';
import { type Context, type Fleet, globalVerb, type Services } from './command.js';

const RUNTIMES_MS = 60_000;
const NO_HUB =
  'This Hero is no hub. To let other machines join it, set `HERO_FLEET_LISTEN=host:port` and restart it.';

type Parts = Pick<Services, 'store' | 'settings' | 'runtimes' | 'fleet'>;

export const machineName = z
  .string()
  .toLowerCase()
  .regex(MACHINE_NAME, 'must be one word of up to 40 letters, digits, "-", "_" and "."');

export const machines = globalVerb({
  name: 'machines',
  summary: 'List the machines, with their load, repos and runtimes',
  access: 'member',
  readOnly: true,
  async run(context) {
    const all = await allMachines(context);
    const list = all.map((each) => ({
      title: each.name,
      detail: machineInWords(each) + (each.seenAt ? ` · seen ${ago(each.seenAt)}` : ''),
    }));
    const hint = context.fleet ? '`hero fleet ticket <name>` lets another machine join.' : NO_HUB;
    return {
      text: all.length > 1 || context.settings().fleet.hasJoined ? '' : hint,
      block: list.map(({ title, detail }) => `${title}  ${detail}`).join('\n'),
      list,
      data: all,
    };
  },
});

export const fleet = globalVerb({
  name: 'fleet',
  summary: 'With "ticket", let a machine join. With "remove", cut one off',
  access: 'admin',
  except: ['personal', 'schedule'],
  words: ['<action>', '<name>'],
  flags: {
    owner: { value: 'U', help: 'for a ticket: the member whose machine it is; the first admin by default' },
    address: { value: 'A', help: 'for a ticket: the host:port at which that machine reaches this one' },
  },
  input: z.object({
    action: z
      .string()
      .toLowerCase()
      .pipe(z.enum(['ticket', 'remove'], 'must be "ticket" or "remove"')),
    name: machineName.refine((name) => name !== HUB, 'is what this machine is called. Choose another'),
    owner: memberIds.optional(),
    address: address.optional(),
  }),
  async run({ caller, settings, ...context }, { action, name, owner: owners, address }) {
    const owner = owners?.[0];
    const hub = hubOf(context);
    if (action === 'remove') {
      await hub.remove(name, caller);
      return {
        text: `Removed \`${name}\`. Its sessions run on there, out of the hub's reach.`,
        data: { name },
      };
    }
    if (caller.actor.id !== LOCAL_USER)
      throw new HeroError(
        'not_allowed',
        `A ticket is a secret, so only the hub's own terminal or dashboard gives one: \`hero fleet ticket ${name}\`.`,
      );
    if (owner && !settings().allowedUsers.includes(owner))
      throw new HeroError('invalid_input', `\`${owner}\` is not in \`HERO_ALLOWED_USERS\`. Add them first.`);
    const data = await hub.ticket(name, { owner, address });
    return {
      text: `On ${name}, run this within an hour, and then \`hero serve\`. It works once.`,
      block: `hero join ${data.ticket}`,
      isPrivate: true,
      data,
    };
  },
});

export function hubOf({ fleet }: Pick<Services, 'fleet'>): Fleet {
  if (fleet) return fleet;
  throw new HeroError('unavailable', NO_HUB);
}

let installed: { names: Promise<string[]>; at: number } | undefined;

export async function thisMachine({ store, settings, runtimes }: Parts): Promise<MachineFacts> {
  if (!installed || performance.now() - installed.at > RUNTIMES_MS) {
    const checks = [...runtimes.values()].map(async (runtime) => {
      const { level } = await runtime.check(sessionEnvironment(settings(), runtime.providerEnv));
      return level === 'problem' ? [] : [runtime.name];
    });
    installed = { names: Promise.all(checks).then((names) => names.flat()), at: performance.now() };
  }
  const names = await installed.names;
  const { maxSessions, repos, fleet } = settings();
  return {
    version: VERSION,
    load: Math.round((loadavg()[0] ?? 0) * 100) / 100,
    cores: availableParallelism(),
    sessions: store.sessions.countOn(null).live,
    maxSessions,
    repos: repos.filter(({ missing }) => !missing).map(choiceOf),
    runtimes: names,
    widestProfile: fleet.hasJoined ? fleet.widestProfile : 'host',
    users: fleet.ownUsers,
  };
}

/** This one first. */
export async function allMachines(parts: Parts): Promise<MachineInfo[]> {
  return [
    { name: parts.fleet ? HUB : 'this machine', online: true, ...(await thisMachine(parts)) },
    ...(parts.fleet?.machines() ?? []),
  ];
}

/** Those of every machine. For a name that several have, the first one's. */
export function allRepos({ settings, fleet }: Parts): RepoChoice[] {
  const repos = [
    ...settings().repos.map(choiceOf),
    ...(fleet?.machines() ?? []).flatMap(({ repos = [] }) => repos),
  ];
  const byName = new Map<string, RepoChoice>();
  for (const repo of repos)
    if (!byName.has(repo.name.toLowerCase())) byName.set(repo.name.toLowerCase(), repo);
  return [...byName.values()];
}

function choiceOf({ name, runtime, profile, worktree }: RepoChoice): RepoChoice {
  return { name, runtime, profile, worktree };
}

/** The machine that `--on` names. Nothing for this one. */
export function machineNamed({ fleet }: Pick<Services, 'fleet'>, name: string): MachineInfo | undefined {
  if (name === HUB && fleet) return undefined;
  const others = hubOf({ fleet }).machines();
  const found = others.find((each) => each.name === name);
  if (found) return found;
  const names = [HUB, ...others.map((each) => each.name)];
  throw new HeroError(
    'not_found',
    `There is no machine \`${name}\`.${didYouMean(nearest(name, names))} Choose from ${listedFew(names, 20)}.`,
  );
}

interface Wanted {
  on?: string;
  repo?: string;
  runtime?: string;
  profile?: Profile;
  /** If this machine has the repo, it is used. */
  prefersHere?: boolean;
}

/** Whether each machine that could start such a session is offline. */
export function needsOfflineMachine(
  { fleet, settings }: Pick<Services, 'fleet' | 'settings'>,
  { on, repo }: Pick<Wanted, 'on' | 'repo'>,
): boolean {
  if (!fleet || (!on && repoNamed(settings().repos, repo))) return false;
  const able = fleet.machines().filter(({ name, repos = [] }) => (on ? name === on : repoNamed(repos, repo)));
  return able.length > 0 && able.every(({ online }) => !online);
}

/** The name of the machine for a new session: the one that was named, else the least busy with that repo. Nothing for this one. */
export async function chooseMachine(
  context: Context,
  { on, repo: name, runtime, profile, prefersHere }: Wanted,
): Promise<string | undefined> {
  const { fleet, caller } = context;
  if (on) return machineNamed(context, on)?.name;
  const repoOf = ({ repos = [] }: MachineInfo): RepoChoice | undefined => repoNamed(repos, name);
  if (!fleet?.machines().some(repoOf)) return fleet?.startedOn(caller.traceId);

  await fleet.known();
  const having = (await allMachines(context)).filter(repoOf);
  const sent = fleet.startedOn(caller.traceId);
  if (sent || (prefersHere && having[0]?.name === HUB)) return sent;
  const online = having.filter((each) => each.online);
  if (online.length === 0) {
    const names = listed(having.map((each) => each.name));
    throw new HeroError(
      'unavailable',
      `Only ${names} ${having.length > 1 ? 'have' : 'has'} \`${name}\`, and ${having.length > 1 ? 'they are' : 'it is'} offline. \`machines\` shows when that changes.`,
    );
  }
  const isAble = (each: MachineInfo): boolean => {
    const { runtimes = [], widestProfile = 'host', sessions = 0, maxSessions = 0, users } = each;
    const repo = repoOf(each);
    const mayUse = !users || caller.actor.id === LOCAL_USER || users.includes(caller.actor.id);
    return (
      !!repo &&
      mayUse &&
      sessions < maxSessions &&
      runtimes.includes(runtime ?? repo.runtime) &&
      !isWider(profile ?? repo.profile, widestProfile)
    );
  };
  const busyness = ({ sessions = 0, load = 0, cores = 1 }: MachineInfo): number => (sessions + load) / cores;
  // If none is able, the first one says why not.
  const [chosen = online[0]] = online.filter(isAble).sort((a, b) => busyness(a) - busyness(b));
  return chosen?.name === HUB ? undefined : chosen?.name;
}
