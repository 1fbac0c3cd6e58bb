import { readFileSync, watch } from 'node:fs';
import { basename, dirname, join } from 'node:path';

export function exitFile(dir: string, launch: string): string {
  return join(dir, `${launch}.exit`);
}

/** The code that the launcher recorded, if the program has exited. */
export function readExitCode(file: string): number | undefined {
  try {
    return Number.parseInt(readFileSync(file, 'utf8'), 10);
  } catch {
    return undefined;
  }
}

/** Calls back once, and never before it has returned. Returns a function that stops the watch. */
export function watchExit(file: string, listener: (code: number) => void): () => void {
  const look = (): void => {
    const code = readExitCode(file);
    if (code === undefined) return;
    stop();
    listener(code);
  };
  const stop = (): void => {
    watcher.close();
    clearImmediate(firstLook);
    clearTimeout(secondLook);
  };

  const watcher = watch(dirname(file), (_event, name) => {
    if (!name || name === basename(file)) look();
  }).on('error', look);
  const firstLook = setImmediate(look);
  // On macOS a watch takes a moment to begin, and misses what happens meanwhile.
  const secondLook = setTimeout(look, 1000);
  return stop;
}
