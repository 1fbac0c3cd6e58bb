import type { Logger } from 'pino';
import type { RepoSettings } from '../../config/settings.js';
import type { Finding } from '../../domain/errors.js';
import type { Draft, EventOf, HoldReason, SpeechEvent } from '../../domain/events.js';
import type { Answer } from '../../domain/request.js';
import type { Session } from '../../domain/session.js';
import type { SandboxPolicy } from '../../host/sandbox/policy.js';
import type { SessionPanes } from '../../host/tmux/panes.js';
import type { BridgeOffer } from './bridge-offer.js';

export type RuntimeEvent =
  | SpeechEvent
  /** Idempotent: a repeated `request.opened` or `request.closed` is ignored. */
  | EventOf<'request.opened' | 'request.closed' | 'session.changed'>
  /**
   * The program has begun to work on an input: just before the `turn.started` of a turn that it opens, or at the
   * point where a running turn takes it in. Idempotent.
   */
  | { kind: 'input.read'; id: number }
  | { kind: 'host.refused'; host: string }
  /** The agent's own name for its conversation. Idempotent. */
  | { kind: 'title'; title: string }
  /** The agent has made an image that lies outside the workspace. */
  | { kind: 'image'; path: string }
  /** The program can take its first input. Reported after a launch, and again after an adoption. */
  | { kind: 'ready' }
  /**
   * The program is gone, and all that it said has been reported. `crashed` is false when someone quit it, or it
   * refused to start; `detail` then holds its last words, if they explain that. `reason` is set when the runtime ended it.
   */
  | { kind: 'exited'; code: number; crashed: boolean; detail?: string; reason?: string };

export type ClosedHow = EventOf<'request.closed'>['how'];
export type TurnOutcome = EventOf<'turn.ended'>['outcome'];

/** All that a runtime gets from the session manager. */
export interface RuntimeContext {
  /** The session as it was when this context was made. */
  session: Pick<
    Session,
    'id' | 'cwd' | 'profile' | 'confined' | 'model' | 'turnId' | 'awaitsReply' | 'origin'
  >;
  repo: RepoSettings;
  /** The session's private folder. It exists, and lasts from one launch to the next. */
  dir: string;
  /** The scrubbed environment for its programs. */
  env: Record<string, string>;
  /** What its commands and tools may reach. Missing only for the `host` profile. */
  policy?: SandboxPolicy;
  /** Given to `launch`, unless the session gets no bridge. */
  bridge?: BridgeOffer;
  panes: SessionPanes;
  log: Logger;
  /** The last checkpoint reported, from any earlier launch or daemon. Parse it before use. */
  checkpoint: unknown;
  /**
   * Stores events and a JSON checkpoint in one transaction. If it throws (a full disk), nothing was stored, and
   * the runtime must read the same input again later.
   */
  report(events: RuntimeEvent[], checkpoint?: unknown): void;
  draft(draft: Draft | undefined): void;
  /** Says that a hold may have ended, so that waiting input is offered again. */
  wake(): void;
}

export interface Input {
  /** A whole number below 2 ** 48 that is never used twice, even after a restore. Ids have no order. */
  id: number;
  text: string;
  /** An earlier daemon died while sending this. Find out whether it arrived, and never send it twice. */
  maybeSent: boolean;
  /** For a driver with `commands`: it is to run this one, and `text` is `/name args`. Offered only between turns. */
  command?: { name: string; args: string };
  /** For a shell: `text` is to be typed as keys into the running program, with no Enter. */
  asKeys?: boolean;
}

/** One of the user's own commands or skills. */
export interface AgentCommand {
  /** With no slash. */
  name: string;
  aliases?: string[];
  description: string;
  /** What it takes, as in `<version>`. */
  hint?: string;
  /** A sentence on what it does unasked or outside the sandbox. */
  warning?: string;
  /** Set for one that the user has and Hero cannot run: a sentence on why, and what to do. */
  refusal?: string;
}

export type Receipt =
  | { status: 'accepted'; program?: string }
  /** Nothing was sent. It is offered again after `wake`, or at the next heartbeat. */
  | { status: 'held'; why: HoldReason }
  /** Nothing was sent, and never will be. `why` is for the user. `secret`: the text is not to be kept. */
  | { status: 'refused'; why: string; secret?: boolean }
  | { status: 'uncertain'; why: string };

/** `busy`: nothing was done. The action is offered again after the turn, or after `wake`. */
// biome-ignore lint/suspicious/noConfusingVoidType: an action that is done has nothing to say
export type ActionOutcome = 'busy' | void;

/** The daemon's handle on one running program. The program does not depend on it. */
export interface Driver {
  /** Why input cannot be offered now, if that is known without I/O. */
  hold(): HoldReason | undefined;
  /** Called for one input at a time. Resolves when the program has confirmed it. Never answers a dialog. */
  send(input: Input): Promise<Receipt>;
  /**
   * Ends the turn, and withdraws a plan that waits for approval. May be called while `send` waits. It reaches the
   * program even on a full disk, when `report` throws and no file can be written.
   */
  interrupt(): Promise<void>;
  /** Reads what a missed file event left unread. Called at each heartbeat, so when idle it spawns nothing. */
  catchUp(): Promise<void>;
  /** Stops watching and reporting, and leaves the program running. A waiting `send` rejects. */
  detach(): Promise<void>;
  /** What `send` can run, as it is now. It works in mid-turn too, and throws a `HeroError` if it cannot tell. */
  commands?(): Promise<AgentCommand[]>;
  /** Tries each channel to the program. Resolves within seconds, with a sentence for each that is broken. */
  checkChannels?(): Promise<string[]>;
  /** Tells the driver that someone pressed keys in the pane, which may have changed a dialog. */
  keysPressed?(): void;
  /** Tells the driver that the spool has a gap, in which a turn may have ended. */
  captureRestarted?(): Promise<void>;
  /**
   * Gives the answer to an open request; `gone` if it was settled otherwise. It may be called again for the
   * same request after a restart, and never answers another.
   */
  answer?(requestId: string, answer: Answer): Promise<'applied' | 'gone'>;
  /**
   * The rest are called in place of an input. Each first waits for the turn of an input that was accepted and has
   * not shown yet, then resolves `busy` while a turn runs. Each has a deadline, and throws a `HeroError` to refuse.
   */
  setModel?(model: string): Promise<ActionOutcome>;
  /** In plan mode an agent proposes a plan before it changes anything. Approving the plan ends the mode. */
  setPlanMode?(on: boolean): Promise<ActionOutcome>;
  /** Also ends plan mode. */
  clear?(): Promise<ActionOutcome>;
  compact?(): Promise<ActionOutcome>;
}

/** How an agent reaches its model. None of it is for the agent's commands. */
export interface ProviderAccess {
  /** Of variables. */
  names: string[];
  /** The values to redact. */
  secrets: string[];
  /** The absolute paths of files with credentials. */
  files: string[];
}

export interface Runtime {
  /** As users type it. */
  name: string;
  inputKind: Session['inputKind'];
  /** Names of the variables that its provider needs, which its sessions always inherit. */
  providerEnv?: RegExp;
  /** What more it needs for the provider that the user's settings choose, given the daemon's whole environment. */
  providerAccess?(environment: Record<string, string>): Promise<ProviderAccess>;
  /**
   * Its sandbox takes `policy.domains` at a launch only, and refuses any other host at once. It reports
   * `host.refused`, and is started again when its domains change.
   */
  fixedDomains?: true;
  /** Present if its conversations outside Hero can be mirrored and taken over. */
  local?: LocalConversations;
  /** The text of the dialog on a screen that was captured with its escape sequences, if that shows one. */
  dialogOn?(screen: string): string | undefined;
  /** Whether its program is installed and new enough, going by `env.PATH`. */
  check(env: Record<string, string>): Promise<Finding>;
  /** Whether its program says that it is signed in. It calls no model, and never throws. Too slow for each launch. */
  checkLogin?(env: Record<string, string>): Promise<Finding>;
  /**
   * Starts the program in fresh panes, going on with the checkpoint's conversation if there is one. What the
   * last launch left unread is reported first, apart from its exit.
   */
  launch(context: RuntimeContext): Promise<Driver>;
  /** Picks up panes that an earlier daemon started, from the checkpoint on. Throws if they are unusable. */
  adopt(context: RuntimeContext): Promise<Driver>;
  /** Reports the last output of a program that Hero has ended in mid-turn. It has no driver by then. */
  flushOutput?(context: RuntimeContext): Promise<void>;
}

/** What one line of a transcript reports. */
export type LocalEvent =
  /** `inherited`: a fork copied it from the conversation that it came from. */
  | { type: 'prompt'; text: string; cwd: string; branch?: string; inherited?: boolean; scheduled?: boolean }
  | { type: 'title'; title: string }
  /** Hero's own words about the conversation. */
  | { type: 'warning'; text: string }
  | { type: 'message'; id: string; markdown: string }
  /** The end of a step may leave out the title that its start gave. */
  | { type: 'step'; id: string; title?: string; status: EventOf<'step'>['status']; output?: string }
  | { type: 'end'; outcome: TurnOutcome; error?: string };

export interface Reading {
  /** When the line was written. */
  at: number;
  events: LocalEvent[];
  /** JSON that is given back with the next line. It holds nothing that anyone said. */
  memory: unknown;
}

export interface LocalConversation {
  id: string;
  /** The path of a file of JSON lines. */
  transcript: string;
}

/** How to follow the conversations that the user holds with a program outside Hero. Nothing here writes a file. */
export interface LocalConversations {
  /** The folder under which the program keeps its transcripts. It may not exist yet. */
  root(env: Record<string, string>): string;
  /** Whether a folder, given as its names under the root, may lead to transcripts from one of these repos. */
  mayHold(names: string[], repoPaths: string[]): boolean;
  /** The id of the conversation, if this is the name of a transcript. */
  idOf(fileName: string): string | undefined;
  /** Nothing for a record that it does not know. Subagents and the program's own threads give no events. */
  read(record: unknown, memory: unknown): Reading | undefined;
  /** For a program that keeps its titles outside its transcripts. */
  titleOf?(id: string, env: Record<string, string>): Promise<string | undefined>;
  /** Whether a process has the conversation open. True when in doubt. */
  isOpen(id: string, env: Record<string, string>): Promise<boolean>;
  /** The checkpoint from which `launch` goes on with a conversation: on a fork of it, if it is still open. */
  checkpointFor(conversation: LocalConversation): unknown;
  /** The conversation that one of Hero's own sessions is in. */
  idIn(checkpoint: unknown): string | undefined;
  /** Whether the session with this folder has entered the conversation, though no checkpoint says so yet. */
  hasEntered?(sessionDir: string, id: string): Promise<boolean>;
}

export function resumeNotice(): EventOf<'notice'> {
  const text = 'The local session has ended, so Hero resumed its conversation here.';
  return { kind: 'notice', level: 'info', text };
}

/** For a conversation that a terminal outside Hero has open, whether or not the thread `wasMirror` of it. */
export function forkNotice(sessionId: string, wasMirror: boolean): EventOf<'notice'> {
  return warning(
    [
      'This is still open in a terminal at your desk, so Hero forked its conversation and goes on with the copy.',
      `That terminal will not see what is said here${wasMirror ? ', and its next prompt opens a new thread' : ''}.`,
      `To have one terminal for both, quit it and run \`hero attach ${sessionId}\`.`,
    ].join(' '),
  );
}

/** The receipt for a name that `commands` does not list. */
export function unknownCommand(name: string): Receipt {
  const why = `The agent has no command or skill \`${name}\` that Hero can run. \`!commands\` lists them.`;
  return { status: 'refused', why };
}

export function warning(text: string, block?: string): EventOf<'notice'> {
  return { kind: 'notice', level: 'warning', text, block };
}

/** A path as a step or a request shows it. */
export function shortPath(path: string, cwd: string): string {
  return path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path;
}
