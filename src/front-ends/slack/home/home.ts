import type { App } from '@slack/bolt';
import { z } from 'zod';
import type { Caller } from '../../../api/engine.js';
import { audit } from '../../../api/engine.js';
import { openDirect } from '../channels/repo-channels.js';
import type { BotUser } from '../context.js';
import { callerIn, explained, ifQuick, isListed, type SlackContext } from '../context.js';
import { commandOf } from '../receive/clicks.js';
import { HomePublisher } from './publisher.js';
import { readStartForm, renderStartForm, START_FORM } from './start-form.js';
import { NEW_SESSION } from './view.js';

const clickSchema = z.object({
  user: z.object({ id: z.string() }),
  trigger_id: z.string(),
  view: z.object({ type: z.literal('home') }),
  actions: z.tuple([z.object({ action_id: z.string() })]),
});

/** The app's Home tab, and what people do in it. */
export class Home {
  private readonly publisher: HomePublisher;

  constructor(private readonly options: SlackContext & { botUser: BotUser }) {
    this.publisher = new HomePublisher(options);
  }

  start(app: App): void {
    this.publisher.start();
    app.event('app_home_opened', async ({ event }) => {
      if (event.tab === 'home') this.publisher.show(event.user);
    });
    app.view(START_FORM, async ({ body, ack }) => {
      const starting = this.submit(body);
      const quick = await ifQuick(starting);
      // The form stays open with the error, and so keeps the prompt.
      if (quick) return ack({ response_action: 'errors', errors: { prompt: quick } });
      await ack();
      this.publisher.show(body.user.id, await starting);
    });
  }

  /** Ignores a click that was made anywhere else. */
  async click(body: unknown): Promise<void> {
    const click = clickSchema.safeParse(body).data;
    if (!click) return;
    const { engine } = this.options;
    const caller = callerOf(click.user.id, click.trigger_id);
    const failure = await this.failureOf(async () => {
      audit(this.options, undefined, { kind: 'slack.received', type: 'click' }, caller);
      if (click.actions[0].action_id === NEW_SESSION) return this.openForm(click.user.id, click.trigger_id);
      const command = await commandOf(body, engine);
      if (command && 'verb' in command) await engine.run({ caller, ...command });
    });
    this.publisher.show(click.user.id, failure);
  }

  private async openForm(user: string, trigger: string): Promise<void> {
    const { api, settings, about, signal } = this.options;
    if (!isListed(user, settings())) return;
    const repos = settings().repos.map(({ name }) => name);
    const view = renderStartForm(
      repos,
      about.runtimes.map(({ runtime }) => runtime),
    );
    await api.call('views.open', { trigger_id: trigger, view }, signal);
  }

  /** The thread opens in the repo's channel, or else in the user's direct messages. */
  private submit(body: unknown): Promise<string | undefined> {
    const { tables, engine, settings } = this.options;
    return this.failureOf(async () => {
      const { user, trigger, input } = readStartForm(body);
      const caller = callerOf(user, trigger);
      audit(this.options, undefined, { kind: 'slack.received', type: 'view_submission' }, caller);
      const repo = settings().repos.find(({ name }) => name === input.repo);
      const channel =
        (repo && tables.channelOf(repo)?.id) ??
        tables.directChannels.get(user) ??
        (await openDirect(user, this.options));
      await engine.run({
        caller: callerIn(channel, user, caller.traceId, this.options),
        verb: 'start',
        input,
      });
    });
  }

  private failureOf(work: () => Promise<void>): Promise<string | undefined> {
    return work().then(
      () => undefined,
      (error: unknown) => explained(error, this.options).message,
    );
  }
}

function callerOf(user: string, trigger: string): Caller {
  return { actor: { via: 'slack', id: user }, traceId: `slack:home:${trigger}` };
}
