import { execFileSync } from 'node:child_process';
import {
  closeSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { allProcesses } from '../../src/host/tmux/processes.js';
import { connect } from '../../src/store/database.js';
import { until } from '../../test/support/until.js';
import type { Daemon } from './daemon.js';
import type { Dice } from './dice.js';
import { Tally } from './rig.js';
import { mark } from './tasks.js';
import type { Excuse, User } from './user.js';
import { bytesOfLog, logPosition } from './wal.js';

export const MACHINE_FAULTS = {
  'lost WAL tail': 3,
  restore: 3,
  'full disk': 3,
  'killed tmux server': 2,
  'killed program': 4,
  'clock jump': 2,
};
export const CONTROLS = { interrupt: 4, pause: 2, stop: 2, clear: 2 };
export type Kind = keyof typeof MACHINE_FAULTS | keyof typeof CONTROLS;

export const CLOCK_JUMP_MS = 3_600_000;
/** How long Hero has to say what happened, kills and Slack faults included. */
const NOTICE_MS = 90_000;
/** A power cut can take what was committed in the last second or so. */
const UNSYNCED_MS = 3000;
/** A verb that is sent before Hero is back from a restore is not run. */
const RESTART_MS = 15_000;

const INTERRUPTED = /Interrupted|Nothing is running|restarted during/;
const STOPPED = /Stopped\. Reply/;
const PROGRAM_DIED =
  /Starting a fresh shell|Resuming the conversation|terminal went away|stays down|Hero gave up|exited/;

/** What Hero has to say of an incident, and what that excuses. */
interface Aftermath {
  users: User[];
  notice: RegExp;
  allows?: Excuse['allows'];
  /** It is due only if work was cut short. */
  ifHarmed?: boolean;
  from?: number;
}

/** Faults of the machine and users' control verbs, one at a time. Unlike a kill, most of these must cost something. */
export class Incidents {
  readonly hits = new Tally();
  /** Frames of the write-ahead log that power cuts took. */
  lostFrames = 0;
  readonly problems: string[] = [];
  /** When the database last went back, or the disk was last full. Infinity while that goes on. */
  setBackAt = 0;

  constructor(
    private readonly daemon: Daemon,
    private readonly users: User[],
    /** Those at whom nothing is aimed, and who suffer only what hits every session. */
    private readonly bystanders: User[],
    private readonly dice: Dice,
  ) {}

  async run(kinds: Kind[], isAhead: () => boolean, signal: AbortSignal): Promise<void> {
    for (const kind of kinds) {
      do await delay(this.dice.between(200, 1500));
      while (isAhead() && !signal.aborted);
      if (signal.aborted) return;

      const { from, aftermath } = await this.daemon.inTurn(async () => {
        await this.allAtWork();
        if (kind === 'lost WAL tail') await this.nextSync();
        const setsBack = ['lost WAL tail', 'restore', 'full disk'].includes(kind);
        if (setsBack) this.setBackAt = Infinity;
        const caused = { from: Date.now(), aftermath: await this.cause(kind) };
        if (setsBack) this.setBackAt = Date.now() + RESTART_MS;
        return caused;
      });
      this.hits.add(kind);
      const due = [aftermath]
        .flat()
        .flatMap((each) =>
          each.users === this.users ? [each, { ...each, users: this.bystanders, ifHarmed: true }] : each,
        );
      await Promise.all(due.map((each) => this.awaitNotices(kind, { from, ...each }, from)));
    }
  }

  /** A fault counts only if it meets running programs. */
  private async allAtWork(): Promise<void> {
    const { hero, connected } = this.daemon;
    await connected;
    await until('the daemon to answer', () => hero.ask('sessions').catch(() => undefined), NOTICE_MS);
    for (const user of this.users) {
      const { state } = await hero.session(user.thread.id);
      if (state === 'closed' || state === 'error') user.send();
    }
    for (const { thread } of this.users) await thread.reaches('ready', 'running', 'idle');
  }

  /** A session whose start is lost with the tail just starts again, and has nothing to tell. */
  private async nextSync(): Promise<void> {
    const since = Date.now();
    const syncedAt = () => JSON.parse(JSON.parse(this.daemon.note('synced') ?? '{}').head || '{}').at;
    for (const user of this.users) user.send();
    await until('a sync', () => syncedAt() > since, NOTICE_MS);
    await delay(this.dice.between(0, 900));
  }

  private async cause(kind: Kind): Promise<Aftermath | Aftermath[]> {
    const { daemon, dice, users } = this;
    const agents = users.filter(({ runtime }) => runtime !== 'shell');
    const among = kind === 'clear' ? agents : users;
    const user = among[dice.between(0, among.length - 1)];
    if (dice.oneIn(2)) user.send();
    await delay(dice.between(0, 1) * dice.between(0, 400));

    switch (kind) {
      case 'lost WAL tail':
        return this.cutPower();
      case 'restore':
        return this.restore();
      case 'full disk':
        return this.fillDisk();
      case 'killed tmux server':
        await this.killTmux();
        return { users, notice: PROGRAM_DIED, allows: 'loss' };
      case 'killed program':
        await this.killProgram(user);
        return { users: [user], notice: PROGRAM_DIED, allows: 'loss' };
      case 'clock jump':
        daemon.order({ clockShiftMs: dice.oneIn(2) ? CLOCK_JUMP_MS : -CLOCK_JUMP_MS });
        await delay(dice.between(2000, 6000));
        daemon.order({});
        return [];
      case 'interrupt':
        user.thread.say('!interrupt');
        return { users: [user], notice: INTERRUPTED, allows: 'loss', ifHarmed: true };
      case 'pause':
        user.thread.say('!pause');
        await delay(dice.between(0, 2500));
        user.thread.say('!resume');
        return { users: [user], notice: /Resumed\.|nothing to resume/ };
      case 'stop':
        user.thread.say('!stop');
        return { users: [user], notice: STOPPED, allows: 'loss' };
      case 'clear':
        user.thread.say('!clear');
        return { users: [user], notice: /Cleared\./ };
    }
  }

  /** An interrupt that meets a turn's own end leaves no trace, so its notice is due only if it did harm. */
  private async awaitNotices(
    kind: Kind,
    aftermath: Aftermath & { from: number },
    causedAt: number,
  ): Promise<void> {
    const { users, notice, allows, from, ifHarmed } = aftermath;
    const over = Date.now();
    await Promise.all(
      users.map(async (user) => {
        const isUnharmed = () =>
          ifHarmed && Date.now() > over + UNSYNCED_MS && user.unfinished(from, over).length === 0;
        const what = `the ${user.runtime} thread to tell of: ${kind}`;
        const told = await until(
          what,
          () => (user.wasTold(notice, causedAt) ? 'told' : isUnharmed()),
          NOTICE_MS,
          200,
        ).catch(
          () =>
            void this.problems.push(
              `${user.runtime}: nothing in the thread tells of the ${kind} at ${causedAt}`,
            ),
        );
        if (told === 'told' && allows) user.excuse({ from, to: Date.now(), allows });
      }),
    );
  }

  /** Everything dies, and the log loses all that no sync had covered. */
  private async cutPower(): Promise<Aftermath> {
    const { daemon, dice, users } = this;
    const { database, home } = daemon.hero.paths;
    if (dice.oneIn(2)) await this.runCommand();
    await daemon.kill();
    await this.killTmux();

    const index = openSync(`${database}-shm`, 'r');
    const log = logPosition(index);
    closeSync(index);
    const synced = JSON.parse(daemon.note('synced') ?? '{}');
    const frames = Math.max(log.checkpointed, synced.salt === log.salt ? synced.frames : 0);
    truncateSync(
      `${database}-wal`,
      Math.min(bytesOfLog(frames, log.pageBytes), statSync(`${database}-wal`).size),
    );
    rmSync(`${database}-shm`);
    // The head file is never synced, so it may have reached the disk or not.
    if (dice.oneIn(2)) writeFileSync(join(home, 'journal-head'), synced.head ?? '');
    this.lostFrames += log.frames - frames;

    daemon.start();
    return {
      users,
      notice: new RegExp(`${PROGRAM_DIED.source}|database has lost`),
      allows: 'replay',
      from: Date.now() - UNSYNCED_MS,
    };
  }

  /** Resolves when a new command has just had its effect: the worst moment for a power cut. */
  private async runCommand(): Promise<void> {
    const shell = this.users.find(({ runtime }) => runtime === 'shell');
    const task = shell.send('quick');
    if (!task) return;
    // Earlier commands, or a Slack fault, may hold it up. Any other moment will do then.
    await until('its effect', () => shell.effects().includes(mark('ran', task.id)), 10_000).catch(() => {});
  }

  private async restore(): Promise<Aftermath> {
    const { daemon, dice, users } = this;
    const { database } = daemon.hero.paths;
    const from = Date.now() - UNSYNCED_MS;
    const db = connect(database, { readonly: true });
    db.prepare('VACUUM INTO ?').run(`${database}.backup`);
    db.close();
    for (const user of users) user.send();
    await delay(dice.between(1000, 6000));

    await daemon.kill();
    for (const side of ['-wal', '-shm']) rmSync(database + side, { force: true });
    renameSync(`${database}.backup`, database);
    daemon.start();
    return { users, notice: /database has lost/, allows: 'replay', from };
  }

  private async fillDisk(): Promise<Aftermath[]> {
    const { daemon, dice, users } = this;
    const ballast = join(daemon.hero.paths.home, 'ballast');
    const file = openSync(ballast, 'w');
    try {
      for (const block = Buffer.alloc(4 * 1024 * 1024); ; ) writeSync(file, block);
    } catch (error) {
      if (error.code !== 'ENOSPC') throw error;
    } finally {
      closeSync(file);
    }

    const isFull = async () =>
      (await daemon.hero.ask('doctor')).data.some(({ subject }) => subject === 'storage');
    await until('doctor to say that the disk is full', isFull, 30_000, 500).catch((error) =>
      this.problems.push(error.message),
    );
    await daemon.hero
      .ask('screen', { session: users[0].thread.id })
      .catch((error) => this.problems.push(`\`screen\` failed on a full disk: ${error.message}`));
    const verb = dice.pick({ screen: 2, interrupt: 1, stop: 1 });
    const user = users[dice.between(0, users.length - 1)];
    const { ts } = user.thread.say(`!${verb}`);
    if (verb === 'screen') user.screensAsked.add(ts);
    await delay(dice.between(1000, 4000));
    rmSync(ballast);
    const notice = /disk .* is full|room again|Output capture stopped/;
    const ofVerb = { screen: undefined, interrupt: INTERRUPTED, stop: STOPPED }[verb];
    return [
      { users, notice, allows: 'loss', ifHarmed: true },
      ...(ofVerb
        ? [{ users: [user], notice: ofVerb, allows: 'loss' as const, ifHarmed: verb === 'interrupt' }]
        : []),
    ];
  }

  private async killTmux(): Promise<void> {
    const { paths, env } = this.daemon.hero;
    const pid = execFileSync('tmux', ['-S', paths.tmuxSocket, 'display-message', '-p', '#{pid}'], { env });
    await this.killTree([Number(pid)], true);
  }

  private async killProgram({ thread }: User): Promise<void> {
    const panes = (await this.daemon.hero.tmux.survey()).filter(({ sessionId }) => sessionId === thread.id);
    await this.killTree(
      panes.map(({ pid }) => pid),
      false,
    );
  }

  private async killTree(roots: number[], withRoots: boolean): Promise<void> {
    const all = await allProcesses(this.daemon.hero.env);
    const tree = [...roots];
    for (const pid of tree)
      tree.push(...all.filter(({ parent }) => parent === pid).map((child) => child.pid));
    for (const pid of tree.slice(withRoots ? 0 : roots.length)) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It ended with its parent.
      }
    }
  }
}
