// Claude Code's sandbox holds its commands alone. Its other tools run in its own process, and are judged here.

import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { isWithin } from '../../domain/folders.js';
import { mayRead, mayWrite, type PathRules, realTarget } from '../../host/sandbox/path-rules.js';

const WRITERS = ['Write', 'Edit', 'MultiEdit', 'NotebookEdit'];
const SEARCHERS = ['Glob', 'Grep'];
export const GUARDED_TOOLS = [...WRITERS, ...SEARCHERS, 'Read', 'WebFetch', 'EnterWorktree'];

export interface GuardRules extends PathRules {
  domains: string[];
  configDir: string;
  /** Missing in a session that release 0.1 launched. */
  sessionDir?: string;
}

interface ToolCall {
  tool_name: string;
  tool_input: Record<string, unknown>;
  cwd: string;
  transcript_path: string;
}

/** Why the sandbox policy forbids this call, if it does. */
export async function objectionTo(call: ToolCall, rules: GuardRules): Promise<string | undefined> {
  const { tool_name: tool, tool_input: input, cwd } = call;
  if (tool === 'EnterWorktree') return "Hero's sandbox does not let you leave the workspace.";
  if (tool === 'WebFetch') {
    const url = new URL(String(input.url));
    return (await mayReach(rules, url)) ? undefined : `Hero's sandbox does not let you reach ${url.host}.`;
  }

  const typed = String(input.file_path ?? input.notebook_path ?? input.path ?? cwd);
  const targets = targetsOf(typed, cwd);
  if (tool === 'Glob')
    targets.push(...targetsOf(String(input.pattern).split(/[*?[{]/)[0] ?? '', targets[0] ?? cwd));

  if (WRITERS.includes(tool)) {
    // Plan mode and memory work through these.
    const notes = [join(rules.configDir, 'plans'), join(dirname(call.transcript_path), 'memory')].map(
      realTarget,
    );
    const allowed = (path: string) => mayWrite(rules, path) || notes.some((folder) => isWithin(path, folder));
    return targets.every(allowed) ? undefined : `Hero's sandbox does not let you write ${typed}.`;
  }

  // Deny rules keep a search out of all hidden folders but those that have an opening.
  const partlyOpen = rules.hidden.filter((hidden) => rules.readable.some((open) => isWithin(open, hidden)));
  const allowed = (path: string) =>
    mayRead(rules, path) &&
    !(SEARCHERS.includes(tool) && partlyOpen.some((hidden) => isWithin(hidden, path)));
  return targets.every(allowed) ? undefined : `Hero's sandbox does not let you read ${typed}.`;
}

/** `link/..` leads one way if it is tidied first, and another if it is not. Both must be allowed. */
function targetsOf(typed: string, cwd: string): string[] {
  const path = typed.trim().replace(/^~(?=\/|$)/, () => homedir());
  return [resolve(cwd, path), isAbsolute(path) ? path : `${cwd}/${path}`].map(realTarget);
}

/** Like a command, it waits while a card asks about its host. */
async function mayReach({ sessionDir, domains }: GuardRules, url: URL): Promise<boolean> {
  const { HostFilter } = await import('../../host/sandbox/network/hosts.js');
  const filter = new HostFilter(sessionDir ?? '/dev/null', domains);
  return filter.allows(url.hostname, Number(url.port) || (url.protocol === 'http:' ? 80 : 443));
}
