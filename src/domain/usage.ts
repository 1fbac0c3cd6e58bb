import { dollars } from './text.js';

/** `costUsd` is missing where no vendor named a cost. `unpricedTokens` are those that it leaves out. */
export interface UsageRow {
  inputTokens: number;
  outputTokens: number;
  unpricedTokens: number;
  costUsd?: number;
}

/** As `hero usage --json` prints it. A day is written 2030-01-31, in the machine's time zone. */
export interface UsageReport {
  since: string;
  days: (UsageRow & { day: string })[];
  repos: (UsageRow & { repo: string })[];
  users: (UsageRow & { user: string; name?: string })[];
}

export const UNPRICED =
  'Some agents name no cost. A `-` means none is known, and a `+` that part of it is not.';

export function costInWords({ costUsd, unpricedTokens }: UsageRow): string {
  return costUsd === undefined ? '-' : dollars(costUsd) + (unpricedTokens > 0 ? '+' : '');
}
