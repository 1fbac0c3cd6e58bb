import { render, type VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Waiting } from '../views.js';
import { api, connection } from './api.js';
import { Empty } from './elements.js';
import { useData, useTitle, waiting } from './hooks.js';
import { address, catchLinks, navigate, type PageProps } from './navigation.js';
import { Audit } from './pages/audit.js';
import { Doctor } from './pages/doctor.js';
import { Machines } from './pages/machines.js';
import { Overview } from './pages/overview.js';
import { Personal } from './pages/personal.js';
import { Schedules } from './pages/schedules.js';
import { Search } from './pages/search.js';
import { Session } from './pages/session.js';
import { Usage } from './pages/usage.js';
import { useShared } from './shared-value.js';
import { forgetAllUnsent } from './unsent.js';
import { stayConnected } from './updates.js';

const THEME_KEY = 'hero-theme';

/** Each view draws a `<main id="main">`. A page with no `label` is reached by links, and the top bar marks `under`. */
const PAGES: { path: string; label?: string; under?: string; view(props: PageProps): VNode }[] = [
  { path: '/', label: 'Sessions', view: Overview },
  { path: '/sessions', under: '/', view: Session },
  { path: '/schedules', under: '/', view: Schedules },
  { path: '/usage', under: '/', view: Usage },
  { path: '/machines', under: '/', view: Machines },
  { path: '/personal', label: 'Personal', view: Personal },
  { path: '/search', label: 'Search', view: Search },
  { path: '/audit', label: 'Audit', view: Audit },
  { path: '/doctor', label: 'Doctor', view: Doctor },
];

function App(): VNode {
  const { pathname, searchParams } = useShared(address);
  const state = useShared(connection);
  if (state === 'signed-out') return <SignIn spent={searchParams.has('link')} />;

  const [, section = '', id = ''] = pathname.split('/');
  const page = PAGES.find(({ path }) => path === `/${section}`);
  const View = page?.view ?? NotFound;
  return (
    <>
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <header class="bar">
        <a class="brand" href="/" aria-label="Hero">
          <img src="/assets/icon.svg" alt="" width="22" height="22" />
          <span>Hero</span>
        </a>
        <PageLinks current={page?.under ?? page?.path} />
        <button
          type="button"
          class="plain icon"
          onClick={switchTheme}
          aria-label="Switch light and dark"
          title="Switch light and dark"
        >
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx="8" cy="8" r="6" />
            <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />
          </svg>
        </button>
        <button type="button" class="plain icon" onClick={signOut} aria-label="Sign out" title="Sign out">
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <path d="M6.500 2.500h-4v11h4M10.500 5l3 3-3 3M13.500 8H6" />
          </svg>
        </button>
      </header>
      {state === 'lost' && (
        <p class="banner warn" role="status">
          Hero is not answering. Its sessions keep running, and this page catches up when it is back.
        </p>
      )}
      <View key={pathname} id={id} query={Object.fromEntries(searchParams)} />
    </>
  );
}

function PageLinks({ current }: { current?: string }): VNode {
  const { data } = useData<Waiting>('waiting', { restMs: 1000 });
  useEffect(() => data && waiting.set(data), [data]);
  useEffect(() => () => waiting.set({ sessions: 0, replies: 0 }), []);
  const counts: Partial<Record<string, number>> = { '/': data?.sessions, '/personal': data?.replies };
  return (
    <nav aria-label="Pages">
      {PAGES.filter(({ label }) => label).map(({ path, label }) => (
        <a
          key={path}
          href={path}
          class={counts[path] ? 'waits' : undefined}
          title={counts[path] ? `${counts[path]} waiting for you` : undefined}
          aria-current={path === current ? 'page' : undefined}
        >
          {label}
        </a>
      ))}
    </nav>
  );
}

function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? 'light dark';
}

/** Switching back to what the system prefers follows the system again. */
function switchTheme(): void {
  const opposite = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  if (localStorage.getItem(THEME_KEY) === opposite) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, opposite);
  applyTheme();
}

function signOut(): void {
  api('sign-out', {}).then(
    () => {
      forgetAllUnsent();
      connection.set('signed-out');
    },
    (error: Error) => alert(error.message),
  );
}

function SignIn({ spent }: { spent: boolean }): VNode {
  useTitle('Sign in');
  return (
    <main class="sign-in">
      <img src="/assets/icon.svg" alt="" width="44" height="44" />
      <h1>Sign in to Hero</h1>
      {spent && <p class="callout warn">That link has been used, or has expired.</p>}
      <p class="muted">Run this where Hero runs, and open the link that it prints.</p>
      <pre>hero dashboard</pre>
      <p class="muted small">
        In a clone, it is <code>npx hero dashboard</code>.
      </p>
    </main>
  );
}

function NotFound(): VNode {
  useTitle('Not found');
  return (
    <main id="main" class="page">
      <h1>Not found</h1>
      <Empty title="There is no such page">
        <a href="/">Back to the sessions</a>
      </Empty>
    </main>
  );
}

addEventListener('keydown', (event) => {
  // In a conversation or among cards, a `/` is more likely the start of a path than a wish to leave.
  const typing =
    event.target instanceof Element && event.target.closest('input, textarea, select, .stage, .personal');
  if (event.key !== '/' || typing || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (location.pathname === '/search') document.querySelector('input')?.select();
  else navigate('/search');
});

// The first click may have put another button in that place: Resume for Pause, or the next card's Send.
addEventListener(
  'click',
  (event) => {
    if (event.detail < 2 || !(event.target instanceof Element) || !event.target.closest('.buttons button'))
      return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

applyTheme();
catchLinks();
void stayConnected();
render(<App />, document.body);
