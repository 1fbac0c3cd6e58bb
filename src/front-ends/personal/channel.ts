import type { Caller, Reply } from '../../api/engine.js';
import type { JournalReader } from '../../api/journal-reader.js';
import { commandLineIn } from '../../api/verbs.js';
import type { PersonalSettings } from '../../config/personal.js';
import { type Finding, HeroError, messageOf } from '../../domain/errors.js';
import { type Delivery, timeOf, tsAt } from '../../domain/personal.js';
import { unwrapCode } from '../../domain/text.js';
import { DAY_MS, HOUR_MS } from '../../domain/time.js';
import { BackendClient, BackendDown, launchOf, ToolFailed } from './client.js';
import { owner, type PersonalContext, type PersonalOptions, sessionIn } from './context.js';
import { inOwnWords, note } from './notes.js';
import { readerOf } from './outcomes.js';
import { postAll } from './poster.js';
import { applyModes, sendIsDue } from './replies.js';
import { Sweeper } from './sweeper.js';
import { personalTables } from './tables.js';
import { retireSessions, startTurns } from './turns.js';

const TICK_MS = 500;
const PRUNE_EVERY_MS = HOUR_MS;
/** A timestamp is remembered for as long as a sweep or a waiting reply could meet it again. */
const REMEMBERED_MS = 30 * DAY_MS;

/**
 * The personal channel, as one loop. Its steps never overlap, so a sweep cannot bring a message of Hero's
 * before the call that sent it has given its ts.
 */
export class PersonalChannel {
  private readonly context: PersonalContext;
  private readonly sweeper: Sweeper;
  private reader?: JournalReader;
  private backend: BackendClient;
  private running: Promise<void> = Promise.resolve();
  private timer?: NodeJS.Timeout;
  private stopped = false;
  private polledAt = 0;
  /** When the last sweep that succeeded was begun. */
  private sweptAt = 0;
  private prunedAt = 0;
  private trouble?: string;

  constructor(
    options: PersonalOptions,
    private personal: PersonalSettings,
    startedAt: number,
  ) {
    this.context = {
      ...options,
      ...personalTables(options),
      personal: () => this.personal,
      backend: () => this.backend,
    };
    this.backend = this.newBackend();
    this.sweeper = new Sweeper(this.context, tsAt(startedAt));
    this.schedule(0);
  }

  async reconfigure(personal: PersonalSettings): Promise<void> {
    const isOtherBackend = personal.mcpCommand !== this.personal.mcpCommand;
    this.personal = personal;
    if (!isOtherBackend) return;
    await this.backend.close();
    await this.running;
    this.backend = this.newBackend();
    this.polledAt = 0;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    await this.backend.close();
    await this.running;
  }

  health(): Finding {
    const subject = 'Personal channel';
    const { repos, maxSessions, maxSessionsPerUser } = this.context.settings();
    const warning = (detail: string, fix: string): Finding => ({ level: 'warning', subject, detail, fix });
    if (this.trouble) {
      const fix = 'Check `mcp_command` under `[personal]`, and the token of the backend. Hero keeps trying.';
      return { level: 'problem', subject, detail: this.trouble, fix };
    }
    if (this.sweptAt === 0) return { level: 'ok', subject, detail: 'The backend is starting.' };
    if (repos.length > 1 && !this.personal.repo) {
      return warning('No repo is chosen to draw replies from.', 'Set `repo` under `[personal]`.');
    }
    if (Math.min(maxSessions, maxSessionsPerUser) < 2) {
      return warning('The one session that is allowed is kept for you.', 'Raise `HERO_MAX_SESSIONS`.');
    }
    if (!this.context.state.get('selfDm')) {
      const detail = 'The backend has not named your DM with yourself, so notes to you wait.';
      return warning(detail, 'Write `!help` there.');
    }
    return { level: 'ok', subject, detail: `It polls every ${this.personal.pollIntervalSecs} s.` };
  }

  private newBackend(): BackendClient {
    const { modelVariables, settings } = this.context;
    return new BackendClient(launchOf(this.personal.mcpCommand, settings(), modelVariables));
  }

  private schedule(waitMs: number): void {
    if (this.stopped) return;
    this.timer = setTimeout(() => {
      this.running = this.tick().then(() => this.schedule(TICK_MS));
    }, waitMs);
  }

  private async tick(): Promise<void> {
    const { context } = this;
    const withBackend = (step: () => Promise<void>) => () => (this.backend.available ? step() : undefined);
    const steps = [
      async () => (this.reader ??= await readerOf(context)),
      withBackend(() => this.poll()),
      () => handleSelfDm(context),
      () => this.reader?.read(),
      () => applyModes(context, this.sweptAt),
      withBackend(() => postAll(context)),
      () => retireSessions(context),
      withBackend(() => startTurns(context)),
      () => this.prune(),
    ];
    for (const step of steps) {
      if (this.stopped) return;
      try {
        await step();
      } catch (error) {
        this.report(error);
      }
    }
  }

  private async poll(): Promise<void> {
    const now = Date.now();
    const isEarlyLook = this.polledAt === this.sweptAt && sendIsDue(this.context);
    if (now < this.polledAt + this.personal.pollIntervalSecs * 1000 && !isEarlyLook) return;
    this.polledAt = now;
    await this.sweeper.sweep();
    this.sweptAt = now;
    if (this.trouble) this.context.log.info('The personal channel works again.');
    this.trouble = undefined;
  }

  private report(error: unknown): void {
    const { redact, log } = this.context;
    if (this.stopped) return;
    // The client's back-off sets the pace of the next try.
    if (error instanceof BackendDown) this.polledAt = 0;
    const trouble = redact(messageOf(error)).slice(0, 500);
    if (trouble === this.trouble) return;
    this.trouble = trouble;
    if (error instanceof BackendDown || error instanceof ToolFailed) log.warn(`Personal channel: ${trouble}`);
    else log.error({ err: error }, 'The personal channel failed');
  }

  private prune(): void {
    const now = Date.now();
    if (now - this.prunedAt < PRUNE_EVERY_MS) return;
    this.prunedAt = now;
    // The limits on turns and on automatic sends count a day's deliveries.
    this.context.deliveries.prune(now - Math.max(1, this.context.settings().retentionDays) * DAY_MS);
    this.context.messages.prune(now - REMEMBERED_MS);
  }
}

/**
 * In the self-DM a thread is a session, as it is with the bot, and `!` begins a command. Handling a message again
 * after a crash is safe: its trace id takes effect once.
 */
async function handleSelfDm(context: PersonalContext): Promise<void> {
  const { db, engine, deliveries, threads } = context;
  for (const delivery of deliveries.inStatus('waiting').filter(({ scope }) => scope === 'self')) {
    const startedBy = async () => (await engine.read('sessions', { startedIn: delivery.traceId }))[0];
    const { text, block, file }: Reply = (await startedBy())
      ? { text: '' }
      : await runMessage(context, delivery).catch(refusal);
    const started = await startedBy();
    db.transaction(() => {
      if (started) threads.bind(started.id, delivery);
      const words = started
        ? `Started \`${started.id}\`: ${started.runtime} in ${started.repo}. Reply in this thread.`
        : inOwnWords(text, block);
      if (words) note(context, words, delivery);
      if (file) note(context, `\`${file.name}\` cannot be sent here. The dashboard has it.`, delivery);
      // It may have been the answer to a password prompt.
      deliveries.update(delivery.traceId, { text: '' });
      deliveries.settle(delivery.traceId, 'done');
    });
  }
}

async function runMessage(context: PersonalContext, delivery: Delivery): Promise<Reply> {
  const { engine, personal } = context;
  const { traceId, ts, text, heldCredential } = delivery;
  const session = await sessionIn(context, delivery);
  const caller: Caller = { ...owner(traceId), sessionId: session?.id, heldCredential, sentAt: timeOf(ts) };
  if (session)
    return engine.run({ caller, reply: session.inputKind === 'commands' ? unwrapCode(text) : text });
  const line = commandLineIn(text);
  return engine.run(
    line ? { caller, line } : { caller, verb: 'start', input: { repo: personal().repo, prompt: text } },
  );
}

function refusal(error: unknown): Reply {
  if (!(error instanceof HeroError) || error.code === 'storage') throw error;
  return { text: error.message };
}
