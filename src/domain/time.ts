/** The wait until a stored time that was at most `longestMs` ahead. Any longer, and the clock has been set back. */
export function msUntil(time: number, longestMs: number): number {
  const wait = time - Date.now();
  return wait > 0 && wait <= longestMs ? wait : 0;
}
