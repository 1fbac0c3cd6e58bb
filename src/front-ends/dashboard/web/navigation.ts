import { SharedValue } from './shared-value.js';

export interface PageProps {
  /** The second part of the path, if any. */
  id: string;
  query: Partial<Record<string, string>>;
}

export const address = new SharedValue(new URL(location.href));

export function navigate(to: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', to);
  if (!replace) scrollTo(0, 0);
  address.set(new URL(location.href));
}

/** Makes plain links between pages work without a reload. */
export function catchLinks(): void {
  addEventListener('popstate', () => address.set(new URL(location.href)));
  addEventListener('click', (event) => {
    const link = event.target instanceof Element && event.target.closest('a');
    if (!link || link.origin !== location.origin || link.target || link.hash || link.hasAttribute('download'))
      return;
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(link.href);
  });
}
