// The live terminal. It is a page of its own, which the session page shows in a frame.
import { Terminal } from '@xterm/xterm';
import { render, type VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { PANE_SIZE } from '../../../domain/terminal.js';
import { openSocket } from './api.js';

const RECONNECT_MS = 1500;
/** The server's code for a close that has words for the user. */
const FINISHED = 4000;
const FONT_PIXELS = { least: 10, most: 16 };
/** A cell's size as a share of the font's, near enough for common fixed-width fonts. */
const CELL = { width: 0.61, height: 1.18 };

const id = location.pathname.split('/')[2];
const terminal = new Terminal({
  cols: PANE_SIZE.columns,
  rows: PANE_SIZE.rows + 1,
  scrollback: 0,
  fontFamily: 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace',
  theme: { background: '#101216', foreground: '#dfe2e8' },
  linkHandler: { activate: () => undefined },
});

/** The text is scaled to the frame, because the pane's size is not the viewer's to change. */
function fit({ clientWidth, clientHeight }: HTMLElement): void {
  const size = Math.min(
    (clientWidth - 24) / terminal.cols / CELL.width,
    (clientHeight - 16) / terminal.rows / CELL.height,
  );
  terminal.options.fontSize = Math.max(
    FONT_PIXELS.least,
    Math.min(FONT_PIXELS.most, Math.floor(size * 2) / 2),
  );
}

function LiveTerminal(): VNode {
  const screen = useRef<HTMLDivElement>(null);
  const toggle = useRef<HTMLButtonElement>(null);
  const [wanted, connect] = useState({ control: false });
  const [status, setStatus] = useState<{ open?: boolean; finished?: string }>({});

  useEffect(() => {
    const element = screen.current;
    if (!element) return;
    terminal.open(element);
    new ResizeObserver(() => fit(element)).observe(element);
  }, []);

  useEffect(() => {
    const socket = openSocket(`sessions/${id}/terminal/${wanted.control ? 'control' : 'view'}`);
    let retry: number | undefined;
    setStatus({});
    terminal.options.disableStdin = !wanted.control;
    terminal.attachCustomKeyEventHandler((event) => {
      // A terminal takes Tab and Escape for itself, so the keyboard needs another way out.
      if (!(event.shiftKey && event.key === 'Escape')) return wanted.control;
      toggle.current?.focus();
      return false;
    });
    const typing = terminal.onData((keys) => socket.readyState === socket.OPEN && socket.send(keys));

    socket.addEventListener(
      'message',
      () => {
        terminal.reset();
        setStatus({ open: true });
        if (wanted.control) terminal.focus();
      },
      { once: true },
    );
    socket.onmessage = ({ data }) => terminal.write(data);
    socket.onclose = ({ code, reason }) => {
      setStatus(code === FINISHED ? { finished: reason } : {});
      // Control is never taken again without a click.
      if (code !== FINISHED) retry = setTimeout(() => connect({ control: false }), RECONNECT_MS);
    };
    return () => {
      clearTimeout(retry);
      typing.dispose();
      socket.onclose = null;
      socket.close();
    };
  }, [wanted]);

  const controlling = status.open && wanted.control;
  const words = controlling
    ? 'You have control. Keys go straight to the session. Shift+Esc leaves.'
    : 'View only, and not redacted.';
  return (
    <>
      <header class={controlling ? 'controlling' : ''}>
        <span role="status">{status.finished ?? (status.open ? words : 'Connecting…')}</span>
        {window !== top && (
          <a href={location.href} target="_blank" rel="noopener">
            Open in a tab
          </a>
        )}
        {status.finished ? (
          <button type="button" onClick={() => connect({ control: false })}>
            Connect again
          </button>
        ) : (
          <button
            type="button"
            ref={toggle}
            disabled={!status.open}
            onClick={() => connect({ control: !wanted.control })}
          >
            {controlling ? 'Release control' : 'Take control'}
          </button>
        )}
      </header>
      <div class="screen" ref={screen} />
    </>
  );
}

document.title = `${id} · Terminal · Hero`;
render(<LiveTerminal />, document.body);
