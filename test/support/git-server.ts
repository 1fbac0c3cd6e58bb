// Real git servers on loopback: `git http-backend` behind a password, with Git LFS's batch API, and `sshd`.
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { until } from './until.js';

const LOGIN = 'operator:the-operators-password';
const env = { PATH: process.env.PATH };
const gitIn = (cwd, args) => execFileSync('git', args, { cwd, env, stdio: 'pipe' }).toString().trim();

/** Serves the bare repos under `root`, each as `/<owner>/<name>.git`. The caller closes it. */
export async function startGitServer(root) {
  const lfs = new Map();
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const { pathname, search } = new URL(request.url, served.url);
    if (request.headers.authorization !== `Basic ${btoa(LOGIN)}`)
      return response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end();
    if (pathname.includes('/info/lfs/')) return serveLfs(pathname, body, response);

    const backend = spawn('git', ['http-backend'], {
      env: {
        ...env,
        GIT_PROJECT_ROOT: root,
        GIT_HTTP_EXPORT_ALL: '1',
        GIT_PROTOCOL: request.headers['git-protocol'],
        REMOTE_USER: 'operator',
        REQUEST_METHOD: request.method,
        PATH_INFO: pathname,
        QUERY_STRING: search.slice(1),
        CONTENT_TYPE: request.headers['content-type'],
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
      },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    backend.stdin.on('error', () => {}).end(body);
    const output = await buffer(backend.stdout);
    const split = output.indexOf('\r\n\r\n');
    const lines = output.subarray(0, split).toString().split('\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
    if (pathname.endsWith('/git-receive-pack')) await served.afterPush?.(response);
    response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(split + 4));
  });

  function serveLfs(path, body, response) {
    const base = `${served.url}${path.split('/info/lfs/')[0]}/info/lfs/objects`;
    if (!path.endsWith('/batch')) {
      const id = path.split('/').at(-1);
      if (createHash('sha256').update(body).digest('hex') !== id) return response.writeHead(422).end();
      lfs.set(id, body);
      return response.end();
    }
    const objects = JSON.parse(body).objects.map(({ oid, size }) => ({
      oid,
      size,
      actions: lfs.has(oid) ? undefined : { upload: { href: `${base}/${oid}` } },
    }));
    response
      .writeHead(200, { 'Content-Type': 'application/vnd.git-lfs+json' })
      .end(JSON.stringify({ objects }));
  }

  await once(server.listen(0, '127.0.0.1'), 'listening');
  const served = {
    url: `http://127.0.0.1:${server.address().port}`,
    /** The LFS objects that it was sent, by id. */
    lfs,
    /** Set it to hold or drop the response to a push that has taken effect. */
    afterPush: undefined,

    /** Makes a bare copy of the repo at `from`, as `owner/name`, and that repo's `origin`. */
    host(from, name = 'acme/app') {
      const path = join(root, `${name}.git`);
      mkdirSync(path, { recursive: true });
      gitIn(path, ['clone', '--quiet', '--bare', '--no-hardlinks', from, '.']);
      gitIn(path, ['config', 'core.logAllRefUpdates', 'true']);
      const url = `${served.url}/${name}.git`;
      gitIn(from, ['config', 'remote.origin.url', url]);
      gitIn(from, ['config', 'remote.origin.fetch', '+refs/heads/*:refs/remotes/origin/*']);
      const git = (...args) => gitIn(path, args);
      return {
        path,
        url,
        git,
        /** Empty if there is no such branch. */
        tip: (branch) => git('for-each-ref', '--format=%(objectname)', `refs/heads/${branch}`),
        hook: (hook, script) =>
          writeFileSync(join(path, 'hooks', hook), `#!/bin/sh\n${script}\n`, { mode: 0o755 }),
      };
    },

    /** Gives the account with this HOME a credential helper that knows the password. */
    logIn(home) {
      writeFileSync(join(home, '.git-credentials'), `${served.url.replace('//', `//${LOGIN}@`)}\n`);
      appendFileSync(join(home, '.gitconfig'), '[credential]\nhelper = store\n');
    },

    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  return served;
}

/** An sshd for the current user, and an ssh agent that holds the only copy of its key. The caller closes it. */
export async function startSshd(dir) {
  const at = (name) => join(dir, name);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  for (const name of ['host', 'user'])
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(name)]);
  // As root, sshd wants the folder that its service would have made.
  if (process.platform === 'linux' && process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
  const options = [
    `HostKey=${at('host')}`,
    `AuthorizedKeysFile=${at('user.pub')}`,
    'StrictModes=no',
    'UsePAM=yes',
  ];
  const args = ['-i', '-f', '/dev/null', '-E', at('log'), ...options.flatMap((option) => ['-o', option])];
  // One sshd for each connection, as under inetd, so that the port is ours from the start.
  const server = createTcpServer({ pauseOnConnect: true }, (socket) => {
    spawn('/usr/sbin/sshd', args, { stdio: [socket, socket, 'ignore'] }).on('spawn', () => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();

  const agent = spawn('ssh-agent', ['-D', '-a', at('agent')], { stdio: 'ignore' });
  await until('the ssh agent', () => existsSync(at('agent')));
  execFileSync('ssh-add', ['-q', at('user')], { env: { ...env, SSH_AUTH_SOCK: at('agent') } });
  rmSync(at('user'));
  return {
    agentSocket: at('agent'),
    /** ssh reads the account's real home folder, whatever HOME is. This command reads none of it. */
    command: `ssh -F /dev/null -o UserKnownHostsFile=${at('known')} -o IdentityFile=${at('user.pub')}`,
    urlOf: (path) => `ssh://${userInfo().username}@127.0.0.1:${port}${path}`,
    trustHost: () =>
      writeFileSync(at('known'), `[127.0.0.1]:${port} ${readFileSync(at('host.pub'), 'utf8')}`),
    log: () => readFileSync(at('log'), 'utf8'),
    close() {
      agent.kill();
      server.close();
    },
  };
}
