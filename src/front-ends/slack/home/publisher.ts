import type { types } from '@slack/bolt';
import { HERO, LOCAL_USER } from '../../../domain/actor.js';
import { messageOf } from '../../../domain/errors.js';
import { refusalFor, roleOf } from '../../../policy/roles.js';
import { slackErrorOf } from '../api.js';
import type { BotUser } from '../context.js';
import { isListed, recordSent, type SlackContext } from '../context.js';
import { renderHome, renderNoAccess } from './view.js';

const REFRESH_MS = 1000;
const RETRY_MS = 10_000;

/** Keeps the Home tab of everyone who has opened it in step with their sessions. */
export class HomePublisher {
  /** The view that each viewer has, as JSON. */
  private readonly shown = new Map<string, string>();
  private readonly notices = new Map<string, string>();
  /** They are looking at it now. */
  private readonly asking = new Set<string>();
  private timer?: NodeJS.Timeout;
  private publishing = false;
  private changed = false;

  constructor(private readonly options: SlackContext & { botUser: BotUser }) {}

  start(): void {
    const { tables, signal } = this.options;
    tables.sessions.on('change', () => this.refreshIn(REFRESH_MS));
    signal.addEventListener('abort', () => clearTimeout(this.timer));
    this.refreshIn(REFRESH_MS);
  }

  /** Publishes at once. A `notice` stays on top until the next call. */
  show(user: string, notice?: string): void {
    if (notice) this.notices.set(user, notice);
    else this.notices.delete(user);
    this.asking.add(user);
    clearTimeout(this.timer);
    this.timer = undefined;
    this.refreshIn(0);
  }

  private refreshIn(ms: number): void {
    this.changed = true;
    if (this.publishing || this.options.signal.aborted) return;
    this.timer ??= setTimeout(() => void this.refresh(), ms);
  }

  private async refresh(): Promise<void> {
    const { tables, log, signal } = this.options;
    this.timer = undefined;
    this.publishing = true;
    this.changed = false;
    let pause = REFRESH_MS;
    try {
      for (const user of new Set([...this.asking, ...tables.homeViewers.keys()])) await this.publish(user);
    } catch (error) {
      if (!signal.aborted) log.warn(`Could not refresh the Home tab: ${messageOf(error)}`);
      this.changed = true;
      pause = RETRY_MS;
    }
    this.publishing = false;
    if (this.changed) this.refreshIn(pause);
  }

  private async publish(user: string): Promise<void> {
    const { api, tables, settings, log, signal } = this.options;
    this.asking.delete(user);
    const listed = isListed(user, settings());
    if (listed && !tables.homeViewers.get(user)) tables.homeViewers.set(user, true);
    const view = await this.viewOf(user);
    const json = JSON.stringify(view);
    if (this.shown.get(user) === json) return;

    const method = 'views.publish';
    const error = await api.call(method, { user_id: user, view }, signal).then(
      () => undefined,
      (failure: unknown) => slackErrorOf(failure) ?? Promise.reject(failure),
    );
    signal.throwIfAborted();
    recordSent({ method, error }, { actor: HERO }, this.options);
    if (error) log.warn(`Slack refused the Home tab of ${user}: ${error}`);
    // A view that was refused is not offered again until it changes.
    if (listed) this.shown.set(user, json);
    else if (!error) tables.homeViewers.delete(user);
  }

  private async viewOf(user: string): Promise<types.HomeView> {
    const { engine, settings, botUser } = this.options;
    const role = roleOf(user, settings());
    const refusal = refusalFor(role, 'member', user);
    if (refusal) return renderNoAccess(refusal);

    const workspaceUrl = await botUser.workspaceUrl();
    const sessions = (await engine.read('sessions', {})).filter(
      ({ owner, endedAt }) => !endedAt && (owner === user || (owner === LOCAL_USER && role === 'admin')),
    );
    return renderHome(sessions, workspaceUrl, this.notices.get(user));
  }
}
