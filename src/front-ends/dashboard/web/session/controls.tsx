import type { VNode } from 'preact';
import { isLive, takesInput } from '../../../../domain/session.js';
import type { SessionView } from '../../views.js';
import { run } from '../api.js';
import { Problem } from '../elements.js';
import { useAction } from '../hooks.js';

interface Control {
  verb: string;
  label: string;
  help: string;
  fits(session: SessionView): boolean;
}

const CONTROLS: Control[] = [
  {
    verb: 'interrupt',
    label: 'Interrupt',
    help: 'Interrupt what it is doing',
    fits: ({ state }) => state === 'running',
  },
  {
    verb: 'pause',
    label: 'Pause',
    help: 'Suspend it and hold its input',
    fits: ({ state }) => takesInput(state),
  },
  {
    verb: 'resume',
    label: 'Resume',
    help: 'Let it go on',
    fits: ({ state, mirror }) => state === 'paused' || (!isLive(state) && !mirror),
  },
  {
    verb: 'stop',
    label: 'Stop',
    help: 'End its processes. A reply revives it',
    fits: ({ state }) => isLive(state),
  },
  { verb: 'end', label: 'End', help: 'Close it for good', fits: () => true },
];

export function Controls({ session }: { session: SessionView }): VNode | null {
  const { busy, error, attempt } = useAction();
  if (session.endedAt) return null;

  function use(verb: string): void {
    if (verb === 'end' && !confirm(`End ${session.id} for good? It cannot be resumed.`)) return;
    void attempt(() => run(verb, { session: session.id }));
  }

  return (
    <>
      <div class="buttons">
        {CONTROLS.filter(({ fits }) => fits(session)).map(({ verb, label, help }) => (
          <button
            type="button"
            key={verb}
            class={verb === 'end' ? 'danger' : ''}
            title={help}
            disabled={busy}
            onClick={() => use(verb)}
          >
            {label}
          </button>
        ))}
      </div>
      <Problem text={error} />
    </>
  );
}
