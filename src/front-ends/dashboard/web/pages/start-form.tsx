import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { HUB } from '../../../../domain/machine.js';
import { PROFILES } from '../../../../domain/session.js';
import { listedFew } from '../../../../domain/text.js';
import type { StartChoices } from '../../views.js';
import { run } from '../api.js';
import { isTouchScreen, options, Paragraph, Problem, submitTo } from '../elements.js';
import { useAction, useData } from '../hooks.js';
import { navigate } from '../navigation.js';
import { useUnsent } from '../unsent.js';

type TextField = 'repo' | 'runtime' | 'profile' | 'model' | 'branch' | 'pr' | 'on' | 'prompt';
type Filled = Partial<Record<TextField, string>> & { worktree?: boolean };

export function StartForm({ first, onStart }: { first: boolean; onStart(): void }): VNode {
  const { data, error: loadError } = useData<StartChoices>('choices', { restMs: 2000 });
  const { busy, error, attempt } = useAction();
  const [filled, setFilled] = useUnsent<Filled>('start', {});
  const firstField = useRef<HTMLSelectElement>(null);
  useEffect(() => {
    if (!isTouchScreen()) firstField.current?.focus();
  }, [data !== undefined]);
  if (!data) return <Problem text={loadError} />;

  const repo = data.repos.find(({ name }) => name === filled.repo) ?? data.repos[0];
  const runtime = data.runtimes.find(({ name }) => name === (filled.runtime ?? repo?.runtime));
  const isAgent = runtime?.reads === 'prose';
  const shown: Filled = {
    ...filled,
    repo: repo?.name,
    runtime: runtime?.name,
    model: isAgent ? filled.model : '',
  };
  const given = (name: TextField): string | undefined => shown[name]?.trim() || undefined;
  // Going on with a branch or a pull request always takes a worktree.
  const needsWorktree = (given('branch') ?? given('pr')) !== undefined;
  const worktree = needsWorktree || (filled.worktree ?? repo?.worktree ?? false);
  const sharedWith = worktree || (given('on') ?? HUB) !== HUB ? [] : (repo?.usedBy ?? []);

  const bound = (name: TextField) => ({
    name,
    value: shown[name] ?? '',
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) =>
      setFilled({ ...filled, [name]: currentTarget.value }),
  });

  function start(): void {
    const names = ['runtime', 'repo', 'profile', 'model', 'branch', 'pr', 'on', 'prompt'] as const;
    const input = { ...Object.fromEntries(names.map((name) => [name, given(name)])), worktree };
    void attempt(async () => {
      const reply = await run<{ id: string }>('start', input);
      setFilled(undefined);
      onStart();
      navigate(`/sessions/${reply.data.id}`);
    });
  }

  return (
    <form class="card start" aria-label="Start a session" onSubmit={submitTo(start)}>
      <div>
        <h2>{first ? 'Start your first session' : 'Start a session'}</h2>
        <p class="muted">It runs in tmux, and goes on when you close this page or restart Hero.</p>
      </div>
      <div class="fields">
        <label>
          Runtime
          <select ref={firstField} {...bound('runtime')}>
            {options(data.runtimes.map(({ name }) => name))}
          </select>
        </label>
        <label>
          Repo
          <select {...bound('repo')}>{options(data.repos.map(({ name }) => name))}</select>
        </label>
        {data.machines.length > 1 && (
          <label>
            Machine
            <select {...bound('on')}>
              <option value="">The least busy</option>
              {options(data.machines)}
            </select>
          </label>
        )}
        <label>
          Profile
          <select {...bound('profile')}>
            <option value="">Repo's default</option>
            {options(PROFILES)}
          </select>
        </label>
        <label>
          Model
          <input
            {...bound('model')}
            disabled={!isAgent}
            placeholder={isAgent ? 'Default' : 'None'}
            autocomplete="off"
            autocapitalize="off"
          />
        </label>
        <label>
          From branch
          <input {...bound('branch')} placeholder="None" autocomplete="off" autocapitalize="off" />
        </label>
        <label>
          From pull request
          <input {...bound('pr')} placeholder="None" autocomplete="off" inputMode="numeric" />
        </label>
      </div>
      <label>
        {isAgent ? 'First prompt' : 'First command'} (optional)
        <textarea
          {...bound('prompt')}
          rows={2}
          autocapitalize={isAgent ? 'sentences' : 'off'}
          placeholder={isAgent ? 'Explain how this repo is laid out' : 'git status'}
        />
      </label>
      {sharedWith.length > 0 && (
        <Paragraph
          class="callout warn"
          text={`This checkout is in use by ${listedFew(sharedWith)}. Sessions that share one can overwrite each other's files; a worktree keeps them apart.`}
        />
      )}
      <Problem text={error} />
      <div class="buttons">
        <button type="submit" class="primary" disabled={busy}>
          Start session
        </button>
        <label class="check">
          <input
            type="checkbox"
            checked={worktree}
            disabled={needsWorktree}
            onChange={({ currentTarget }) => setFilled({ ...filled, worktree: currentTarget.checked })}
          />{' '}
          In its own worktree
        </label>
      </div>
    </form>
  );
}
