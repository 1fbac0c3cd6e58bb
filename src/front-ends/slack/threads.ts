// What the daemon needs of Slack whether or not it has tokens. Slack's libraries are not loaded for it.

import type { Threads } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import { LOCAL_USER } from '../../domain/actor.js';
import type { Opaque } from '../../domain/session.js';
import type { Database } from '../../store/database.js';
import type { SlackFrontEnd } from './index.js';
import { hasTaken, type MessageRef, SlackTables, threadUpkeep, threadUrl } from './tables.js';

/** What the engine asks of Slack. It gives no places while Slack has no tokens. */
export function slackThreads(
  db: Database,
  settings: () => Settings,
  running: () => SlackFrontEnd | undefined,
): Threads {
  const tables = new SlackTables(db);
  const placeOf = (channel?: string): Opaque | undefined =>
    settings().slack && channel ? { channel } : undefined;
  return {
    ...threadUpkeep(db),
    name: 'Slack',
    wantsPlace: (repo) => Boolean(settings().slack && repo.channel),
    placeOf: (repo) => placeOf(tables.channelOf(repo)?.id),
    privatePlaceOf: (user) => placeOf(tables.directChannels.get(user)),
    backlog: (sessionId) => running()?.backlog(sessionId),
    async linksTo(sessions) {
      const url = sessions.length > 0 && (await running()?.workspaceUrl());
      return sessions.map((session) => (url ? threadUrl(session, url) : undefined));
    },
    mayRead: async (user, place) => (await running()?.mayRead(user, `${place.channel}`)) ?? false,
    tryLive: async (user) => (await running()?.tryLive(user)) ?? [],
    timeZoneOf: async (user) => running()?.timeZoneOf(user),
    async tell(user, text) {
      const member = user === LOCAL_USER ? settings().adminUsers[0] : user;
      if (member) await running()?.tell(member, text);
    },
    nameOf: (user) => tables.people.get(user)?.name,
  };
}

/** The bot has taken this message, or the thread is that of one of its sessions. */
export function isForBot(db: Database, message: MessageRef & { threadTs: string }): boolean {
  return !!new SlackTables(db).sessions.inThread(message.channel, message.threadTs) || hasTaken(db, message);
}
