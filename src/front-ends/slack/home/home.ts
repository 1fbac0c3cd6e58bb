import type { App, types } from '@slack/bolt';
import { z } from 'zod';
import { audit, type Caller } from '../../../api/engine.js';
import { HERO, LOCAL_USER } from '../../../domain/actor.js';
import { messageOf } from '../../../domain/errors.js';
import { refusalFor, roleOf } from '../../../policy/roles.js';
import { slackErrorOf } from '../api.js';
import { openDirect } from '../channels/direct.js';
import { callerIn, explained, ifQuick, isListed, recordSent } from '../context.js';
import { commandOf } from '../receive/clicks.js';
import type { InboxContext } from '../receive/inbox.js';
import { words } from '../render/blocks.js';
import { NEW_SESSION, readStartForm, renderHome, renderStartForm, START_FORM } from './view.js';

const REFRESH_MS = 1000;
const RETRY_MS = 10_000;

const clickSchema = z.object({
  user: z.object({ id: z.string() }),
  trigger_id: z.string(),
  view: z.object({ type: z.literal('home') }),
  actions: z.tuple([z.object({ action_id: z.string() })]),
});

/** Keeps the Home tab of everyone who has opened it in step with their sessions, and takes their clicks. */
export class Home {
  /** The view that each viewer has, as JSON. */
  private readonly shown = new Map<string, string>();
  private readonly notices = new Map<string, string>();
  /** Those who are looking at it now. */
  private readonly looking = new Set<string>();
  private timer?: NodeJS.Timeout;
  private publishing = false;
  private changed = false;

  constructor(private readonly context: InboxContext) {}

  start(app: App): void {
    const { tables, signal } = this.context;
    tables.sessions.on('change', () => this.refreshIn(REFRESH_MS));
    signal.addEventListener('abort', () => clearTimeout(this.timer));
    this.refreshIn(REFRESH_MS);
    app.event('app_home_opened', async ({ event }) => {
      if (event.tab === 'home') this.show(event.user);
    });
    app.view(START_FORM, async ({ body, ack }) => {
      const starting = this.submit(body);
      const quick = await ifQuick(starting);
      // The form stays open with the error, and so keeps the prompt.
      if (quick) return ack({ response_action: 'errors', errors: { prompt: quick } });
      await ack();
      this.show(body.user.id, await starting);
    });
  }

  machinesChanged(): void {
    this.refreshIn(REFRESH_MS);
  }

  /** Ignores a click that was made anywhere else. */
  async click(body: unknown): Promise<void> {
    const click = clickSchema.safeParse(body).data;
    if (!click) return;
    const { engine } = this.context;
    const caller = callerOf(click.user.id, click.trigger_id);
    const failure = await this.failureOf(async () => {
      audit(this.context, undefined, { kind: 'slack.received', type: 'click' }, caller);
      if (click.actions[0].action_id === NEW_SESSION) return this.openForm(click.user.id, click.trigger_id);
      const command = await commandOf(body, engine);
      if (command && 'verb' in command) await engine.run({ caller, ...command });
    });
    this.show(click.user.id, failure);
  }

  private async openForm(user: string, trigger: string): Promise<void> {
    const { api, engine, settings, about, signal } = this.context;
    if (!isListed(user, settings())) return;
    const view = renderStartForm(await engine.read('repos'), about.runtimes, await engine.read('machines'));
    await api.call('views.open', { trigger_id: trigger, view }, signal);
  }

  /** The thread opens in the repo's channel, or else in the user's direct messages. */
  private submit(body: unknown): Promise<string | undefined> {
    const { tables, engine, settings } = this.context;
    return this.failureOf(async () => {
      const { user, trigger, input } = readStartForm(body);
      const caller = callerOf(user, trigger);
      audit(this.context, undefined, { kind: 'slack.received', type: 'view_submission' }, caller);
      const repo = settings().repos.find(({ name }) => name === input.repo);
      const channel =
        (repo && tables.channelOf(repo)?.id) ??
        tables.directChannels.get(user) ??
        (await openDirect(user, this.context));
      await engine.run({
        caller: callerIn(channel, user, caller.traceId, this.context),
        verb: 'start',
        input,
      });
    });
  }

  private failureOf(work: () => Promise<void>): Promise<string | undefined> {
    return work().then(
      () => undefined,
      (error: unknown) => explained(error, this.context).message,
    );
  }

  /** Publishes at once. A `notice` stays on top until the next call. */
  private show(user: string, notice?: string): void {
    if (notice) this.notices.set(user, notice);
    else this.notices.delete(user);
    this.looking.add(user);
    clearTimeout(this.timer);
    this.timer = undefined;
    this.refreshIn(0);
  }

  private refreshIn(ms: number): void {
    this.changed = true;
    if (this.publishing || this.context.signal.aborted) return;
    this.timer ??= setTimeout(() => void this.refresh(), ms);
  }

  private async refresh(): Promise<void> {
    const { tables, log, signal } = this.context;
    this.timer = undefined;
    this.publishing = true;
    this.changed = false;
    let pause = REFRESH_MS;
    try {
      for (const user of new Set([...this.looking, ...tables.homeViewers.keys()])) await this.publish(user);
    } catch (error) {
      if (!signal.aborted) log.warn(`Could not refresh the Home tab: ${messageOf(error)}`);
      this.changed = true;
      pause = RETRY_MS;
    }
    this.publishing = false;
    if (this.changed) this.refreshIn(pause);
  }

  private async publish(user: string): Promise<void> {
    const { api, tables, settings, log, signal } = this.context;
    this.looking.delete(user);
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
    recordSent({ method, error }, { actor: HERO }, this.context);
    if (error) log.warn(`Slack refused the Home tab of ${user}: ${error}`);
    // A view that was refused is not offered again until it changes.
    if (listed) this.shown.set(user, json);
    else if (!error) tables.homeViewers.delete(user);
  }

  private async viewOf(user: string): Promise<types.HomeView> {
    const { engine, settings, botUser } = this.context;
    const role = roleOf(user, settings());
    const refusal = refusalFor(role, 'member', user);
    if (refusal) return { type: 'home', blocks: [words(refusal)] };

    const workspaceUrl = await botUser.workspaceUrl();
    const isMine = (owner: string): boolean => owner === user || (owner === LOCAL_USER && role === 'admin');
    const sessions = (await engine.read('sessions', {})).filter(
      ({ owner, endedAt }) => !endedAt && isMine(owner),
    );
    const schedules = (await engine.read('schedules')).filter(({ creator }) => isMine(creator.id));
    return renderHome(
      sessions,
      workspaceUrl,
      this.notices.get(user),
      schedules,
      await engine.read('machines'),
    );
  }
}

function callerOf(user: string, trigger: string): Caller {
  return { actor: { via: 'slack', id: user }, traceId: `slack:home:${trigger}` };
}
