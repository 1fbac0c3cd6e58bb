import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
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

export function describeGrant(grant: Grant): string {
  switch (grant.type) {
    case 'addRules':
      return grant.rules
        .map(({ toolName, ruleContent }) =>
          ruleContent ? `${toolName}(${ruleContent})` : `any use of ${toolName}`,
        )
        .join(', ');
    case 'addDirectories':
      return `access to ${grant.directories.join(', ')}`;
    case 'setMode':
      return 'all file edits, and file commands such as mkdir and rm, in the working folders';
  }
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
  const folders = grants.flatMap((grant) => (grant.type === 'addDirectories' ? grant.directories : []));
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
