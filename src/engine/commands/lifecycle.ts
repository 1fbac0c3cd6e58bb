import { z } from 'zod';
import { stateInWords } from '../../api/describe.js';
import { inputText, unquote } from '../../api/verbs.js';
import { HeroError } from '../../domain/errors.js';
import { isLive } from '../../domain/session.js';
import { listed } from '../../domain/text.js';
import { setTitle } from '../sessions/title.js';
import { assertNotPaused, confirmation, sessionVerb } from './command.js';

export const pause = sessionVerb({
  name: 'pause',
  summary: 'Suspend its processes and hold its input',
  access: 'owner',
  needsProgram: true,
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.state === 'paused') return { text: `\`${session.id}\` is already paused.` };
    await sessions.pause(session.id, caller);
    return confirmation(context, `Paused \`${session.id}\`.`);
  },
});

export const resume = sessionVerb({
  name: 'resume',
  summary: 'Continue a paused session, or revive a stopped one',
  access: 'owner',
  async run(context) {
    const { sessions, session, caller } = context;
    if (isLive(session.state) && session.state !== 'paused') {
      return { text: `\`${session.id}\` is ${session.state}, so there is nothing to resume.` };
    }
    await sessions.resume(session.id, caller);
    return confirmation(context, `Resumed \`${session.id}\`.`);
  },
});

export const stop = sessionVerb({
  name: 'stop',
  summary: 'End its processes and keep the conversation',
  access: 'owner',
  needsProgram: true,
  worksOnFullDisk: true,
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.state === 'closed' || session.state === 'archived') {
      return { text: `\`${session.id}\` is already ${stateInWords(session)}.` };
    }
    await sessions.stop(session.id, caller);
    return confirmation(context, `Stopped \`${session.id}\`. A reply or \`resume\` revives it.`);
  },
});

export const end = sessionVerb({
  name: 'end',
  summary: 'Close it for good',
  access: 'owner',
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.endedAt) return { text: `\`${session.id}\` has already ended.` };
    await sessions.end(session.id, caller);
    return confirmation(context, `Ended \`${session.id}\`.`);
  },
});

export const interrupt = sessionVerb({
  name: 'interrupt',
  summary: 'Interrupt the running turn or command',
  access: 'owner',
  once: true,
  needsProgram: true,
  worksOnFullDisk: true,
  /** The turn that a button belongs to. It never interrupts a later one. */
  input: z.object({ turn: z.string().optional() }),
  async run(context, { turn }) {
    const { sessions, session } = context;
    assertNotPaused(session);
    if (turn && turn !== session.turnId) return { text: 'That turn has ended already.' };
    const interrupted = await sessions.worker(session.id).interrupt();
    return interrupted
      ? confirmation(context, `Interrupted \`${session.id}\`.`)
      : { text: 'Nothing is running.' };
  },
});

export const title = sessionVerb({
  name: 'title',
  summary: 'Show its title, or change it',
  access: 'owner',
  words: ['[text...]'],
  input: z.object({ text: inputText.optional() }),
  run({ sessions, session, caller }, { text }) {
    const { record } = sessions.worker(session.id);
    if (text) setTitle(record, unquote(text.trim().replace(/^[“‘](.*)[”’]$/s, '$1')), 'user', caller);
    const { title: now } = record.session;
    const said = now
      ? `This session is ${text ? 'now ' : ''}called "${now}".`
      : 'This session has no title yet.';
    return { text: text ? said : `${said} \`!title <text>\` changes that.`, data: { title: now } };
  },
});

const MAX_GUESTS = 50;

/** Mentions as they are sent or as they read, or bare member ids. */
const people = z
  .string()
  .transform((text) =>
    text
      .replace(/\|[^>]*>/g, ' ')
      .toUpperCase()
      .split(/[\s,<>@]+/)
      .filter(Boolean),
  )
  .pipe(
    z
      .array(z.string().regex(/^[UW][A-Z0-9]{2,}$/, 'is not a person. Mention them with @'))
      .min(1)
      .max(MAX_GUESTS),
  );

export const invite = sessionVerb({
  name: 'invite',
  summary: 'Let people send prompts to this agent',
  access: 'owner',
  words: ['<people...>'],
  input: z.object({ people }),
  run({ sessions, session, caller, role, settings, threads }, input) {
    if (session.inputKind === 'commands') {
      throw new HeroError('unsupported', 'A shell takes no guests, since all that they typed would run.');
    }
    const outsider = input.people.find((user) => !settings().allowedUsers.includes(user));
    if (outsider && role !== 'admin') {
      throw new HeroError(
        'not_allowed',
        `${threads.nameOf(outsider) ?? 'That person'} is not in \`HERO_ALLOWED_USERS\`, so only an admin may invite them.`,
      );
    }
    const guests = [...new Set([...(session.guests ?? []), ...input.people])];
    if (guests.length > MAX_GUESTS)
      throw new HeroError('limit_reached', `A session takes ${MAX_GUESTS} guests. \`!kick\` some.`);
    sessions.setGuests(session.id, guests, caller);
    return {
      text: `${listed(input.people)} may now send prompts here. Approvals stay with the owner.`,
      people: input.people,
      data: { guests },
    };
  },
});

export const kick = sessionVerb({
  name: 'kick',
  summary: 'Take an invitation back',
  access: 'owner',
  words: ['<people...>'],
  input: z.object({ people }),
  run({ sessions, session, caller }, input) {
    const guests = (session.guests ?? []).filter((user) => !input.people.includes(user));
    if (guests.length === (session.guests?.length ?? 0))
      return { text: `${listed(input.people)}: not a guest here.`, people: input.people };
    sessions.setGuests(session.id, guests, caller);
    return {
      text: `${listed(input.people)} may no longer send prompts here.`,
      people: input.people,
      data: { guests },
    };
  },
});
