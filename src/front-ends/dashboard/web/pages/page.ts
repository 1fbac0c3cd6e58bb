import type { VNode } from 'preact';

export interface PageProps {
  /** The second part of the path, if any. */
  id: string;
  query: Partial<Record<string, string>>;
}

export interface Page {
  /** One part, such as `/audit`. */
  path: string;
  /** Its name in the top bar. A page without one is reached by links. */
  label?: string;
  /** The page that the top bar marks while this one is open. */
  under?: string;
  /** Draws a `<main id="main">`. */
  view(props: PageProps): VNode;
}
