import { randomUUID } from 'node:crypto';
import { compose, escapeText } from './composer.js';
import { describeFile, fillFile, newFile } from './methods/files.js';
import { authorOf, BOT } from './workspace.js';

/** What people and other apps write, edit and delete. */
export function messaging(workspace, defaults) {
  const stored = ({ channel, ts }) => {
    const message = workspace.find(channel, ts);
    if (!message) throw new Error(`The Slack stand-in has no message ${ts} in ${channel}`);
    return message;
  };

  function place({ channel, thread }) {
    const target = workspace.channel(channel ?? thread?.channel ?? defaults.channel);
    if (target.archived) throw new Error(`Nobody can write in ${target.id}: it is archived`);
    if (!thread) return [target, {}];
    const parent = stored({ channel: target.id, ts: thread.ts ?? thread });
    return [target, { thread_ts: parent.thread_ts ?? parent.ts }];
  }

  function written({ text = '', raw, blocks }) {
    if (!raw && text.startsWith('/'))
      throw new Error(
        "Slack's client takes a leading / for a command: put a space before it, or use slash()",
      );
    const content = raw ? { text: raw === true ? text : raw, blocks: undefined } : compose(text);
    return blocks ? { ...content, blocks } : content;
  }

  function attach({ content = '', inEvent, ...fields }, where) {
    const bytes = Buffer.from(content);
    const file = fillFile(newFile(workspace, { size: bytes.length, ...where, ...fields }), bytes);
    workspace.files.push(file);
    return inEvent ? { id: file.id, ...inEvent } : describeFile(file);
  }

  /** An attachment's `files` are given as a message's are. */
  function enclosed({ files, attachments }, where) {
    const stored = (given) => given?.map((file) => attach(file, where));
    return {
      ...(files && { files: stored(files) }),
      ...(attachments && {
        attachments: attachments.map((each, index) => ({
          id: index + 1,
          ...each,
          files: stored(each.files),
        })),
      }),
    };
  }

  return {
    say(action) {
      const { user = defaults.user, files, broadcast, ageSeconds } = action;
      const [channel, thread] = place(action);
      const fields = { user, client_msg_id: randomUUID(), ...thread, ...written(action) };
      if (broadcast) fields.subtype = 'thread_broadcast';
      if (files) fields.subtype = 'file_share';
      Object.assign(fields, enclosed(action, { user, channel: channel.id, ...thread }));
      if (channel.kind === 'channels') channel.members.add(user);
      if (!channel.members.has(user)) throw new Error(`${user} is not in ${channel.id}`);
      return workspace.post(channel, fields, ageSeconds);
    },

    botSays(action) {
      const [channel, thread] = place(action);
      const other = action.legacy ? { subtype: 'bot_message' } : { user: action.user ?? 'UOTHERBOT' };
      const author = action.self
        ? authorOf({ kind: 'bot', user: BOT.user })
        : { ...other, bot_id: 'B0OTHER' };
      const content = { text: action.raw ? action.text : escapeText(action.text), blocks: action.blocks };
      const extras = { username: action.username, ...enclosed(action, { channel: channel.id, ...thread }) };
      return workspace.post(channel, { ...author, ...thread, ...content, ...extras }, action.ageSeconds);
    },

    edit(message, text) {
      const edited = { user: message.user, ts: workspace.ts() };
      workspace.amend(stored(message), { ...written(typeof text === 'string' ? { text } : text), edited });
      return stored(message);
    },

    unfurl(message, preview = { title: 'A preview', fallback: 'A preview' }) {
      workspace.amend(stored(message), enclosed({ attachments: [preview] }, { channel: message.channel }));
    },

    remove(message) {
      workspace.delete(stored(message));
    },

    deleteThread(channel, ts) {
      const root = stored(ts ? { channel, ts } : channel);
      for (const message of [...workspace.replies(root.channel, root.ts), root]) workspace.delete(message);
    },

    redeliver(message) {
      for (const payload of workspace.announced.get(stored(message)))
        if (payload) workspace.hub.sendEvent(payload, 1);
    },
  };
}
