import { z } from 'zod';
import { ago, columns, needsPerson, stateInWords } from '../../api/describe.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { type Session, type SessionId, sessionData } from '../../domain/session.js';
import { oneLine } from '../../domain/text.js';
import { SearchIndex } from '../journal/search.js';
import { type Context, globalVerb, prefixFor } from './command.js';

const MOST_FOUND = 50;
const EXCERPT_CHARACTERS = 160;

interface Row {
  session: Session;
  mayRead: boolean;
  needsMe: boolean;
  excerpt?: string;
}

export const sessions = globalVerb({
  name: 'sessions',
  summary: 'List the sessions, or search their titles and conversations',
  access: 'member',
  readOnly: true,
  words: ['[words...]'],
  input: z.object({ words: z.string().trim().max(500, 'is too long. Give a few words').optional() }),
  async run(context, { words }) {
    const { caller, threads } = context;
    const rows = words ? await matching(context, words) : await everySession(context);
    if (rows.length === 0) {
      const text = words
        ? 'No session that you can read has all of those words. Try fewer.'
        : `No sessions. Start one with \`${prefixFor(caller)}start <runtime> <repo>\`.`;
      return { text, data: [] };
    }

    const urls = await threads.linksTo(rows.map(({ session }) => session));
    const found = rows.map((row, index) => ({
      ...row,
      title: row.mayRead ? row.session.title : undefined,
      url: row.mayRead ? urls[index] : undefined,
    }));
    const ordered = found.toSorted(byUrgency);
    return {
      text: '',
      block: columns(ordered.map((row) => [...factsOf(row), row.title ?? '', row.excerpt ?? ''])),
      list: ordered.map(({ title, url, ...row }) => ({
        title: title ?? `${row.session.runtime} in ${row.session.repo}`,
        url,
        detail: [factsOf(row).join(' · '), row.excerpt].filter(Boolean).join('\n'),
      })),
      isPrivate: true,
      data: (words ? ordered : found).map(({ session, title, url, excerpt }) => ({
        ...sessionData(session),
        title,
        url,
        excerpt,
      })),
    };
  },
});

function byUrgency(a: Row, b: Row): number {
  return Number(b.needsMe) - Number(a.needsMe) || b.session.activeAt - a.session.activeAt;
}

function factsOf({ session, needsMe }: Row): string[] {
  const { id, runtime, repo, machine, activeAt } = session;
  return [
    id,
    runtime,
    machine ? `${repo} on ${machine}` : repo,
    stateInWords(session) + (needsMe ? ', needs you' : ''),
    ago(activeAt),
  ];
}

/** Oldest first. */
function everySession(context: Context): Promise<Row[]> {
  return rowsOf(context, context.store.sessions.everywhere());
}

/** Archived sessions count too. What the caller may not read is not searched, so not even a hit shows. */
async function matching(context: Context, words: string): Promise<Row[]> {
  const { store } = context;
  const index = new SearchIndex(store.db);
  const hits = await index.newestBySession(words);
  const terms = words.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const isNamed = (text: string): boolean =>
    terms.length > 0 && terms.every((term) => text.toLowerCase().includes(term));
  const named = store.sessions.names().filter(({ name }) => isNamed(name));
  const ids = new Set<SessionId>([...named.map(({ id }) => id), ...hits.keys()]);

  const rows = await rowsOf(
    context,
    [...ids].flatMap((id) => store.sessions.get(id) ?? []),
  );
  return rows
    .filter(({ mayRead }) => mayRead)
    .sort(byUrgency)
    .slice(0, MOST_FOUND)
    .map((row) => {
      const position = hits.get(row.session.id);
      const [match] = position === undefined ? [] : index.find(words, 1, position + 1);
      const excerpt =
        match?.sessionId === row.session.id ? oneLine(match.parts.join(''), EXCERPT_CHARACTERS) : '';
      return { ...row, excerpt: excerpt && excerpt !== row.session.title ? excerpt : undefined };
    });
}

function rowsOf(context: Context, all: Session[]): Promise<Row[]> {
  const { store, caller, role } = context;
  const mayRead = readerOf(context);
  const asking = new Set(store.requests.sessionsWith('open'));
  const isMine = ({ owner }: Session): boolean =>
    owner === caller.actor.id || caller.actor.id === LOCAL_USER || (owner === LOCAL_USER && role === 'admin');
  return Promise.all(
    all.map(async (session) => ({
      session,
      mayRead: await mayRead(session),
      needsMe: isMine(session) && needsPerson(session, asking.has(session.id)),
    })),
  );
}

/** Tells whether the caller may see what was said in a session. Each place is asked about once. */
export function readerOf({ caller, role, threads }: Context): (session: Session) => Promise<boolean> {
  const { id: user } = caller.actor;
  const places = new Map<string, Promise<boolean>>();
  return async ({ owner, origin }) => {
    if (role === 'admin' || owner === user) return true;
    if (!origin) return false;
    const key = JSON.stringify(origin.place);
    const answer = places.get(key) ?? threads.mayRead(user, origin.place);
    places.set(key, answer);
    return answer;
  };
}
