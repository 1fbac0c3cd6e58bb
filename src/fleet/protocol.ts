// What the hub and a machine say to each other. The hub calls and the machine answers; all else is its heartbeat.

import type { Caller, Reply, Stream } from '../api/engine.js';
import { VERSION } from '../config/installation.js';
import type { ErrorData } from '../domain/errors.js';
import type { Draft, Entry } from '../domain/events.js';
import type { MachineFacts } from '../domain/machine.js';
import type { Session, SessionId } from '../domain/session.js';

/** Raise it with any change that the other side would misread. It stands in every message, beside Hero's version. */
export const PROTOCOL = 1;

/** On a machine, the hub's local user. The machine's own is an admin whatever its allowlist says, and this one is not. */
export const HUB_USER = 'hub';

export const HEARTBEAT_MS = 2000;
/** As JSON. The thread is told of a longer entry in its place. */
export const MOST_ENTRY_CHARACTERS = 4_000_000;
export const BATCH_ENTRIES = 100;
export const CHUNK_BYTES = 90 * 1024;

export interface Versioned {
  protocol: number;
  version: string;
}

export const OWN_VERSION: Versioned = { protocol: PROTOCOL, version: VERSION };

export interface Heartbeat extends Versioned {
  /** The machine's connection. Calls that were made for an earlier one are void. */
  link: string;
  now: number;
  facts: MachineFacts;
  isLeaving?: boolean;
}

export interface Call extends Versioned {
  link: string;
  id: string;
  method: keyof Methods;
  argument: unknown;
}

/** Who may use the hub. `owner` is whose the machine is, and so the sessions that are started at its own terminal. */
export interface HubUsers {
  allowedUsers: string[];
  adminUsers: string[];
  owner?: string;
}

/** A place in the machine's journal. The hash shows whether that journal has been restored since. */
export interface Position {
  seq: number;
  hash?: string;
  /** When that entry was written, by the machine's clock. */
  at?: number;
}

export interface News {
  entries: Omit<Entry, 'at' | 'seq'>[];
  /** Those that the entries belong to, as they are now. */
  sessions: (Session & { waitingInputs: number; launchedAt?: number })[];
  drafts: { sessionId: SessionId; draft?: Draft }[];
  position: Position;
  draftsAfter: number;
}

export interface RemoteCommand {
  verb: string;
  /** As it was given, with the session named. */
  input: object;
  /** `sentAt` is by the machine's clock. */
  caller: Caller;
}

export interface Outcome {
  reply?: Reply;
  error?: ErrorData;
  /** What the command changed is in the machine's journal up to here. */
  seq: number;
}

export interface Methods {
  /** The first call on a connection. It answers with those of the sessions that it does not have. */
  greet(hub: HubUsers & { sessions: SessionId[] }): SessionId[];
  follow(cursor: { position?: Position; draftsAfter: number; waitMs: number }): News;
  /** One verb and trace id take effect once, and get the same answer each time. */
  run(command: RemoteCommand): Outcome;
  open(opening: { id: string; stream: Stream }): void;
  /** Waits for the stream's next bytes. None mean its end. */
  read(stream: { id: string }): { base64: string };
  write(stream: { id: string; base64: string }): void;
  close(stream: { id: string }): void;
  discard(file: { sessionId: SessionId; snapshot: string }): void;
}

/** Nothing if the two can talk. */
export function mismatchOf(name: string, machine: Versioned, hub: Versioned): string | undefined {
  if (machine.protocol === hub.protocol) return undefined;
  const older = machine.protocol < hub.protocol ? `\`${name}\`` : 'the hub';
  return `Hero ${machine.version} on \`${name}\` and ${hub.version} on the hub cannot talk. Upgrade Hero on ${older}.`;
}
