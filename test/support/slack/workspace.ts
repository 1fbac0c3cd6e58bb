import manifest from '../../../slack-manifest.json' with { type: 'json' };
import { pingsOf } from './pings.js';
import { Refusal, Violation } from './refusal.js';
import { SocketHub } from './socket-hub.js';
import { asStored } from './stored-markdown.js';

export const TEAM = { id: 'T0HERO', domain: 'hero-test', name: 'Hero Test' };
export const APP_ID = 'A0HERO';
export const BOT = { user: 'UHEROBOT', id: 'B0HERO' };

/** Everything the stand-in remembers, and the events that changes to it cause. */
export class Workspace {
  channels = new Map();
  files = [];
  storedFiles = new Map();
  views = [];
  homes = new Map();
  ephemerals = [];
  calls = [];
  violations = [];
  triggers = new Map();
  responseUrls = new Map();
  listeners = new Set();
  withheldScopes = new Set();
  /** The events each message caused when it was posted, for `redeliver`. */
  announced = new WeakMap();
  origin = '';
  #serial = 0;
  #lastMicros = 0;

  constructor(options) {
    this.options = options;
    this.manifest = options.manifest ?? manifest;
    this.users = options.users;
    this.hub = new SocketHub(options, APP_ID, (change) => this.changed(change));
  }

  get scopes() {
    return this.manifest.oauth_config.scopes.bot.filter((scope) => !this.withheldScopes.has(scope));
  }

  id(prefix) {
    return `${prefix}${String(++this.#serial).padStart(9, '0')}`;
  }

  ts(ageSeconds = 0) {
    this.#lastMicros = Math.max(this.#lastMicros + 1, Date.now() * 1000);
    return String(this.#lastMicros - Math.round(ageSeconds * 1e6)).replace(/\d{6}$/, '.$&');
  }

  changed(change) {
    for (const listener of this.listeners) listener({ ...change, at: performance.now() });
  }

  violate(method, error, detail) {
    this.violations.push({ method, error, detail });
  }

  needScope(caller, scope) {
    if (caller.kind !== 'bot' || this.scopes.includes(scope)) return;
    const extra = { needed: scope, provided: this.scopes.join(',') };
    if (this.withheldScopes.has(scope)) throw new Refusal('missing_scope', extra);
    throw new Violation('missing_scope', `the manifest lacks ${scope}`, extra);
  }

  /** `kind` is the prefix of the scopes that govern the channel: `channels`, `groups`, `im` or `mpim`. */
  addChannel({ name, kind, members }) {
    const id = this.id({ channels: 'C', groups: 'C', im: 'D', mpim: 'C' }[kind]);
    const channel = { id, name, kind, members: new Set(members), archived: false, messages: [] };
    this.channels.set(id, channel);
    return channel;
  }

  directChannel(...people) {
    const members = new Set(people);
    const same = (channel) =>
      channel.kind === 'im' &&
      channel.members.size === members.size &&
      people.every((p) => channel.members.has(p));
    return (
      [...this.channels.values()].find(same) ??
      this.addChannel({ name: 'directmessage', kind: 'im', members })
    );
  }

  /** For a test's own look-ups, where an unknown id is a mistake in the test. */
  channel(id) {
    const channel = this.channels.get(id);
    if (!channel) throw new Error(`The Slack stand-in has no channel ${id}`);
    return channel;
  }

  visibleChannel(caller, id) {
    const channel = this.channels.get(id);
    if (!channel || (channel.kind !== 'channels' && !channel.members.has(caller.user)))
      throw new Refusal('channel_not_found');
    return channel;
  }

  joinedChannel(caller, id) {
    const channel = this.visibleChannel(caller, id);
    if (!channel.members.has(caller.user)) throw new Refusal('not_in_channel');
    return channel;
  }

  writableChannel(caller, id) {
    const channel = this.joinedChannel(caller, id);
    if (channel.archived) throw new Refusal('is_archived');
    return channel;
  }

  find(channelId, ts) {
    return this.channels.get(channelId)?.messages.findLast((message) => message.ts === ts);
  }

  replies(channelId, ts) {
    return this.channel(channelId).messages.filter(
      (message) => message.thread_ts === ts && message.ts !== ts,
    );
  }

  post(channel, fields, ageSeconds = 0) {
    const message = {
      type: 'message',
      team: TEAM.id,
      channel: channel.id,
      ts: this.ts(ageSeconds),
      ...fields,
    };
    const root = message.thread_ts && this.find(channel.id, message.thread_ts);
    if (root) {
      root.thread_ts = root.ts;
      root.reply_count = (root.reply_count ?? 0) + 1;
      if (!(root.latest_reply > message.ts)) root.latest_reply = message.ts;
      message.parent_user_id = root.user;
    }
    channel.messages.splice(channel.messages.findLastIndex((other) => other.ts < message.ts) + 1, 0, message);
    this.changed({ kind: 'post', message });
    this.announced.set(message, [this.#messageEvent(channel, onWire(message)), this.#mentionEvent(message)]);
    return message;
  }

  /** Changes the message in place, so a test's reference to it stays current. `undefined` removes a field. */
  amend(message, fields) {
    const previous_message = onWire(message);
    Object.assign(message, fields);
    for (const [name, value] of Object.entries(fields)) if (value === undefined) delete message[name];
    this.changed({ kind: 'update', message });
    this.#messageEvent(this.channel(message.channel), {
      subtype: 'message_changed',
      hidden: true,
      ts: this.ts(),
      message: onWire(message),
      previous_message,
    });
    if (fields.edited) this.#mentionEvent(message);
  }

  delete(message) {
    if (message.reply_count > 0) {
      const gone = { blocks: undefined, metadata: undefined, bot_id: undefined, reactions: undefined };
      this.amend(message, {
        ...gone,
        subtype: 'tombstone',
        user: 'USLACKBOT',
        text: 'This message was deleted.',
      });
      return;
    }
    const channel = this.channel(message.channel);
    channel.messages = channel.messages.filter((other) => other !== message);
    const root = this.find(channel.id, message.thread_ts);
    if (root) {
      root.reply_count -= 1;
      root.latest_reply = this.replies(channel.id, root.ts).at(-1)?.ts;
    }
    this.changed({ kind: 'delete', message });
    this.#messageEvent(channel, {
      subtype: 'message_deleted',
      hidden: true,
      ts: this.ts(),
      deleted_ts: message.ts,
      previous_message: onWire(message),
    });
  }

  showEphemeral(fields) {
    const message = { type: 'message', ts: this.ts(), ephemeral: true, ...fields };
    this.ephemerals.push(message);
    this.changed({ kind: 'ephemeral', message });
    return message;
  }

  /** Sends the event if the manifest subscribes to it and the token has its scope. Returns what was sent. */
  emit(subscription, scope, event) {
    if (!this.manifest.settings.event_subscriptions.bot_events.includes(subscription)) return undefined;
    if (scope && !this.scopes.includes(scope)) return undefined;
    const payload = {
      type: 'event_callback',
      token: 'verification-token',
      team_id: TEAM.id,
      api_app_id: APP_ID,
      event_id: this.id('Ev'),
      event_time: Math.floor(Date.now() / 1000),
      event_context: this.id('EC'),
      authorizations: [
        {
          enterprise_id: null,
          team_id: TEAM.id,
          user_id: BOT.user,
          is_bot: true,
          is_enterprise_install: false,
        },
      ],
      is_ext_shared_channel: false,
      event: { ...event, event_ts: event.ts ?? this.ts() },
    };
    this.hub.sendEvent(payload);
    return payload;
  }

  #messageEvent(channel, event) {
    if (!channel.members.has(BOT.user)) return undefined;
    const channel_type = { channels: 'channel', groups: 'group', im: 'im', mpim: 'mpim' }[channel.kind];
    const body = { type: 'message', ...event, channel: channel.id, channel_type };
    return this.emit(`message.${channel.kind}`, `${channel.kind}:history`, body);
  }

  #mentionEvent(message) {
    const channel = this.channel(message.channel);
    if (/im$/.test(channel.kind) || !channel.members.has(BOT.user) || message.user === BOT.user)
      return undefined;
    if (!pingsOf(message, this.users).includes(BOT.user)) return undefined;
    const { subtype: _subtype, ...fields } = onWire(message);
    return this.emit('app_mention', 'app_mentions:read', {
      ...fields,
      type: 'app_mention',
      channel: channel.id,
    });
  }
}

/** A copy of a message as Slack hands it to apps. */
export function onWire(message, { withMetadata = true } = {}) {
  const { channel: _channel, metadata, ...fields } = structuredClone(message);
  if (fields.blocks) fields.blocks = asStored(fields.blocks);
  return withMetadata && metadata ? { ...fields, metadata } : fields;
}

/** The author fields of a post made with a token. A person's token adds a bot id that is not the bot's. */
export function authorOf(caller) {
  const bot_id = caller.kind === 'bot' ? BOT.id : 'B0USERTOKEN';
  return {
    user: caller.user,
    bot_id,
    app_id: APP_ID,
    bot_profile: { id: bot_id, app_id: APP_ID, name: 'Hero' },
  };
}
