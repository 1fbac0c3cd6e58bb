import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { audit, type Caller, type Engine, type Reply } from '../../../api/engine.js';
import { parseJson } from '../../../domain/json.js';
import type { Question } from '../../../domain/request.js';
import { oneLine } from '../../../domain/text.js';
import { callerIn, explained } from '../context.js';
import { ACTION_PREFIX, controlSchema, FEEDBACK, FIELD_PREFIX } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { chooseRepo, repoChoiceOf, sessionChoiceOf } from './choices.js';
import type { ReceiveContext } from './private-replies.js';

const clickSchema = z.object({
  user: z.object({ id: z.string() }),
  channel: z.object({ id: z.string() }),
  trigger_id: z.string().default(randomUUID),
  response_url: z.string().optional(),
  message: z.object({ ts: z.string(), thread_ts: z.string().optional() }).optional(),
});

interface ClickedCommand {
  verb: string;
  input: unknown;
}

const optionSchema = z.object({ value: z.string() });

const fieldSchema = z.object({
  value: z.string().nullish(),
  selected_option: optionSchema.nullish(),
  selected_options: z.array(optionSchema).nullish(),
});

const actionsSchema = z.object({
  actions: z.array(z.object({ action_id: z.string(), value: z.string().optional() })),
  state: z.object({ values: z.record(z.string(), z.record(z.string(), fieldSchema)) }).nullish(),
});

/** A form's fields, by action id. */
type Fields = Map<string, z.output<typeof fieldSchema>>;

/** The thread shows what a click did; only a failure or a reply is sent to whoever clicked. */
export async function handleClick(body: unknown, context: ReceiveContext): Promise<void> {
  const click = clickSchema.safeParse(body).data;
  if (!click) return;
  const { tables, privately } = context;
  const { message, response_url } = click;
  const [user, channel] = [click.user.id, click.channel.id];
  const traceId = `slack:${channel}:${click.trigger_id}`;

  const choice = sessionChoiceOf(body);
  const sessionId =
    choice?.sessionId ?? (message && tables.sessions.inThread(channel, message.thread_ts ?? message.ts)?.id);
  const caller = { ...callerIn(channel, user, traceId, context), sessionId };
  const reply = await runClick(body, caller, { channel, ts: message?.ts }, context).catch(
    (error: unknown): Reply => ({ text: explained(error, context).message }),
  );

  const hasAnswer = Boolean(reply.text || reply.block);
  if (choice) {
    const answer = renderNotice(hasAnswer ? reply : { text: `Ran \`${choice.line}\` on \`${sessionId}\`.` });
    await privately.respond({ user, channel, traceId }, response_url, answer, true);
  } else if (hasAnswer) {
    // The card is clicked from the channel, where an answer inside its thread would go unseen.
    const threadTs = message?.thread_ts === message?.ts ? undefined : message?.thread_ts;
    await privately.post({ user, channel, threadTs, traceId }, renderNotice(reply));
  }
}

async function runClick(
  body: unknown,
  caller: Caller,
  clicked: { channel: string; ts?: string },
  context: ReceiveContext,
): Promise<Reply> {
  const { engine, inbox } = context;
  const wanted = repoChoiceOf(body) ?? sessionChoiceOf(body) ?? (await commandOf(body, engine));
  if (!wanted) return { text: '' };

  audit(context, caller.sessionId, { kind: 'slack.received', type: 'click', ...clicked }, caller);
  if ('problem' in wanted) return { text: wanted.problem };
  if ('line' in wanted) return engine.run({ caller, line: wanted.line });
  if ('verb' in wanted) return engine.run({ caller, ...wanted });

  const message = inbox.get({ channel: clicked.channel, ts: wanted.ts });
  if (!message)
    return { text: 'That question is no longer open. Send the message again if no session began.' };
  if (message.user !== caller.actor.id) {
    const why = 'Only whoever wrote the message may choose its repo.';
    audit(context, undefined, { kind: 'command.refused', verb: 'start', code: 'not_allowed', why }, caller);
    return { text: why };
  }
  if (!message.chosen) chooseRepo({ ...message, questionTs: clicked.ts }, wanted.repo, context);
  return { text: '' };
}

/**
 * The command that a `block_actions` payload asks for, or what to tell the user. Undefined for whatever is
 * not a click on one of Hero's buttons, such as ticking a box.
 */
export async function commandOf(
  body: unknown,
  engine: Pick<Engine, 'read'>,
): Promise<ClickedCommand | { problem: string } | undefined> {
  const click = actionsSchema.safeParse(body).data;
  const action = click?.actions[0];
  if (!action?.action_id.startsWith(ACTION_PREFIX)) return undefined;

  const control = parseJson(controlSchema, action.value);
  if (!control) return { problem: 'Hero cannot read that button. Send `!help` for the commands.' };
  if ('verb' in control) return { verb: control.verb, input: control.input };

  const { session, request } = control;
  const answerWith = (answer: object): ClickedCommand => ({
    verb: 'answer',
    input: { session, request, answer },
  });
  const fields: Fields = new Map(
    Object.values(click?.state?.values ?? {}).flatMap((block) => Object.entries(block)),
  );
  if (control.form === 'proposal') {
    const edited = [...fields]
      .filter(([id]) => id.startsWith(FIELD_PREFIX))
      .map(([id, { value }]) => [id.slice(FIELD_PREFIX.length), value ?? '']);
    return answerWith({ type: 'allow', choice: control.choice, fields: Object.fromEntries(edited) });
  }
  if (control.form === 'feedback') {
    const reason = fields.get(FEEDBACK)?.value?.trim();
    return reason
      ? answerWith({ type: 'deny', reason })
      : { problem: 'Write what to change, then press Send feedback.' };
  }

  const [found] = await engine.read('sessions', { id: session });
  const asked = found?.requests.find(({ id }) => id === request)?.request;
  if (asked?.type !== 'question') return { problem: 'That question is no longer open.' };
  const answers = asked.questions.map((question, index) =>
    control.form === 'choice' ? labelsOf(question, [control.option]) : filledIn(question, index, fields),
  );
  const missing = asked.questions.find(({ field }, index) => !field && answers[index]?.length === 0);
  if (missing) return { problem: `Answer "${oneLine(missing.text, 200)}", then press Submit.` };
  return answerWith({ type: 'answers', answers });
}

/** Where only one answer is taken, the user's own words win: a radio button cannot be cleared. */
function filledIn(question: Question, index: number, fields: Fields): string[] {
  const chosen = [...fields]
    .filter(([id]) => id.startsWith(`choice-${index}-`))
    .flatMap(([, state]) => state.selected_options ?? state.selected_option ?? [])
    .map(({ value }) => Number(value));
  const typed = fields.get(`text-${index}`)?.value?.trim();
  const answers = [...labelsOf(question, chosen), ...(typed ? [typed] : [])];
  return question.multiple ? answers : answers.slice(-1);
}

function labelsOf(question: Question, indexes: number[]): string[] {
  return indexes.flatMap((index) => question.options[index]?.label ?? []);
}
