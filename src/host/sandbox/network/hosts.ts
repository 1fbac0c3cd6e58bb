// Which hosts a session may reach. The daemon and the session's proxy talk through files, so a connection that
// waits for a card outlives the daemon. The proxy loads this module, which therefore stays small.

import { lookup } from 'node:dns/promises';
import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { isLoopbackName } from '@anthropic-ai/sandbox-runtime/dist/sandbox/address.js';
import { matchesDomainPatternWithPort } from '@anthropic-ai/sandbox-runtime/dist/sandbox/domain-pattern.js';
import { canonicalizeHost, isValidHost } from '@anthropic-ai/sandbox-runtime/dist/sandbox/parent-proxy.js';
import { createResolvedAddressGuard } from '@anthropic-ai/sandbox-runtime/dist/sandbox/resolved-address-guard.js';

const POLL_MS = 200;
const MOST_REFUSALS = 20;
/** A host's name is a file's too. */
const HOST_NAME = /^[a-z\d_:][a-z\d_.:-]{0,252}$/;

/** How many hosts may wait for a card at once. A further one is refused. */
export const MOST_WAITING = 10;

export interface HostRules {
  /** The patterns of `allowed_domains`. */
  listed: string[];
  /** These two hold the hosts whose cards have been answered. */
  granted: string[];
  denied: string[];
  /** Whether another host waits for a card. If not, it is refused. */
  asks: boolean;
}

/** All are in the session's private folder, which the session cannot reach. */
export function networkFiles(dir: string): Record<'rules' | 'waiting' | 'refused', string> {
  return {
    /** `HostRules`, written by the daemon. */
    rules: join(dir, 'hosts.json'),
    /** The proxy puts an empty file here for each host that waits. */
    waiting: join(dir, 'waiting-hosts'),
    /** The proxy lists here what it turned away without a card. */
    refused: join(dir, 'refused-hosts'),
  };
}

export async function refusedHosts(dir: string): Promise<string[]> {
  const text = await readFile(networkFiles(dir).refused, 'utf8').catch(() => '');
  return text.split('\n').filter((host) => HOST_NAME.test(host));
}

/** Without a port, only a pattern for all ports counts. */
export function isListed(patterns: string[], host: string, port = 0): boolean {
  return patterns.some((pattern) => matchesDomainPatternWithPort(host, port, pattern));
}

/** No card opens an address of this machine's or a link-local one. A name is judged when it is resolved. */
export function isGrantable(host: string): boolean {
  if (!HOST_NAME.test(host)) return false;
  // The guard judges an address only as what some name has resolved to.
  return isIP(host) ? createResolvedAddressGuard().permits('any.name', host, 0) : !isLoopbackName(host);
}

/**
 * Whether a name resolves to such an address, other than one in `listed`. A look-up sends the name out, so make it only
 * for a host that is allowed. One that fails is no answer: a parent proxy may know the name.
 */
export async function leadsHere(host: string, listed: string[] = [], port = 0): Promise<boolean> {
  const guard = createResolvedAddressGuard({ allowedDomains: listed });
  const addresses = await lookup(host, { all: true }).catch(() => []);
  return addresses.some(({ address }) => !guard.permits(host, address, port));
}

/** The patterns in an agent's own settings. */
export interface AgentDomains {
  allowed: string[];
  denied: string[];
}

/** Decides on each connection of one session. */
export class HostFilter {
  /** The rules as they were last read. */
  rules: HostRules;
  private readonly files: ReturnType<typeof networkFiles>;
  private readonly waits = new Map<string, Promise<boolean>>();
  private readonly refused = new Set<string>();

  private readonly mayAsk: boolean;
  private readonly agent: AgentDomains;

  /** `listed` holds until the daemon has written rules. Without `mayAsk`, the thread hears of no host. */
  constructor(
    dir: string,
    listed: string[],
    { mayAsk = true, agent = { allowed: [], denied: [] } }: { mayAsk?: boolean; agent?: AgentDomains } = {},
  ) {
    this.files = networkFiles(dir);
    this.rules = { listed, granted: [], denied: [], asks: false };
    this.mayAsk = mayAsk;
    this.agent = agent;
  }

  /** For a host that is new, it resolves once the card is answered. */
  async allows(requested: string, port: number): Promise<boolean> {
    const host = isValidHost(requested) ? canonicalizeHost(requested) : undefined;
    if (!host || isListed(this.agent.denied, host, port)) return false;
    const { listed, granted, denied, asks } = await this.read();

    if (!isListed([...listed, ...this.agent.allowed], host, port) && !granted.includes(host)) {
      if (denied.includes(host) || !this.mayAsk) return false;
      const hasRoom = this.waits.has(host) || this.waits.size < MOST_WAITING;
      if (!asks || !hasRoom || !isGrantable(host)) return this.refuse(host);
      if (!(await this.answerOn(host))) return false;
    }
    return !(await leadsHere(host, this.rules.listed, port)) || this.refuse(host);
  }

  private answerOn(host: string): Promise<boolean> {
    const wait = this.waits.get(host) ?? this.ask(host).finally(() => this.waits.delete(host));
    this.waits.set(host, wait);
    return wait;
  }

  private async ask(host: string): Promise<boolean> {
    for (; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
      const { listed, granted, denied } = await this.read();
      if (granted.includes(host) || isListed(listed, host)) return true;
      if (denied.includes(host)) return false;
      // Each time, in case the daemon has removed it for an answer that no longer holds.
      await writeFile(join(this.files.waiting, host), '', { flag: 'wx' }).catch(() => {});
    }
  }

  private async read(): Promise<HostRules> {
    const text = await readFile(this.files.rules, 'utf8').catch(() => undefined);
    if (text) this.rules = JSON.parse(text);
    return this.rules;
  }

  private async refuse(host: string): Promise<false> {
    if (this.mayAsk && !this.refused.has(host) && this.refused.size < MOST_REFUSALS) {
      this.refused.add(host);
      await appendFile(this.files.refused, `${host}\n`, { mode: 0o600 }).catch(() => {});
    }
    return false;
  }
}
