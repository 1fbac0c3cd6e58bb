// Node's `fetch` and Slack's SDK ignore the variables that name a proxy.

import type { Dispatcher } from 'undici';
import { type Finding, HeroError } from '../domain/errors.js';
import type { Environment } from './user-folders.js';
import { unquote } from './values.js';

interface Proxies {
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
}

/** Undefined if `env` names none. As with curl, a name in lower case wins, and `http://` may be left out. */
export function proxiesIn(env: Environment): Proxies | undefined {
  const read = (name: string): string => unquote((env[name.toLowerCase()] || env[name] || '').trim());
  const addressIn = (name: string): string => {
    const value = read(name);
    const address = value === '' || value.includes('://') ? value : `http://${value}`;
    if (address === '' || (URL.canParse(address) && /^(https?|socks5?):/i.test(address))) return address;
    // Its value may hold a password.
    throw new HeroError(
      'invalid_settings',
      `${name} is not a proxy's address. Write it as http://host:port.`,
    );
  };
  const proxies = { httpProxy: addressIn('HTTP_PROXY'), httpsProxy: addressIn('HTTPS_PROXY') };
  return proxies.httpProxy || proxies.httpsProxy ? { ...proxies, noProxy: read('NO_PROXY') } : undefined;
}

/** From now on, every `fetch` of this process goes by those variables. */
export async function useProxies(env: Environment): Promise<void> {
  const proxies = proxiesIn(env);
  if (!proxies) return;
  const { EnvHttpProxyAgent, setGlobalDispatcher } = await import('undici');
  setGlobalDispatcher(new EnvHttpProxyAgent(proxies));
}

/** For one WebSocket. undici lets go of its connection at the upgrade, so only `signal` can close one that has stalled. */
export async function socketDispatcher(
  env: Environment,
  signal: AbortSignal,
): Promise<Dispatcher | undefined> {
  const proxies = proxiesIn(env);
  if (!proxies) return undefined;
  const { EnvHttpProxyAgent } = await import('undici');
  // The type asks for a port, which the proxy's address overrides.
  return new EnvHttpProxyAgent({ ...proxies, connect: { signal }, proxyTls: { signal, port: 0 } });
}

/** `env` has the `.env` files merged in, which `processEnv` lacks. */
export function checkProxies(env: Environment, processEnv: Environment): Finding[] {
  const findings: Finding[] = [];
  const proxies = proxiesIn(env);
  if (proxies) {
    const { host } = new URL(proxies.httpsProxy || proxies.httpProxy);
    findings.push({
      level: 'ok',
      subject: 'proxy',
      detail: `Slack and GitHub are reached through ${host}${proxies.noProxy && ', unless NO_PROXY lists them'}.`,
    });
  }
  if (env.NODE_EXTRA_CA_CERTS && !processEnv.NODE_EXTRA_CA_CERTS) {
    const detail =
      'NODE_EXTRA_CA_CERTS is set only in .env. Node reads it before that file, so Hero does not trust those certificates.';
    const fix = 'Export it in the shell that starts Hero, or that runs `hero service install`.';
    findings.push({ level: 'warning', subject: 'certificates', detail, fix });
  }
  return findings;
}
