import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { PROFILES } from '../../../../domain/session.js';
import type { StartChoices } from '../../views.js';
import { run } from '../api.js';
import { fieldsOf, options, Problem, submitTo } from '../elements.js';
import { useAction, useData } from '../hooks.js';
import { navigate } from '../navigation.js';

export function StartForm({ first }: { first: boolean }): VNode {
  const { data, error: loadError } = useData<StartChoices>('choices');
  const { busy, error, attempt } = useAction();
  const [chosen, choose] = useState<{ repo?: string; runtime?: string }>({});
  const firstField = useRef<HTMLSelectElement>(null);
  useEffect(() => firstField.current?.focus(), [data]);
  if (!data) return <Problem text={loadError} />;

  const repo = data.repos.find(({ name }) => name === chosen.repo) ?? data.repos[0];
  const runtime = data.runtimes.find(({ name }) => name === (chosen.runtime ?? repo?.runtime));
  const isAgent = runtime?.reads === 'prose';

  function start(form: HTMLFormElement): void {
    const { worktree, ...fields } = fieldsOf(form);
    const input = { ...fields, worktree: worktree !== undefined };
    void attempt(async (key) => {
      const reply = await run<{ id: string }>('start', input, key);
      navigate(`/sessions/${reply.data.id}`);
    }, JSON.stringify(input));
  }

  return (
    <form class="card start" aria-label="Start a session" onSubmit={submitTo(start)}>
      <div>
        <h2>{first ? 'Start your first session' : 'Start a session'}</h2>
        <p class="muted">
          It runs in tmux on this machine, and goes on when you close this page or restart Hero.
        </p>
      </div>
      <div class="fields">
        <label>
          Runtime
          <select
            name="runtime"
            ref={firstField}
            value={runtime?.name}
            onChange={(event) => choose({ ...chosen, runtime: event.currentTarget.value })}
          >
            {options(data.runtimes.map(({ name }) => name))}
          </select>
        </label>
        <label>
          Repo
          <select
            name="repo"
            value={repo?.name}
            onChange={(event) => choose({ ...chosen, repo: event.currentTarget.value })}
          >
            {options(data.repos.map(({ name }) => name))}
          </select>
        </label>
        <label>
          Profile
          <select name="profile">
            <option value="">Repo's default</option>
            {options(PROFILES)}
          </select>
        </label>
        <label>
          Model
          <input
            name="model"
            disabled={!isAgent}
            placeholder={isAgent ? 'Default' : 'None'}
            autocomplete="off"
          />
        </label>
      </div>
      <label>
        {isAgent ? 'First prompt' : 'First command'} (optional)
        <textarea
          name="prompt"
          rows={2}
          placeholder={isAgent ? 'Explain how this repo is laid out' : 'git status'}
        />
      </label>
      <Problem text={error} />
      <div class="buttons">
        <button type="submit" class="primary" disabled={busy}>
          Start session
        </button>
        <label class="check">
          <input key={repo?.name} type="checkbox" name="worktree" defaultChecked={repo?.worktree} /> In its
          own worktree
        </label>
      </div>
    </form>
  );
}
