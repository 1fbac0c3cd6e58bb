import type { VNode } from 'preact';
import type { Request } from '../../../../domain/request.js';
import { visible } from '../../../../domain/text.js';
import { Words } from '../elements.js';
import { Markdown } from '../markdown.js';

const TITLES = { question: 'A question', plan: 'A plan', dialog: 'A dialog in the terminal' };
const DIFF_TONES: Record<string, string> = { '+': 'added', '-': 'removed' };

export function titleOf(request: Request): string {
  return request.type === 'approval' ? visible(request.title) : TITLES[request.type];
}

/** All that is asked, never cut. */
export function RequestBody({ request }: { request: Request }): VNode {
  if (request.type === 'plan') return <Markdown text={request.markdown} />;
  if (request.type === 'dialog') return <pre class="screen">{request.screen}</pre>;
  if (request.type === 'question')
    return <p class="verbatim">{request.questions.map(({ text }) => text).join('\n')}</p>;

  const detail = visible(request.detail);
  return (
    <>
      {request.reason && <p class="muted">{request.reason}</p>}
      {request.format === 'diff' ? <Diff patch={detail} /> : <pre>{detail}</pre>}
      {request.warning && (
        <p class="callout warn">
          <Words text={request.warning} />
        </p>
      )}
    </>
  );
}

export function Diff({ patch }: { patch: string }): VNode {
  return (
    <pre>
      {patch.split(/^/m).map((line, index) => (
        <span key={index} class={DIFF_TONES[line.charAt(0)]}>
          {line}
        </span>
      ))}
    </pre>
  );
}
