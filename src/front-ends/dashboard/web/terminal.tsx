// The live terminal. It is a page of its own, which the session page shows in a frame.

import { Terminal } from '@xterm/xterm';
import { render, type VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { PANE_SIZE } from '../../../domain/terminal.js';
import { TERMINAL_FINISHED } from '../views.js';
import { api, connection, openSocket } from './api.js';
import { SharedValue, useShared } from './shared-value.js';

const RECONNECT_MS = 1500;
const FONT_PIXELS = { least: 10, most: 16 };
/** A cell's size as a share of the font's, near enough for common fixed-width fonts. */
const CELL = { width: 0.61, height: 1.18 };

const NARROW_PIXELS = 480;
const SIGNED_OUT = 'This browser is signed out. Run hero dashboard, and open its link.';
/** `letter` ends its escape sequence. */
const ARROWS = [
  { name: 'Left', sign: '←', letter: 'D' },
  { name: 'Down', sign: '↓', letter: 'B' },
  { name: 'Up', sign: '↑', letter: 'A' },
  { name: 'Right', sign: '→', letter: 'C' },
];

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

/** Ctrl in the row of keys. It holds for the next key. */
const ctrlIsDown = new SharedValue(false);

function withCtrl(keys: string): string {
  // The terminal also answers tmux's questions this way, and those are no key.
  if (!ctrlIsDown.value || keys.length > 1) return keys;
  ctrlIsDown.set(false);
  return /[ @-_a-z]/.test(keys) ? String.fromCharCode(keys.charCodeAt(0) & 0x1f) : keys;
}

function pressArrow(letter: string): void {
  const plain = terminal.modes.applicationCursorKeysMode ? 'O' : '[';
  terminal.input(`\x1b${ctrlIsDown.value ? '[1;5' : plain}${letter}`);
  ctrlIsDown.set(false);
}

/** The keys that a phone's keyboard lacks. */
function KeyRow({ disabled }: { disabled: boolean }): VNode {
  const isDown = useShared(ctrlIsDown);
  const key = (label: string, press: () => void, attributes = {}): VNode => (
    <button
      type="button"
      key={label}
      disabled={disabled}
      // The focus stays in the terminal, and so a phone's keyboard stays open.
      onMouseDown={(event) => event.preventDefault()}
      onClick={press}
      {...attributes}
    >
      {label}
    </button>
  );
  function toggleCtrl(): void {
    ctrlIsDown.set(!isDown);
    terminal.focus();
  }
  return (
    <div class="keys" role="toolbar" aria-label="Keys">
      {key('Esc', () => terminal.input('\x1b'))}
      {key('Tab', () => terminal.input('\t'))}
      {key('Ctrl', toggleCtrl, { 'aria-pressed': isDown })}
      {ARROWS.map(({ name, sign, letter }) => key(sign, () => pressArrow(letter), { 'aria-label': name }))}
      {key('⏎', () => terminal.input('\r'), { 'aria-label': 'Enter' })}
    </div>
  );
}

function LiveTerminal(): VNode {
  const screen = useRef<HTMLDivElement>(null);
  const toggle = useRef<HTMLButtonElement>(null);
  const [wanted, connect] = useState({ control: false });
  const [status, setStatus] = useState<{ open?: boolean; control?: boolean; finished?: string }>({});

  useEffect(() => {
    const element = screen.current;
    if (!element) return;
    terminal.open(element);
    new ResizeObserver(() => fit(element)).observe(element);
  }, []);

  useEffect(() => {
    const socket = openSocket(`sessions/${id}/terminal/${wanted.control ? 'control' : 'view'}`);
    let retry: number | undefined;
    let isCurrent = true;
    setStatus({});
    ctrlIsDown.set(false);
    terminal.options.disableStdin = !wanted.control;
    terminal.attachCustomKeyEventHandler((event) => {
      // A terminal takes Tab and Escape for itself, so the keyboard needs another way out.
      if (!(event.shiftKey && event.key === 'Escape')) return wanted.control;
      toggle.current?.focus();
      return false;
    });
    const typing = terminal.onData(
      (keys) => socket.readyState === socket.OPEN && socket.send(withCtrl(keys)),
    );

    socket.addEventListener(
      'message',
      () => {
        terminal.reset();
        setStatus({ open: true, control: wanted.control });
        if (wanted.control) terminal.focus();
      },
      { once: true },
    );
    socket.onmessage = ({ data }) => terminal.write(data);
    socket.onclose = async ({ code, reason }) => {
      if (code === TERMINAL_FINISHED) return setStatus({ finished: reason });
      setStatus({});
      // A socket that is refused does not say why, and a request does.
      connection.set('connecting');
      await api('sign-in').catch(() => undefined);
      if (!isCurrent) return;
      if (connection.value === 'signed-out') {
        terminal.reset();
        return setStatus({ finished: SIGNED_OUT });
      }
      // Control is never taken again without a click.
      retry = setTimeout(() => connect({ control: false }), RECONNECT_MS);
    };
    return () => {
      isCurrent = false;
      clearTimeout(retry);
      typing.dispose();
      socket.onclose = null;
      socket.close();
    };
  }, [wanted]);

  const controlling = status.control && wanted.control;
  const words = controlling
    ? `You have control.${innerWidth > NARROW_PIXELS ? ' Keys go straight to the session. Shift+Esc leaves.' : ''}`
    : 'View only, and not redacted.';
  return (
    <main aria-label="Terminal">
      <h1 class="unseen">The terminal of {id}</h1>
      <div class={controlling ? 'status controlling' : 'status'}>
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
      </div>
      <div class="screen" ref={screen} tabIndex={0} />
      <KeyRow disabled={!controlling} />
    </main>
  );
}

document.title = `${id} · Terminal · Hero`;
render(<LiveTerminal />, document.body);
