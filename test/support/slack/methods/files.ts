import { extname } from 'node:path';
import { nested } from '../content.js';
import { Refusal, Violation } from '../refusal.js';
import { authorOf, TEAM } from '../workspace.js';
import { threadOf } from './chat.js';

const SNIPPET_BYTES = 1024 * 1024;
const MIME_TYPES = { png: 'image/png', jpg: 'image/jpeg', pdf: 'application/pdf', html: 'text/html' };

/** A file whose bytes are yet to come. Once they have, it has `bytes`, and `content` as UTF-8 text. */
export function newFile(workspace, { name, ...fields }) {
  const id = workspace.id('F');
  const filetype = extname(name).slice(1) || 'text';
  const folder = `${workspace.origin}/files-pri/${TEAM.id}-${id}`;
  const file = {
    id,
    name,
    title: name,
    filetype,
    mimetype: MIME_TYPES[filetype] ?? 'text/plain',
    mode: 'hosted',
    url_private: `${folder}/${encodeURIComponent(name)}`,
    url_private_download: `${folder}/download/${encodeURIComponent(name)}`,
    permalink: `https://${TEAM.domain}.slack.com/files/${fields.user}/${id}`,
    ...fields,
  };
  workspace.storedFiles.set(id, file);
  return file;
}

export function fillFile(file, bytes) {
  return Object.assign(file, { bytes, content: bytes.toString() });
}

export function describeFile({
  bytes: _bytes,
  content: _content,
  channel: _channel,
  thread_ts: _ts,
  ...file
}) {
  return file;
}

function getUploadUrl({ workspace, caller, args }) {
  const size = Number(args.length);
  if (!Number.isInteger(size) || size < 1) throw new Violation('invalid_arguments', 'length must be above 0');
  if (args.snippet_type && size > SNIPPET_BYTES) throw new Violation('snippet_too_large');
  const { id } = newFile(workspace, { name: args.filename, size, user: caller.user });
  return { file_id: id, upload_url: `${workspace.origin}/upload/${id}` };
}

function completeUpload({ workspace, caller, args }) {
  const entries = nested(args.files, 'invalid_arguments');
  const files = entries.map(({ id }) => workspace.storedFiles.get(id));
  if (files.some((file) => !file?.bytes || workspace.files.includes(file)))
    throw new Violation('file_not_found', 'the file was never uploaded, or is already complete');
  const channelId = args.channel_id ?? args.channels;
  const channel = channelId && workspace.writableChannel(caller, channelId);
  const thread = channel && threadOf(workspace, channel, args.thread_ts);

  for (const [index, file] of files.entries())
    workspace.files.push(
      Object.assign(file, { title: entries[index].title ?? file.name, channel: channelId }, thread),
    );
  const shared = { subtype: 'file_share', text: args.initial_comment ?? '', files: files.map(describeFile) };
  if (channel) workspace.post(channel, { ...authorOf(caller), ...thread, ...shared });
  return { files: shared.files };
}

function info({ workspace, args }) {
  const file = workspace.files.find((each) => each.id === args.file);
  if (!file) throw new Refusal('file_not_found');
  return { file: describeFile(file) };
}

function remove({ workspace, caller, args }) {
  const file = workspace.files.find((each) => each.id === args.file);
  if (!file) throw new Refusal('file_not_found');
  if (file.user !== caller.user) throw new Violation('cant_delete_file');
  workspace.files.splice(workspace.files.indexOf(file), 1);
  workspace.storedFiles.delete(file.id);
  return {};
}

export const fileMethods = {
  'files.delete': { scope: 'files:write', tier: 3, needs: ['file'], run: remove },
  'files.getUploadURLExternal': {
    scope: 'files:write',
    tier: 4,
    needs: ['filename', 'length'],
    run: getUploadUrl,
  },
  'files.completeUploadExternal': { scope: 'files:write', tier: 4, needs: ['files'], run: completeUpload },
  'files.info': { scope: 'files:read', tier: 4, needs: ['file'], run: info },
};
