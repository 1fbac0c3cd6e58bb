import type { Finding } from './errors.js';
import type { Request } from './request.js';
import type { SessionId } from './session.js';

/** From the one that says least in the user's name to the one that says most. */
export const RESPONSE_MODES = ['observe', 'acknowledge', 'draft', 'ask-to-send', 'auto-send'] as const;
export type ResponseMode = (typeof RESPONSE_MODES)[number];

/** `self` is the user's DM with themself. */
export type Scope = 'self' | 'dm' | 'channel';

/** `answered`: the answer is there, and its mode has yet to be applied. */
export type Outstanding = 'waiting' | 'running' | 'answered' | 'asking' | 'sending';
export type Settled =
  'done' | 'observed' | 'ignored' | 'drafted' | 'sent' | 'yielded' | 'declined' | 'failed';

export interface ThreadAddress {
  workspace: string;
  channel: string;
  threadTs: string;
}

/** A message that came through the user's own account, and what became of it. */
export interface Delivery extends ThreadAddress {
  /** The one that the bot would give the same message. */
  traceId: string;
  ts: string;
  channelName?: string;
  sender: string;
  /** As typed, and redacted. */
  text: string;
  heldCredential?: boolean;
  scope: Scope;
  /** Missing in the self-DM, where every answer is posted. */
  mode?: ResponseMode;
  status: Outstanding | Settled;
  why?: string;
  receivedAt: number;
  sessionId?: SessionId;
  /** How far the journal's reader has seen its input get. */
  seen?: 'queued' | 'accepted';
  answer?: string;
  /** Names it while it is `asking`. */
  code?: string;
  /** Its answer leaves without anyone having read it. */
  automatic?: boolean;
  /** The owner has let the answer go. */
  confirmed?: boolean;
}

export function threadKey({ workspace, channel, threadTs }: ThreadAddress): string {
  return `${workspace}:${channel}:${threadTs}`;
}

/** Text that sorts as the timestamps do. A float cannot hold all their digits. */
export function sortable(ts: string): string {
  const [seconds = '', fraction = ''] = ts.split('.');
  return `${seconds.padStart(12, '0')}.${fraction.padEnd(9, '0')}`;
}

export function isAfter(ts: string, other: string): boolean {
  return sortable(ts) > sortable(other);
}

export function tsAt(milliseconds: number): string {
  return `${Math.floor(milliseconds / 1000)}.${`${milliseconds % 1000}`.padStart(3, '0')}000`;
}

export function timeOf(ts: string): number {
  return Math.floor(Number(ts) * 1000);
}

/** What the personal channel has for its owner to see. */
export interface PersonalOverview {
  /** Missing while the channel is off. */
  health?: Finding;
  /** Replies that wait for the owner. */
  asking: Delivery[];
  /** Those of the sessions that answer other people. */
  requests: { session: string; id: string; request: Request }[];
  recent: Delivery[];
}
