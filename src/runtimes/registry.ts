import type { Runtime } from './runtime.js';
import { shellRuntime } from './shell/index.js';

const ALL: Runtime[] = [shellRuntime];

export const RUNTIMES: ReadonlyMap<string, Runtime> = new Map(ALL.map((runtime) => [runtime.name, runtime]));
