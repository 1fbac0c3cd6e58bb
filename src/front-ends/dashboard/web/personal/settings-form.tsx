import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { RESPONSE_MODES } from '../../../../domain/personal.js';
import type { PersonalValues } from '../../views.js';
import { run } from '../api.js';
import { Problem } from '../elements.js';
import { useAction } from '../hooks.js';

type Edits = Record<string, string | boolean>;

interface Props {
  values: PersonalValues;
  repos: string[];
  isOn: boolean;
}

/** Only the keys that were touched are saved, so the others keep their spelling and any edit made meanwhile. */
export function SettingsForm({ values, repos, isOn }: Props): VNode {
  const { busy, error, attempt } = useAction();
  const [edits, setEdits] = useState<Edits>({});
  const [saved, setSaved] = useState<string>();
  // What was saved stays on show until the daemon has read the file again.
  useEffect(() => {
    if (saved) setEdits({});
  }, [JSON.stringify(values)]);

  function edit(key: string, value: string | boolean): void {
    setSaved(undefined);
    setEdits((old) => ({ ...old, [key]: value }));
  }

  function save(): void {
    const typed = Object.entries(edits).map(([key, value]) => [key, asSetting(value, values[key])]);
    const changes = { ...(!isOn && { mcp_command: values.mcp_command }), ...Object.fromEntries(typed) };
    void attempt(async () => setSaved((await run('personal-settings', { changes })).text));
  }

  const shown = (key: string): string => [edits[key] ?? values[key]].flat().join(', ');
  const input = (key: string, label: string, type: 'text' | 'number' = 'text'): VNode => (
    <label>
      {label}
      <input
        inputMode={type === 'number' ? 'decimal' : 'text'}
        value={shown(key)}
        autocomplete="off"
        onInput={(event) => edit(key, event.currentTarget.value)}
      />
    </label>
  );
  const select = (key: string, label: string, choices: readonly string[], none?: string): VNode => (
    <label>
      {label}
      <select name={key} value={shown(key)} onChange={(event) => edit(key, event.currentTarget.value)}>
        {none && <option value="">{none}</option>}
        {choices.map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    </label>
  );

  return (
    <form
      class="card start"
      aria-label="Settings"
      onSubmit={(event) => {
        event.preventDefault();
        save();
      }}
    >
      <h2>Settings</h2>
      <div class="fields">
        {select('response_mode', 'Response mode', RESPONSE_MODES)}
        {select('dm_response_mode', 'In direct messages', RESPONSE_MODES, 'The same')}
        {select('channel_response_mode', 'In channels', RESPONSE_MODES, 'The same')}
        {select('repo', 'Repo', repos, 'Not set')}
        {select('trigger', 'Trigger', ['dm', 'all'])}
        {input('channels', 'Channels, for the trigger all')}
        {input('poll_interval_secs', 'Seconds between polls', 'number')}
        {input('grace_secs', 'Seconds before a direct send', 'number')}
      </div>
      {input('mcp_command', 'Backend command. Hero runs it on this machine, outside any sandbox')}
      <label class="check">
        <input
          type="checkbox"
          checked={shown('disclosure') === 'true'}
          onChange={(event) => edit('disclosure', event.currentTarget.checked)}
        />
        Say in each direct send that an agent sent it
      </label>
      <Problem text={error} />
      <div class="buttons">
        <button type="submit" class="primary" disabled={busy || (isOn && Object.keys(edits).length === 0)}>
          {isOn ? 'Save' : 'Turn on'}
        </button>
        <span class="muted" role="status">
          {saved}
        </span>
      </div>
    </form>
  );
}

/** An empty field removes its key. What is no number stays text, for the server to refuse in words. */
function asSetting(typed: string | boolean, like: unknown): unknown {
  if (typeof typed === 'boolean') return typed;
  if (Array.isArray(like)) return typed.split(/[\s,]+/).filter(Boolean);
  if (typed.trim() === '') return null;
  return typeof like === 'number' && Number.isFinite(Number(typed)) ? Number(typed) : typed.trim();
}
