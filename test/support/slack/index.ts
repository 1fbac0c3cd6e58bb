import { interactions } from './interactions.js';
import { messaging } from './messaging.js';
import { pingsOf } from './pings.js';
import { RateLimits } from './rate-limits.js';
import { buttonsOf, renderMessage, textOf } from './reader.js';
import { listen } from './server.js';
import { TOKENS, WebApi } from './web-api.js';
import { BOT, TEAM, Workspace } from './workspace.js';

export { buttonsOf, textOf };

export const UOWNER = 'UOWNER';
export const UMEMBER = 'UMEMBER';
export const USTRANGER = 'USTRANGER';

const DEFAULTS = {
  users: [UOWNER, UMEMBER, USTRANGER],
  host: 'http://127.0.0.1',
  port: 0,
  rateScale: 1,
  retryScale: 1,
  pageSize: Number.POSITIVE_INFINITY,
  ackTimeoutMs: 3000,
  triggerTtlMs: 3000,
  responseUrlTtlMs: 30 * 60_000,
  strayReplies: true,
};

/** Starts a strict Slack on a loopback port. README.md, beside this file, describes what it returns. */
export async function startSlack(options = {}) {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const workspace = new Workspace({ ...DEFAULTS, ...Object.fromEntries(given) });
  const { hub, users } = workspace;
  const api = new WebApi(workspace);
  const server = await listen(workspace, api);
  const url = `${workspace.origin}/api/`;

  function createChannel({ name, private: isPrivate = false, botIsMember = true, members = users }) {
    const kind = isPrivate ? 'groups' : 'channels';
    return workspace.addChannel({ name, kind, members: botIsMember ? [...members, BOT.user] : members }).id;
  }

  function thread(channel, ts) {
    if (typeof channel === 'object') return thread(channel.channel, channel.thread_ts ?? channel.ts);
    const root = workspace.find(channel, ts);
    return root ? [root, ...workspace.replies(channel, ts)] : [];
  }

  const defaults = { user: users[0], channel: createChannel({ name: 'general' }) };

  return {
    url,
    botToken: TOKENS.bot,
    appToken: TOKENS.app,
    userToken: TOKENS.user,
    botUserId: BOT.user,
    botId: BOT.id,
    teamId: TEAM.id,
    env: { SLACK_API_URL: url, SLACK_BOT_TOKEN: TOKENS.bot, SLACK_APP_TOKEN: TOKENS.app },
    close: server.close,

    channel: defaults.channel,
    createChannel,
    channelNamed: (name) => [...workspace.channels.values()].find((channel) => channel.name === name),
    dm: (user = defaults.user, other = BOT.user) => workspace.directChannel(user, other).id,
    groupDm: (...members) =>
      workspace.addChannel({ name: 'mpdm', kind: 'mpim', members: [...members, BOT.user] }).id,
    inviteBot: (channel) => void workspace.channel(channel).members.add(BOT.user),
    removeBot: (channel) => void workspace.channel(channel).members.delete(BOT.user),
    ...messaging(workspace, defaults),
    ...interactions(workspace, defaults),

    messages: (channel = defaults.channel) =>
      workspace.channel(channel).messages.filter((each) => (each.thread_ts ?? each.ts) === each.ts),
    thread,
    textOf,
    buttonsOf,
    reactionsOf: (message) => (message.reactions ?? []).map((reaction) => reaction.name),
    render: (channel, ts) => thread(channel, ts).map(renderMessage).join('\n'),
    pings: (message) => pingsOf(message, users),
    homeOf: (user = defaults.user) => workspace.homes.get(user),
    ephemerals: workspace.ephemerals,
    files: workspace.files,
    views: workspace.views,
    calls: workspace.calls,
    violations: workspace.violations,
    envelopes: hub.envelopes,
    unacked: hub.unacked,
    get connections() {
      return hub.connections;
    },
    get openSockets() {
      return hub.openSockets;
    },
    onChange(listener) {
      workspace.listeners.add(listener);
      return () => void workspace.listeners.delete(listener);
    },

    fail: (method, kind, how) => api.fail(method, kind, how),
    setRates({ rateScale, postBurst }) {
      api.limits = new RateLimits(rateScale, postBurst);
    },
    outage: server.outage,
    cutSocket: () => hub.cut(),
    silenceSocket: () => hub.silence(),
    forgetSocket: () => hub.forget(),
    refreshSocket: (reason = 'refresh_requested') => hub.disconnect(reason),
    loseEvents(on = true) {
      hub.losingEvents = on;
    },
    revokeToken(kind = 'bot') {
      api.revoked.add(kind);
      if (kind === 'app') hub.cut();
      return () => void api.revoked.delete(kind);
    },
    archive(channel, archived = true) {
      workspace.channel(channel).archived = archived;
    },
    withoutScope(scope) {
      workspace.withheldScopes.add(scope);
      return () => void workspace.withheldScopes.delete(scope);
    },
  };
}
