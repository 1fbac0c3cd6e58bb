import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import type { Hono } from 'hono';
import { z } from 'zod';
import { afterRollback } from '../../api/journal-reader.js';
import { type FrontEndVerb, frontEndVerb } from '../../api/verbs.js';
import { codeOf, type Finding, HeroError, messageOf } from '../../domain/errors.js';
import { DocumentTable } from '../../store/database.js';
import { Access, LINK_LIFE_MS } from './access.js';
import type { DashboardContext } from './context.js';
import { acceptSockets } from './sockets.js';
import { DASHBOARD_VERB } from './verbs.js';

const HOST = '127.0.0.1';

interface Dashboard {
  verbs: FrontEndVerb[];
  findings(): Promise<Finding[]>;
  stop(): Promise<void>;
}

/** A port that cannot be had costs the dashboard, and nothing else. */
export async function startDashboard(context: DashboardContext): Promise<Dashboard> {
  const access = new Access(context);
  let app: Promise<Hono> | undefined;
  const answer: Hono['fetch'] = async (...request) => {
    app ??= import('./app.js').then(({ createApp }) => createApp(context, access));
    return (await app).fetch(...request);
  };
  const server = createServer(getRequestListener(answer, { overrideGlobalObjects: false }));
  const closeSockets = acceptSockets(server, context, access);
  // A link that was used since, or a browser that was signed out, would be good again.
  afterRollback(context.db, 'dashboard-rollback', await context.engine.read('about'), () =>
    access.signIns.revokeAll(),
  );

  const subject = 'dashboard';
  const proxy = context.settings().dashboardUrl;
  let address = '';
  let finding: Finding;
  try {
    address = `http://${HOST}:${await listen(server, context)}`;
    finding = {
      level: 'ok',
      subject,
      detail: `It listens at ${address}${proxy ? `, behind ${proxy}` : ''}.`,
    };
  } catch (error) {
    const why = codeOf(error) === 'EADDRINUSE' ? 'another program uses it' : messageOf(error);
    finding = {
      level: 'warning',
      subject,
      detail: `The dashboard is off, because it could not take port ${context.settings().dashboardPort}: ${why}.`,
      fix: 'Set `HERO_DASHBOARD_PORT` to another port, or to 0 for any free one, and restart Hero.',
    };
  }

  function signInLink(): string {
    if (finding.level !== 'ok') throw new HeroError('unavailable', `${finding.detail} ${finding.fix}`);
    return `${address}/sign-in/${access.signIns.newLink()}`;
  }

  if (finding.level !== 'ok') context.log.warn(`${finding.detail} ${finding.fix}`);
  else if (process.stdout.isTTY) {
    const life = `works once, for ${LINK_LIFE_MS / 60_000} minutes`;
    context.log.info(`Dashboard: ${signInLink()} (${life}; \`hero dashboard\` prints another)`);
  } else {
    // Anything but a terminal is a log, which is kept, and which others may read.
    context.log.info(`Dashboard: ${address} (\`hero dashboard\` prints a link that signs you in)`);
  }

  const verb = frontEndVerb({
    ...DASHBOARD_VERB,
    input: z.object({ revoke: z.boolean().optional() }),
    async run({ revoke }) {
      if (revoke) access.signIns.revokeAll();
      const localUrl = signInLink();
      const expiresAt = Date.now() + LINK_LIFE_MS;
      if (!proxy) return { text: localUrl, data: { url: localUrl, expiresAt } };

      const url = `${proxy}/sign-in/${access.signIns.newLink({ https: true })}`;
      const { renderUnicodeCompact } = await import('uqr');
      const block = `${renderUnicodeCompact(url, { border: 2 })}\n\nOn this machine: ${localUrl}`;
      return { text: url, block, data: { url, localUrl, expiresAt } };
    },
  });
  return {
    verbs: [verb],
    findings: async () => [finding],
    async stop() {
      closeSockets();
      server.close().closeAllConnections();
    },
  };
}

/** When any port will do, the last one is tried first, so that open pages find the daemon again. */
async function listen(server: Server, { db, settings }: DashboardContext): Promise<number> {
  const bind = (port: number): Promise<unknown> => once(server.listen(port, HOST), 'listening');
  const wanted = settings().dashboardPort;
  const state = new DocumentTable<{ port: number }>(db, 'dashboard_state');
  const last = state.get('port');
  if (wanted === 0 && last) await bind(last).catch(() => bind(0));
  else await bind(wanted);

  const address = server.address();
  const port = typeof address === 'object' && address ? address.port : wanted;
  if (wanted === 0) state.set('port', port);
  return port;
}
