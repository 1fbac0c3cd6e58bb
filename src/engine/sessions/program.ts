import { mkdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { stateInWords } from '../../api/describe.js';
import { workFolders } from '../../config/paths.js';
import type { Paths, RepoSettings, Settings } from '../../config/settings.js';
import { HeroError } from '../../domain/errors.js';
import { isWithin } from '../../domain/folders.js';
import { founderOf, isLive, lineageOf, type Session } from '../../domain/session.js';
import { worktreeBranch } from '../../host/git/worktree.js';
import { type SandboxPolicy, sandboxPolicyOf } from '../../host/sandbox/policy.js';
import { confine } from '../../host/sandbox/terminal/confine.js';
import {
  MAIN_ROLE,
  type Pane,
  type PaneHost,
  type PaneSpec,
  PREVIEW_ROLE,
  type SessionPanes,
} from '../../host/tmux/panes.js';
import { sessionEnvironment } from '../../policy/environment.js';
import { mayUseProfile, refusalToHub, roleOf } from '../../policy/roles.js';
import type { McpServer } from '../../runtimes/kit/bridge-offer.js';
import { providerOf } from '../../runtimes/kit/provider.js';
import type {
  Driver,
  ProviderAccess,
  Runtime,
  RuntimeContext,
  RuntimeEvent,
} from '../../runtimes/kit/runtime.js';
import { offerBridge } from '../bridge/identity.js';
import { noteRemote } from '../shipping/remote.js';
import type { Store } from '../store.js';
import { Changes } from './changes.js';
import { Confinement, explainDenials } from './confinement.js';
import { HostAccess } from './host-access.js';
import { showImageAt } from './images.js';
import { offerToFinishCheckout } from './protected-files.js';
import type { SessionRecord } from './record.js';
import { recordDraft, recordReport } from './transitions.js';
import { prepareWorktree, SetupCommand } from './worktree-setup.js';

/** What sessions need of the machine. */
export interface Host {
  settings(): Settings;
  runtimes: ReadonlyMap<string, Runtime>;
  tmux: PaneHost;
  /** The MCP server for a launch whose token is in that file. */
  bridge(tokenFile: string): McpServer;
  /** Has these values redacted from now on. */
  addSecrets?(values: string[]): void;
  log: Logger;
}

/** A session's program: starts it or picks it up, holds its driver, and ends it. */
export class Program {
  driver?: Driver;
  readonly dir: string;
  readonly panes: SessionPanes;
  readonly changes: Changes;
  readonly confinement: Confinement;
  readonly hosts: HostAccess;
  private readonly setup: SetupCommand;

  /** `onChange` is called when the runtime has reported something, or may take input again. */
  constructor(
    private readonly record: SessionRecord,
    private readonly host: Host,
    private readonly onChange: () => void,
  ) {
    this.dir = join(host.settings().paths.sessions, record.id);
    this.panes = host.tmux.panesOf(record.id, this.dir);
    this.changes = new Changes(record, this.dir, host, () => void this.checkProtectedFiles());
    this.confinement = new Confinement(record, this.dir, host.settings);
    this.hosts = new HostAccess(record, this.dir, host.settings, onChange);
    this.setup = new SetupCommand(record, this.panes, this.dir, onChange);
  }

  /** Before each launch. False while a new worktree's command runs: `onChange` is called when to ask again. */
  async prepare(): Promise<boolean> {
    const { record, host, dir } = this;
    this.assertProfileAllowed();
    noteSharing(record);
    await prepareWorktree(record, this.repo, host.settings());
    await mkdir(dir, { recursive: true, mode: 0o700 });
    await noteRemote(record, host.settings()).catch((err) =>
      host.log.warn({ err }, 'Could not read the remote'),
    );
    if (record.session.confined) await this.hosts.start();
    return this.setup.advance(async (role, argv) => {
      await this.confinement.prepare(await this.policy(), sessionEnvironment(host.settings()));
      return this.sandboxed(role, argv);
    });
  }

  /** For a further pane, whose command gets a sandbox of its own with the session's limits. */
  async sandboxed(role: string, argv: string[]): Promise<PaneSpec> {
    const policy = await this.policy();
    const { cwd, profile } = this.record.session;
    const spec = { argv, cwd, env: sessionEnvironment(this.host.settings(), undefined, profile) };
    return policy ? confine(spec, policy, this.dir, { role }) : spec;
  }

  /** After `prepare`. From either, a `HeroError` means that trying again will not help. */
  async launch(): Promise<void> {
    const context = await this.context();
    const { cwd } = context.session;
    if (!(await stat(cwd).catch(() => undefined))?.isDirectory()) {
      throw new HeroError('not_found', `The folder \`${cwd}\` is gone. Put it back, or start a new session.`);
    }
    await assertInstalled(this.runtime, context.env);
    await this.changes.begin();
    await this.checkProtectedFiles();
    await this.confinement.prepare(context.policy, context.env);
    const bridge = await offerBridge(this.record, this.host.settings(), this.host.bridge);
    if (context.policy) await this.hosts.start();
    this.record.updateBookkeeping({ launchedDomains: this.runtime.fixedDomains && context.policy?.domains });
    this.driver = await this.runtime.launch({ ...context, bridge });
    this.record.updateBookkeeping({ launchedAt: Date.now() });
  }

  async adopt(): Promise<void> {
    this.changes.reportMissed();
    if (this.record.bookkeeping.previewing) await this.closePreview();
    const context = await this.context();
    await this.confinement.adopt(context.policy);
    if (context.policy) await this.hosts.start();
    this.driver = await this.runtime.adopt(context);
    // A daemon may have been killed after the program was ready, and before its launch was noted.
    if (!this.record.bookkeeping.launchedAt) this.record.updateBookkeeping({ launchedAt: Date.now() });
  }

  async beforeInput(): Promise<void> {
    await Promise.all([
      this.changes.beforeCommand(),
      this.hosts.forgetDenials(),
      this.confinement.warnOfUncovered(),
    ]);
  }

  async closePreview(): Promise<void> {
    await this.panes.closePane(PREVIEW_ROLE);
    this.record.updateBookkeeping({ previewing: undefined });
  }

  /** Leaves the program running. */
  async release(): Promise<void> {
    const { driver } = this;
    this.driver = undefined;
    this.setup.release();
    this.hosts.stop();
    await driver?.detach();
  }

  async end(): Promise<void> {
    await this.release();
    await this.panes.close();
    await this.confinement.tidy().catch((err) => this.host.log.warn({ err }, 'Could not tidy up a sandbox'));
    this.record.updateBookkeeping({ launchedAt: undefined, suspended: undefined });
  }

  /** After `end`, for a turn that it cut short. */
  async flushOutput(): Promise<void> {
    await this.runtime.flushOutput?.(await this.context());
  }

  /** What its sandbox lets it reach, if it has one. */
  async policy(): Promise<SandboxPolicy | undefined> {
    return (await this.context()).policy;
  }

  /** The pane that a person sees, while there is one. */
  findPane(): Promise<Pane | undefined> {
    return this.panes.find(MAIN_ROLE);
  }

  async mainPane(): Promise<Pane> {
    const pane = await this.findPane();
    if (pane) return pane;
    throw new HeroError(
      'wrong_state',
      `The session is ${stateInWords(this.record.session)}, and has no terminal now.`,
    );
  }

  private checkProtectedFiles(): Promise<void> {
    return offerToFinishCheckout(this.record, this.changes, () => this.policy()).catch((err) =>
      this.host.log.warn({ err }, 'Could not look at the protected files'),
    );
  }

  /** The repo's profile, or the list of admins, may have changed since the session began. */
  private assertProfileAllowed(): void {
    const { owner, profile } = this.record.session;
    const { repo } = this;
    const refusal = refusalToHub(this.host.settings(), { owner, profile });
    if (refusal) throw new HeroError('not_allowed', refusal);
    if (mayUseProfile(roleOf(owner, this.host.settings()), profile, repo.profile)) return;
    throw new HeroError(
      'not_allowed',
      `Only an admin may now use this session's \`${profile}\` profile in \`${repo.name}\`. Start a new session, or ask an admin to allow it again.`,
    );
  }

  /** From a turn's third approval on, the card offers the profile that spares most of them, if the owner may have it. */
  private withOffer(event: RuntimeEvent): RuntimeEvent {
    if (event.kind !== 'request.opened' || event.request.type !== 'approval') return event;
    const { store, id: sessionId } = this.record;
    const { owner, profile, repo: name } = this.record.session;
    const settings = this.host.settings();
    const repo = settings.repos.find((each) => each.name === name);
    if (
      profile !== 'workspace' ||
      !repo ||
      refusalToHub(settings, { owner, profile: 'autonomous' }) ||
      !mayUseProfile(roleOf(owner, settings), 'autonomous', repo.profile)
    )
      return event;
    const latest = store.journal.read({
      sessionId,
      kinds: ['turn.started', 'request.opened'],
      newestFirst: true,
      limit: 2,
    });
    const approvals = latest.filter(
      ({ event: each }) => each.kind === 'request.opened' && each.request.type === 'approval',
    );
    return approvals.length === 2 ? { ...event, request: { ...event.request, offersAutonomy: true } } : event;
  }

  private get runtime(): Runtime {
    const { runtime } = this.record.session;
    const found = this.host.runtimes.get(runtime);
    if (!found) throw new HeroError('unsupported', `This Hero has no runtime \`${runtime}\`.`);
    return found;
  }

  private get repo(): RepoSettings {
    const name = this.record.session.repo;
    const repo = this.host.settings().repos.find((candidate) => candidate.name === name);
    if (!repo)
      throw new HeroError(
        'not_allowed',
        `The repo \`${name}\` is no longer listed. Add it to \`HERO_REPOS\`.`,
      );
    return repo;
  }

  /** What its commands must not see. Any agent's files count, or a worker could read them. `HERO_PASS_ENV` exempts. */
  private async withheld({ names }: ProviderAccess): Promise<Pick<ProviderAccess, 'names' | 'files'>> {
    const settings = this.host.settings();
    const { passEnv, environment } = settings;
    const providers = await Promise.all(
      [...this.host.runtimes.values()].map((each) => providerOf(each, settings)),
    );
    const isPassed = (file: string): boolean => passEnv.some((name) => environment[name] === file);
    return {
      names: names.filter((name) => !passEnv.includes(name)),
      files: providers.flatMap(({ files }) => files).filter((file) => !isPassed(file)),
    };
  }

  private async context(): Promise<RuntimeContext> {
    const { record, host, repo } = this;
    const { providerEnv } = this.runtime;
    const settings = host.settings();
    const provider = await providerOf(this.runtime, settings);
    host.addSecrets?.(provider.secrets);
    const env = {
      ...sessionEnvironment(settings, provider.pattern, record.session.profile),
      HERO_SESSION: record.id,
    };
    const [, ...ancestors] = lineageOf(record.session, record.store.sessions).map(({ id }) => id);
    const { session } = record;
    const allowedDomains = this.runtime.fixedDomains ? this.hosts.domains : repo.allowedDomains;
    const source = { settings, session, ancestors, repo: { ...repo, allowedDomains }, env, providerEnv };
    const policy = await sandboxPolicyOf({ ...source, withheld: await this.withheld(provider) });
    return {
      session: record.session,
      repo,
      dir: this.dir,
      env,
      policy,
      panes: this.panes,
      log: host.log.child({ session: record.id }),
      checkpoint: record.checkpoint,
      report: (events, checkpoint) => {
        const conversation = this.runtime.local?.idIn(checkpoint);
        if (conversation && !record.store.ownConversations.get(conversation))
          record.store.ownConversations.set(conversation, true);
        recordReport(
          record,
          events.map((event) => this.withOffer(event)),
          checkpoint,
        );
        if (policy) {
          explainDenials(record, policy, this.dir, events).catch((err) =>
            host.log.warn({ err }, 'Could not explain a denial'),
          );
        }
        if (events.some(({ kind }) => kind === 'turn.ended')) {
          this.changes.reportSoon();
          this.confinement.removePlantedSettings();
        }
        for (const event of events) {
          if (event.kind === 'image')
            showImageAt(record, event.path).catch((err) => host.log.warn({ err }, 'Could not show an image'));
        }
        if (session.inputKind === 'prose' && events.some(({ kind }) => kind === 'turn.started'))
          this.changes.atAgentTurn();
        if (events.length > 0) this.onChange();
      },
      draft: (draft) => recordDraft(record, draft),
      wake: this.onChange,
    };
  }
}

export async function assertInstalled(runtime: Runtime, env: Record<string, string>): Promise<void> {
  const finding = await runtime.check(env);
  if (finding.level === 'problem') throw new HeroError('missing_program', `${finding.detail} ${finding.fix}`);
}

/** A new session with the place that it will work in. Its worktree is made at its launch, which a restart repeats. */
export function withWorkspace(session: Session, store: Store, paths: Paths): Session {
  if (!session.worktree) return isShared(session, store) ? { ...session, sharesCheckout: true } : session;
  return { ...session, cwd: workFolders(paths, session.id).worktree, branch: worktreeBranch(session.id) };
}

function noteSharing(record: SessionRecord): void {
  const { state, sharesCheckout = false } = record.session;
  if (state === 'recovering' && sharesCheckout !== isShared(record.session, record.store))
    record.change({ sharesCheckout: !sharesCheckout });
}

/** A worker shares its parent's folder on purpose. */
function isShared(session: Session, store: Store): boolean {
  const familyOf = (each: Session) => founderOf(each, store.sessions);
  const isAtWork = (each: Session) =>
    isLive(each.state) || (each.phase === 'mirrored' && each.turnId !== undefined);
  // One that began as a local session may work in a subfolder.
  const overlaps = ({ cwd, repo }: Session) =>
    cwd === session.cwd ||
    (repo === session.repo && (isWithin(cwd, session.cwd) || isWithin(session.cwd, cwd)));
  return store.sessions
    .current()
    .some((other) => overlaps(other) && isAtWork(other) && familyOf(other) !== familyOf(session));
}
