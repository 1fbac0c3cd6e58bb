// Where the conversation is scrolled to.

import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { bestMarkIn } from '../marks.js';
import type { SharedValue } from '../shared-value.js';

/** A reader this near the end is following along. */
const FOLLOW_PIXELS = 80;
const MARGIN_PIXELS = 12;

interface Options {
  /** Changes whenever the content may have. */
  content: unknown;
  /** The id of the newest open request. */
  request?: string;
  /** A search led here. */
  showsMatch: boolean;
  /** Changes when the user has sent or answered something. */
  sendCount: SharedValue<number>;
}

/** Follows the end, but stops at the top of the newest card, so that a long one is read from its start. */
export function useScrolling(
  scroller: RefObject<HTMLElement>,
  { content, request, showsMatch, sendCount }: Options,
) {
  const following = useRef(!showsMatch);
  const lastTop = useRef(0);
  const [isBehind, setBehind] = useState(false);

  function keepUp({ mayGoBack = false } = {}): void {
    const element = scroller.current;
    if (!element || !following.current) return;
    const card = [...element.querySelectorAll<HTMLElement>('.request')].at(-1);
    const wanted = card ? card.offsetTop - MARGIN_PIXELS : element.scrollHeight;
    element.scrollTop = mayGoBack ? wanted : Math.max(wanted, element.scrollTop);
    lastTop.current = element.scrollTop;
  }

  function catchUp(): void {
    following.current = !showsMatch;
    setBehind(false);
    keepUp({ mayGoBack: true });
  }

  useLayoutEffect(() => keepUp({ mayGoBack: true }), [request]);
  useLayoutEffect(() => keepUp(), [content]);
  useEffect(() => sendCount.subscribe(catchUp), []);
  useEffect(() => {
    const observer = new ResizeObserver(() => keepUp());
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);

  const hasShownMatch = useRef(false);
  useLayoutEffect(() => {
    const found = !hasShownMatch.current && scroller.current?.querySelector('.found');
    if (!found) return;
    hasShownMatch.current = true;
    (bestMarkIn(found) ?? found).scrollIntoView({ block: 'center' });
  }, [content]);

  function onScroll({ currentTarget }: { currentTarget: HTMLElement }): void {
    const { scrollHeight, scrollTop, clientHeight } = currentTarget;
    if (showsMatch) return;
    // Only the reader scrolls up. Content that grows leaves the end behind too, and must not stop the following.
    if (scrollHeight - scrollTop - clientHeight < FOLLOW_PIXELS) following.current = true;
    else if (scrollTop < lastTop.current) following.current = false;
    lastTop.current = scrollTop;
    setBehind(!following.current);
  }

  return { isBehind, catchUp, onScroll };
}

/** Call the result before something is added above `inside`. When `version` changes, what was in view is again. */
export function useKeptPlace(version: unknown): (inside: Element) => void {
  const kept = useRef<{ scroller: Element; fromEnd: number }>();
  useLayoutEffect(() => {
    const { scroller, fromEnd = 0 } = kept.current ?? {};
    if (scroller) scroller.scrollTop = scroller.scrollHeight - fromEnd;
    kept.current = undefined;
  }, [version]);
  return (inside) => {
    const scroller = inside.closest('.conversation');
    kept.current = scroller ? { scroller, fromEnd: scroller.scrollHeight - scroller.scrollTop } : undefined;
  };
}
