import type { Profile } from '../../domain/session.js';
import type { KnownRemote } from '../../host/git/settings.js';

/** What only the engine needs to know of a session. No journal entry reports its changes. */
export interface Bookkeeping
  extends OfProgram,
    OfTurns,
    OfSandbox,
    OfHosts,
    OfWorkspace,
    OfBudget,
    OfReplica {}

interface OfProgram {
  /** When its program was last started. Missing while a start is still to be made. */
  launchedAt?: number;
  /** Whether its processes may be suspended. */
  suspended?: boolean;
  /** Faults since it last ran well, and when the next recovery is due. */
  faults?: number;
  retryAt?: number;
  /** The profile that it gets once its program has ended, and whether it then starts again. */
  nextProfile?: Profile;
  restarts?: boolean;
  /** What the thread was last told about a missing bridge. */
  bridgeNotice?: string;
  /** Whether a preview's pane may be open. */
  previewing?: boolean;
}

interface OfTurns {
  /** That of the input which its program is working on. */
  traceId?: string;
  /** The inputs that its program has read, for a turn that has yet to start. */
  nextTurnInputs?: number[];
  /** Whether its output so far ends in the middle of a private key. */
  insidePrivateKey?: boolean;
  /** What the agent is told with its next prompt. */
  noteForAgent?: string;
  /** The card that the agent asked for, and stopped waiting on. */
  outlastedCard?: string;
  /** Who has given it its title, if that is not from its first prompt. */
  titledBy?: 'agent' | 'user';
}

interface OfSandbox {
  /** The sandbox's denials that the thread has been told of. */
  explainedDenials?: string[];
  /** The journal's place of the last input whose blocked `git push` the thread was told of. */
  explainedPush?: number;
  /** The inode of each path that its sandbox protected when it was built. */
  protectedPaths?: Record<string, number>;
}

interface OfHosts {
  /** Missing while it runs in a sandbox that release 0.1 has built. */
  asksForHosts?: true;
  /** The hosts that cards have opened for it, and those that are denied until its next input. */
  grantedHosts?: string[];
  deniedHosts?: string[];
  /** For a runtime with `fixedDomains`: those that it was launched with, and the hosts that it is to try again. */
  launchedDomains?: string[];
  hostsToRetry?: string[];
}

interface OfWorkspace {
  /** The command that its new worktree has yet to finish. */
  setup?: { command: string; startedAt?: number };
  /** The commit that was last seen checked out, and an earlier one whose protected files the workspace still has. */
  seenHead?: string;
  protectedAt?: string;
  /** Where it pushes to. Noted before its first launch. */
  remote?: KnownRemote;
}

interface OfBudget {
  /** Its family has reached the budget, so its input waits. `interrupted`: that has cost it a turn. */
  overBudget?: 'held' | 'interrupted';
  /** For the first of a family: the cap that someone has allowed beyond the budget, and the cap that it was warned of. */
  budgetCap?: number;
  budgetWarnedAt?: number;
}

/** For a hub's copy of another machine's session. */
interface OfReplica {
  /** How many inputs wait there. */
  waitingInputs?: number;
  /** The key of the notice that the machine is offline. */
  awayNotice?: string;
}
