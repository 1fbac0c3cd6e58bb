const KEY = 'hero-theme';

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(KEY) ?? 'light dark';
}

/** Switching back to what the system prefers follows the system again. */
export function switchTheme(): void {
  const opposite = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  if (localStorage.getItem(KEY) === opposite) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, opposite);
  applyTheme();
}
