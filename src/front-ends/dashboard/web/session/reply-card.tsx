import type { VNode } from 'preact';
import type { Reply } from '../api.js';
import { Words } from '../elements.js';
import { Diff } from './request-body.js';

/** A longer patch is only offered as a download. */
const SHOWN_PATCH_CHARACTERS = 200_000;

/** The answer to a `!verb`, unless the conversation shows the effect by itself. */
export function ReplyCard({ reply, dismiss }: { reply: Reply; dismiss(): void }): VNode | null {
  const { text, block, file, data } = reply;
  if (!text && !block && !file) return null;
  const patch = data instanceof Object && 'patch' in data && typeof data.patch === 'string' ? data.patch : '';
  return (
    <div class="card reply" role="status">
      <div>
        <Words text={text} />
        {file && (
          <p>
            <a download={file.name} href={`data:application/octet-stream;base64,${file.base64}`}>
              Download {file.name}
            </a>
          </p>
        )}
        {block && <pre class="screen">{block}</pre>}
        {patch && patch.length <= SHOWN_PATCH_CHARACTERS && <Diff patch={patch} />}
      </div>
      <button type="button" class="plain icon" aria-label="Dismiss" onClick={dismiss}>
        ×
      </button>
    </div>
  );
}
