import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { realPathSoFar } from '../../config/paths.js';
import { mayRead, mayWrite, type PathRules } from '../../host/sandbox/path-rules.js';
import type { SandboxPolicy } from '../../host/sandbox/policy.js';

/** The kinds of permission suggestion that Hero can put into words, and so may offer. */
export const grantSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('addRules'),
    behavior: z.literal('allow'),
    rules: z.array(z.object({ toolName: z.string(), ruleContent: z.string().optional() })).min(1),
  }),
  z.object({ type: z.literal('addDirectories'), directories: z.array(z.string()).min(1) }),
  z.object({ type: z.literal('setMode'), mode: z.literal('acceptEdits') }),
]);

export type Grant = z.output<typeof grantSchema>;

/** In a rule's path these are wildcards. */
const GLOB = /[*?[\]{}\\]/;

/** The limits of a sandbox that a kept grant must not move. */
type Limits = Pick<SandboxPolicy, 'writable' | 'domains'>;

/** What a grant would let through. No grant opens the sandbox, so what that refuses is left out. */
export function describeGrant(grant: Grant, cwd: string, sandbox?: PathRules): string[] {
  switch (grant.type) {
    case 'addRules': {
      const rules = grant.rules.map(({ toolName, ruleContent }) =>
        ruleContent ? `${toolName}(${ruleContent})` : `any use of ${toolName}`,
      );
      return [rules.join(', ')];
    }
    case 'addDirectories':
      return grant.directories.flatMap((folder) => {
        if (!sandbox || mayWrite(sandbox, realPathSoFar(folder))) return `access to ${folder}`;
        return mayRead(sandbox, realPathSoFar(folder)) ? `reading files in ${folder}` : [];
      });
    case 'setMode': {
      const edits = 'all file edits, and file commands such as mkdir and rm,';
      if (!sandbox) return [`${edits} in the working folders`];
      return [`${edits} in ${mayWrite(sandbox, cwd) ? 'the workspace' : 'its temporary folder'}`];
    }
  }
}

/** Claude Code suggests the folders that a command would touch. */
export function unwritableFolders(grants: Grant[], sandbox: PathRules): string[] {
  return foldersOf(grants).filter((folder) => !mayWrite(sandbox, realPathSoFar(folder)));
}

function foldersOf(grants: Grant[]): string[] {
  return grants.flatMap((grant) => (grant.type === 'addDirectories' ? grant.directories : []));
}

export function withGrants(kept: Grant[], added: Grant[]): Grant[] {
  return [...kept, ...added.filter((grant) => !kept.some((known) => isDeepStrictEqual(known, grant)))];
}

/**
 * Kept grants as the `permissions` of a launch's settings. There, unlike in a running session, Claude Code 2.1.358
 * also opens its sandbox for a folder, an edit rule or a domain. So those stand only where `sandbox` allows as much
 * already, and any other folder becomes a rule to read it.
 */
export function permissionsOf(grants: Grant[], cwd: string, sandbox: Limits | undefined) {
  const folders = foldersOf(grants);
  const additionalDirectories = folders.filter((folder) => sandbox?.writable.includes(folder) ?? true);
  const reading = folders
    .filter((folder) => !additionalDirectories.includes(folder) && !GLOB.test(folder))
    .map((folder) => ({ toolName: 'Read', ruleContent: `/${folder}/**` }));

  const rules = [...grants.flatMap((grant) => (grant.type === 'addRules' ? grant.rules : [])), ...reading];
  const allow = rules.flatMap(({ toolName, ruleContent: content }) => {
    if (!content) return toolName;
    const isEdit = /Edit$|^Write$/.test(toolName);
    if (sandbox && (isEdit || (toolName === 'WebFetch' && !isOpenDomain(content, sandbox)))) return [];
    // One slash stands for the working folder in a session's rule, and for the file's own in a settings file.
    const isRelative = (isEdit || toolName === 'Read') && /^\/(?!\/)/.test(content);
    if (isRelative && GLOB.test(cwd)) return [];
    return `${toolName}(${(isRelative ? `/${cwd}${content}` : content).replace(/[\\()]/g, '\\$&')})`;
  });
  return { allow, additionalDirectories };
}

function isOpenDomain(content: string, { domains }: Limits): boolean {
  const host = /^domain:([\w.-]+)$/.exec(content)?.[1];
  return domains.some((domain) =>
    domain.startsWith('*.') ? host?.endsWith(domain.slice(1)) : domain === host,
  );
}
