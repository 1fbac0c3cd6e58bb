// What a caller of the MCP bridge may do. Its actor id is its session's id, or else one of the two kinds below.
import type { RepoSettings, Settings } from '../config/settings.js';
import { HeroError } from '../domain/errors.js';
import {
  founderOf,
  isLive,
  isWider,
  lineageOf,
  type Profile,
  type Session,
  type SessionLookup,
} from '../domain/session.js';
import { roleOf } from './roles.js';

/** Begins the id of a bridge that runs outside every session. No session id holds a dash. */
export const OUTSIDER_PREFIX = 'mcp-';
/** A bridge that could prove neither its session nor that it has none. */
export const UNIDENTIFIED = 'unidentified';

/** A worker may have workers, and those may not. */
export const MAX_WORKER_DEPTH = 2;
/** Live at once, in all generations under one session or outside bridge. */
export const MAX_WORKERS = 8;

/** The longest that a call may wait for output. */
export const MAX_WAIT_SECONDS = 300;

/** These only raise a card that a person answers, so an agent need not ask before it calls one. */
export const ASKING_TOOLS = ['request_push', 'request_pull_request', 'request_merge'] as const;

type Rules = Pick<Settings, 'repos' | 'allowedUsers' | 'adminUsers'>;

/** Why this session gets nothing from the bridge, if that is so. */
export function whyWithheld(session: Session, rules: Rules, known: SessionLookup): string | undefined {
  if (lineageOf(session, known).some(({ bridgeWithheld }) => bridgeWithheld)) {
    return "This session was started by someone else's message, so it has no bridge.";
  }
  if (!rules.repos.find(({ name }) => name === session.repo)?.bridge) return optedOut(session.repo);
  if (roleOf(session.owner, rules) === 'stranger') return "This session's owner may no longer use Hero.";
  return undefined;
}

export function assertAdmitted(callerId: string, rules: Rules, known: SessionLookup): void {
  if (callerId.startsWith(OUTSIDER_PREFIX)) return;
  const session = known.get(callerId);
  if (!session) {
    throw new HeroError(
      'not_allowed',
      'Hero cannot confirm which session this bridge belongs to, so it grants nothing. Ask the user to stop and resume the session.',
    );
  }
  const isOver = session.endedAt !== undefined || !isLive(session.state);
  const why = isOver ? "This bridge's session is no longer running." : whyWithheld(session, rules, known);
  if (why) throw new HeroError('not_allowed', why);
}

/** Whether `target` is the caller's own session, or descends from the caller. */
export function reaches(callerId: string, target: Session, known: SessionLookup): boolean {
  return lineageOf(target, known).some(({ id, startedBy }) => id === callerId || startedBy === callerId);
}

/** The widest profile that a new worker may have. */
export function widestProfile(repo: RepoSettings, parent: Session | undefined): Profile {
  return parent?.profile ?? (repo.profile === 'host' ? 'workspace' : repo.profile);
}

/** The profile of a new worker, if the caller may start one in that repo. */
export function workerProfile(repo: RepoSettings, parent: Session | undefined, wanted?: Profile): Profile {
  if (!repo.bridge) throw new HeroError('not_allowed', optedOut(repo.name));
  if (parent && parent.repo !== repo.name) {
    const text = `A worker stays in its parent's repo, \`${parent.repo}\`. Leave out \`repo\`.`;
    throw new HeroError('not_allowed', text);
  }
  const widest = widestProfile(repo, parent);
  if (wanted && isWider(wanted, widest)) {
    const text = `Your workers may have the \`${widest}\` profile or a narrower one, not \`${wanted}\`.`;
    throw new HeroError('not_allowed', text);
  }
  return wanted ?? widest;
}

export function assertRoomForWorker(callerId: string, sessions: Session[], known: SessionLookup): void {
  const parent = known.get(callerId);
  const lineage = parent ? lineageOf(parent, known) : [];
  const isWorker = ({ parentId, startedBy }: Session) => Boolean(parentId ?? startedBy);
  if (lineage.filter(isWorker).length >= MAX_WORKER_DEPTH) {
    const text = `Workers go ${MAX_WORKER_DEPTH} deep at most, so this one cannot start another. Do the work here.`;
    throw new HeroError('limit_reached', text);
  }

  const root = parent ? founderOf(parent, known) : callerId;
  const workers = sessions.filter(
    (each) => isWorker(each) && isLive(each.state) && reaches(root, each, known),
  );
  if (workers.length >= MAX_WORKERS) {
    const text = `${MAX_WORKERS} workers are live, which is the limit. Stop one with \`stop_session\`.`;
    throw new HeroError('limit_reached', text);
  }
}

function optedOut(repo: string): string {
  return `The bridge is off in \`${repo}\`. The key \`bridge\` in hero.toml decides that.`;
}
