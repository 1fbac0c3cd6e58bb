import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import { listed } from '../../domain/text.js';
import { sessionVerb } from './command.js';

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
  run({ sessions, session, caller, role, settings }, input) {
    if (session.inputKind === 'commands') {
      throw new HeroError('unsupported', 'A shell takes no guests, since all that they typed would run.');
    }
    const outsider = input.people.find((user) => !settings().allowedUsers.includes(user));
    if (outsider && role !== 'admin') {
      throw new HeroError(
        'not_allowed',
        `\`${outsider}\` is not in \`HERO_ALLOWED_USERS\`, so only an admin may invite them.`,
      );
    }
    const guests = [...new Set([...(session.guests ?? []), ...input.people])];
    if (guests.length > MAX_GUESTS)
      throw new HeroError('limit_reached', `A session takes ${MAX_GUESTS} guests. \`!kick\` some.`);
    sessions.setGuests(session.id, guests, caller);
    return {
      text: `${listed(input.people)} may now send prompts here. Approvals stay with the owner.`,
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
      return { text: `${listed(input.people)}: not a guest here.` };
    sessions.setGuests(session.id, guests, caller);
    return { text: `${listed(input.people)} may no longer send prompts here.`, data: { guests } };
  },
});
