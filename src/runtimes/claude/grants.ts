import { z } from 'zod';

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

/** What "Allow for session" would grant. Parsing drops each suggestion's `destination`, often a settings file. */
export function grantsOf(suggestions: unknown[]): Grant[] {
  return suggestions.flatMap((suggestion) => grantSchema.safeParse(suggestion).data ?? []);
}

export function describeGrants(grants: Grant[]): string | undefined {
  return grants.map(describe).join('; ') || undefined;
}

function describe(grant: Grant): string {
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
