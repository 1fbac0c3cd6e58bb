import { claudeRuntime } from './claude/index.js';
import { codexRuntime } from './codex/index.js';
import type { Runtime } from './kit/runtime.js';
import { shellRuntime } from './shell/index.js';

const ALL: Runtime[] = [shellRuntime, claudeRuntime, codexRuntime];

export const RUNTIMES: ReadonlyMap<string, Runtime> = new Map(ALL.map((runtime) => [runtime.name, runtime]));

/** What the settings are checked against. */
export const RUNTIME_NAMES = {
  runtimes: ALL.map(({ name }) => name),
  agents: ALL.filter(({ inputKind }) => inputKind === 'prose').map(({ name }) => name),
};
