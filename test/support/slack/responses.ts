import { contentOf, isTrue } from './content.js';
import { Violation } from './refusal.js';
import { authorOf, BOT } from './workspace.js';

const RESPONSE_URL_USES = 5;

/** The `trigger_id` and `response_url` of one command or click, and the replies that the URL receives. */
export function openInteraction(workspace, { user, channel, source }) {
  const { triggerTtlMs, responseUrlTtlMs } = workspace.options;
  const id = workspace.id('I');
  const context = { user, channel, source, replies: [], expires: Date.now() + responseUrlTtlMs };
  workspace.triggers.set(id, { user, expires: Date.now() + triggerTtlMs });
  workspace.responseUrls.set(id, context);
  return { context, trigger_id: id, response_url: `${workspace.origin}/respond/${id}` };
}

/** Shows an answer given in an acknowledgement or through a response URL. Returns the message shown. */
export function showResponse(workspace, { user, channel, source }, body) {
  if (source && isTrue(body.delete_original)) {
    if (source.ephemeral) source.deleted = true;
    else workspace.delete(source);
    return body;
  }
  const content = { text: '', blocks: undefined, ...contentOf(body) };
  // After a click, Slack replaces the clicked message unless the app says otherwise.
  if (source && isTrue(body.replace_original ?? true)) {
    if (source.ephemeral) Object.assign(source, content);
    else workspace.amend(source, content);
    return source;
  }
  const fields = { ...content, thread_ts: body.thread_ts };
  if (body.response_type !== 'in_channel') return workspace.showEphemeral({ channel, user, ...fields });
  return workspace.post(workspace.channel(channel), {
    ...authorOf({ kind: 'bot', user: BOT.user }),
    ...fields,
  });
}

export function useResponseUrl(workspace, id, body) {
  const context = workspace.responseUrls.get(id);
  if (!context || Date.now() > context.expires) throw new Violation('expired_url');
  if (context.replies.length >= RESPONSE_URL_USES) throw new Violation('used_url');
  context.replies.push({ ...body, ...showResponse(workspace, context, body) });
}
