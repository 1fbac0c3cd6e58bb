// A self-DM has no buttons. There a request is answered by a command that names its code, and by nothing else.
import { z } from 'zod';
import type { Reply } from '../../api/engine.js';
import { PERSONAL_TABLE } from '../../config/personal.js';
import type { RepoSettings, Settings } from '../../config/settings.js';
import { HeroError } from '../../domain/errors.js';
import type { Delivery } from '../../domain/personal.js';
import type { Answer, Question } from '../../domain/request.js';
import { type Context, globalCommand } from '../../engine/commands/command.js';
import { inputText, newInput } from '../../engine/commands/send.js';
import { planSession } from '../../engine/commands/start.js';
import type { NewSession } from '../../engine/sessions/manager.js';
import { fenceUntrusted } from '../../policy/untrusted.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import { type Asked, personalTables } from './tables.js';

const code = z.string().toLowerCase();

export const allow = globalCommand({
  name: 'allow',
  summary: 'Allow a request once, or send a reply that waits for you',
  access: 'admin',
  via: ['personal'],
  words: ['<code>'],
  input: z.object({ code }),
  run: (context, input) => settle(context, askedBy(context, input.code), { type: 'allow', scope: 'once' }),
});

export const deny = globalCommand({
  name: 'deny',
  summary: 'Deny a request, or discard a reply that waits for you',
  access: 'admin',
  via: ['personal'],
  words: ['<code>', '[reason...]'],
  input: z.object({ code, reason: z.string().optional() }),
  run: (context, { code, reason }) => settle(context, askedBy(context, code), { type: 'deny', reason }),
});

export const choose = globalCommand({
  name: 'choose',
  summary: "Answer an agent's questions by number or in words, one line for each",
  access: 'admin',
  via: ['personal'],
  words: ['<code>', '<answers...>'],
  input: z.object({ code, answers: inputText }),
  run(context, input) {
    const asked = askedBy(context, input.code);
    const stored =
      asked.type === 'request' ? context.store.requests.get(asked.sessionId, asked.requestId) : undefined;
    if (stored?.request.type !== 'question') {
      throw new HeroError('invalid_input', 'That is not a question. Use `!allow` or `!deny`.');
    }
    const { questions } = stored.request;
    const text = input.answers.trim();
    const lines = questions.length === 1 ? [text] : text.split(/\s*\n\s*/);
    const answers = lines.map((line, index) => chosen(line, questions[index]));
    return settle(context, asked, { type: 'answers', answers });
  },
});

export const confirmSend = globalCommand({
  name: 'confirm-send',
  summary: 'Send a reply that waits for you, perhaps reworded, or discard it',
  access: 'admin',
  via: ['dashboard'],
  hidden: true,
  input: z.object({ code, send: z.boolean(), text: inputText.optional() }),
  run(context, { code, send, text }) {
    const asked = askedBy(context, code);
    if (asked.type !== 'send') throw new HeroError('invalid_input', 'That code belongs to no reply.');
    return settleSend(context, asked.trail, send, text);
  },
});

function askedBy({ store }: Context, code: string): Asked {
  const asked = personalTables(store).codes.get(code);
  if (asked) return asked;
  throw new HeroError(
    'not_found',
    `Nothing has the code \`${code.slice(0, 20)}\`. Copy it from Hero's note.`,
  );
}

function settle(context: Context, asked: Asked, answer: Answer): Reply {
  if (asked.type === 'send') return settleSend(context, asked.trail, answer.type === 'allow');
  const { store, sessions, caller } = context;
  if (store.sessions.get(asked.sessionId)?.state === 'paused') {
    throw new HeroError('wrong_state', `The session is paused. \`!resume ${asked.sessionId}\` first.`);
  }
  sessions.answer(asked.sessionId, asked.requestId, answer, { actor: caller.actor, trail: caller.trail });
  return { text: { allow: 'Allowed.', deny: 'Denied.', answers: 'Answered.' }[answer.type] };
}

function settleSend({ store }: Context, trail: string, send: boolean, text?: string): Reply {
  const { deliveries } = personalTables(store);
  const delivery = deliveries.get(trail);
  if (delivery?.status !== 'asking') {
    throw new HeroError('wrong_state', 'That reply is already settled, so this changed nothing.');
  }
  if (send)
    deliveries.update(trail, { status: 'answered', confirmed: true, answer: text ?? delivery.answer });
  else deliveries.settle(trail, 'declined');
  return { text: send ? 'Sending it.' : 'Discarded.' };
}

/** `2`, or `1, 3` where several may be chosen, stands for those options. Anything else is free text. */
function chosen(line: string, question?: Question): string[] {
  const labels = line.split(/[\s,]+/).map((word) => question?.options[Number(word) - 1]?.label);
  const fits = labels.length === 1 || question?.multiple;
  return fits && labels.every((label) => label !== undefined) ? labels : [line];
}

const TASK = [
  'Someone wrote to me in Slack: theirs is the last message below. Write my reply to it.',
  'Your final message may reach them word for word, so give only the reply: short, in plain text, in their language.',
  'You may read this repo to get it right. Change nothing, and give away nothing that the question does not need.',
].join(' ');

/** The caller is the owner. The sender has no role here, and appears only in the audit entry and inside the fence. */
export const draftReply = globalCommand({
  name: 'draft-reply',
  summary: "Have a read-only agent write a reply to someone else's message",
  access: 'admin',
  via: ['personal'],
  hidden: true,
  input: z.object({ sender: z.string() }),
  async run(context) {
    const { store, sessions, caller } = context;
    const { deliveries, threads } = personalTables(store);
    const delivery = deliveries.get(caller.trail);
    if (delivery?.status !== 'waiting') throw new HeroError('not_found', 'No message waits for a reply.');

    const input = newInput(caller, 'prose', await promptFor(context, delivery), false);
    // After a crash in here, the trail finds what was done.
    const { id: sessionId } =
      store.sessions.byTrail(caller.trail) ??
      threads.sessionOf(delivery) ??
      sessions.create(await newSession(context), caller, input);
    threads.bind(sessionId, delivery);
    sessions.send(sessionId, input);
    deliveries.update(delivery.trail, { status: 'running', sessionId });
    return { text: '' };
  },
});

async function promptFor({ caller, store }: Context, { sender, text }: Delivery): Promise<string> {
  const messages = [...((await caller.readEarlier?.()) ?? []), { author: sender, text }];
  const redacted = messages.map(({ author, text }) => ({
    author: store.redact(author),
    text: store.redact(text),
  }));
  return `${TASK}\n\n${fenceUntrusted(redacted)}`;
}

async function newSession(context: Context): Promise<NewSession> {
  const repo = personalRepo(context.settings());
  const runtime = agentFor(context, repo);
  const plan = await planSession(context, { runtime, repo, profile: 'read-only', cwd: repo.path });
  return { ...plan, owner: context.caller.actor.id, bridgeWithheld: true };
}

/** With several repos none is picked, because other people get to hear what is in it. */
function personalRepo({ repos, personal }: Settings): RepoSettings {
  const repo = repos.length === 1 ? repos[0] : repos.find(({ name }) => name === personal?.repo);
  if (repo) return repo;
  throw new HeroError(
    'invalid_settings',
    'Set `repo` under `[personal]` to the repo that replies are drawn from.',
  );
}

function agentFor({ runtimes }: Context, repo: RepoSettings): Runtime {
  const agent = [runtimes.get(repo.runtime), ...runtimes.values()].find(
    (runtime) => runtime?.reads === 'prose',
  );
  if (agent) return agent;
  throw new HeroError('unsupported', 'Only an agent answers other people, and Hero has none.');
}

const value = z.union([z.string(), z.number(), z.boolean(), z.array(z.string()), z.null()]);

/** `mcp_command` runs a program, so this verb must keep its audit entry, which holds the new values. */
export const personalSettings = globalCommand({
  name: 'personal-settings',
  summary: 'Change keys of [personal] in hero.toml',
  access: 'admin',
  via: ['dashboard'],
  hidden: true,
  input: z.object({ changes: z.partialRecord(PERSONAL_TABLE.keyof(), value) }),
  async run({ settings }, { changes }) {
    const { editPersonal } = await import('../../config/personal-edit.js');
    return { text: `Saved to ${await editPersonal(settings(), changes)}.` };
  },
});
